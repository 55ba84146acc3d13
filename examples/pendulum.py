"""An inverted pendulum whose mass changes every 100 s, in a gusty wind, against LQR.

    ocp compare examples/pendulum.py

LQR is designed anew for each mass, but it is optimal only for white noise. The tuners beat it.
"""

import math

import casadi as ca

import ocp_ros

DT = 0.02  # s
MASSES = (1.0, 2.0, 0.5)  # kg, on a rod of 1 m
LQR = {m: ocp_ros.LinearSystem([[1, DT], [9.81 * DT, 1]], [0, DT / m], Q=1, R=0.1).lqr.K[0] for m in MASSES}

x, torque, mass = ca.SX.sym("x", 2), ca.SX.sym("torque"), ca.SX.sym("mass")
gains = ca.vertcat(ca.SX.sym("kp"), ca.SX.sym("kd"))
problem = ocp_ros.Problem(
    state=x,
    action=torque,
    parameters=gains,
    inputs=mass,
    dynamics=x + DT * ca.vertcat(x[1], 9.81 * ca.sin(x[0]) + torque / mass),
    policy=-mass * ca.dot(gains, x),
    residuals=ca.vertcat(x, math.sqrt(0.1) * torque),
    initial=LQR[1.0],
    lower=0,
)


def mass_at(t):
    return MASSES[t // 5000 % len(MASSES)]


class Pendulum:
    """The plant. The model knows nothing of its wind."""

    wind = 0.0  # rad/s²

    def __call__(self, t, x, torque, rng):
        self.wind += -0.12 * self.wind + 0.25 * rng.normal()
        return x[0] + DT * x[1], x[1] + DT * (9.81 * math.sin(x[0]) + torque[0] / mass_at(t) + self.wind)


robot = ocp_ros.Robot(
    problem,
    plant=Pendulum(),
    inputs=lambda t, x, rng: mass_at(t),
    baselines={"LQR": lambda t: LQR[mass_at(t)] / mass_at(t)},
    steps=15_000,
    period=DT,
)
