"""The thesis's Example 5.4.1: a gain is tuned while an estimator learns a residual that the policy cancels.

    ocp compare examples/unknown_dynamics.py

x⁺ = x + Δ (u + φ(x) · a* + w), where a* is unknown and changes halfway. The policy is u = −k x − φ(x) · â.
"""

import math

import casadi as ca

import ocp_ros

DT = 0.05
TRUTH = ((1.0, 2.0, -0.5), (-0.5, 1.0, 0.5))  # a*, before and after

x, u, k, a = ca.SX.sym("x"), ca.SX.sym("u"), ca.SX.sym("k"), ca.SX.sym("a", 3)
residual = ca.dot(ca.vertcat(1, ca.sin(x), ca.cos(2 * x)), a)
problem = ocp_ros.Problem(
    state=x,
    action=u,
    parameters=k,
    inputs=a,
    dynamics=x + DT * (u + residual),
    policy=-k * x - residual,
    cost=x**2 + 0.1 * u**2,
    initial=0.5,
    lower=0.1,
    upper=20,
)
# Algorithm 9. It observes the next state, whose error is Δ times the residual's: hence the rate's 1 / Δ².
estimator = ocp_ros.GradientEstimator(
    unknowns=a, inputs=ca.vertcat(x, u), residual=problem.dynamics, rate=0.005 / DT**2, lower=-5, upper=5
)


def plant(t, x, u, rng):
    a = TRUTH[t >= 5000]
    return x + DT * (u[0] + a[0] + a[1] * math.sin(x[0]) + a[2] * math.cos(2 * x[0]) + rng.uniform(-5, 5))


robot = ocp_ros.Robot(problem, plant=plant, estimator=estimator, steps=10_000, period=DT)
