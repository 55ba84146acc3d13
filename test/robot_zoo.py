"""Robots of very different rates, units and tasks, for the generic tuner's tests."""

import math

import casadi as ca
import numpy as np
from scipy.linalg import expm

from ocp_ros import LinearSystem, Problem, Robot


def servo(
    dt=0.01, metre=1.0, newton=1.0, initial=(4, 2), effort=0.03, lag=0, delay=0, task="noise", seconds=100
):
    """A mass under PD control. `metre` and `newton` change the units; the model lacks the delay `lag`."""
    x, u, k, target = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("k", 2), ca.SX.sym("target")
    unit = newton / metre
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        inputs=target,
        dynamics=x + dt * ca.vertcat(x[1], u / unit),
        policy=k[0] * (target - x[0]) - k[1] * x[1],
        residuals=ca.vertcat(x[0] - target, effort * u / unit),
        initial=np.multiply(initial, unit),
        lower=0,
        delay=delay,
    )

    class Plant:
        def __init__(self):
            self.queue = [0.0] * lag

        def __call__(self, t, x, u, rng):
            self.queue.append(u[0] / unit)
            push = metre * rng.normal() * math.sqrt(dt) * (1 if task == "noise" else 1e-3)
            return x[0] + dt * x[1], x[1] + dt * self.queue.pop(0) + push

    targets = {
        "noise": lambda s: 0.0,
        "sine": lambda s: math.sin(2 * s),
        "steps": lambda s: s // 10 % 2,
        "once": lambda s: 1.0,
    }[task]
    return Robot(
        problem, plant=Plant(), inputs=lambda t, *_: metre * targets(t * dt), steps=round(seconds / dt)
    )


def oven(steps=6000):
    """A slow first-order plant under PI control, with dead time and gains four orders of magnitude apart."""
    x, u, k, target = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("k", 2), ca.SX.sym("target")
    error = target - x[0]
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        inputs=target,
        dynamics=ca.vertcat(x[0] + (0.1 * u - x[0]) / 60, x[1] + error),
        policy=k[0] * error + k[1] * x[1],
        residuals=ca.vertcat(error, 0.01 * (u - 10 * target)),
        initial=[10, 0.02],
        lower=0,
        upper=[1e4, 100],
        delay=5,
    )

    def plant(t, x, u, rng):
        heat = x[0] + (0.08 * u[0] - x[0]) / 70 + 0.05 * rng.normal()
        return heat, x[1] + 100 + 50 * (t // 400 % 2) - x[0]

    return Robot(
        problem, plant=plant, inputs=lambda t, *_: 100 + 50 * (t // 400 % 2), start=[100, 0], steps=steps
    )


def scalar(cost, initial=0.1, steps=5000):
    """A random walk under proportional control, at a scalar cost of the state and action."""
    x, u, k = ca.SX.sym("x"), ca.SX.sym("u"), ca.SX.sym("k")
    problem = Problem(
        state=x, action=u, parameters=k, dynamics=x + u, policy=-k * x, cost=cost(x, u), initial=initial
    )
    return Robot(problem, plant=lambda t, x, u, rng: x + u + 0.3 * rng.normal(), steps=steps)


def network(states=6, actions=3, steps=20000):
    """A random stable system whose whole gain matrix is learned from zero."""
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(states, states)), rng.normal(size=(states, actions))
    a *= 0.95 / np.abs(np.linalg.eigvals(a)).max()
    x, u, k = ca.SX.sym("x", states), ca.SX.sym("u", actions), ca.SX.sym("k", states * actions)
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        dynamics=a @ x + b @ u,
        policy=-k.reshape((actions, states)) @ x,
        residuals=ca.vertcat(x, u),
        initial=0,
    )
    return Robot(problem, plant=lambda t, x, u, rng: a @ x + b @ u + rng.normal(size=states), steps=steps)


def cart_pole(steps=10000):
    """Unstable, nonlinear and saturating, with a heavier pole than the model's."""
    x, u, k = ca.SX.sym("x", 4), ca.SX.sym("u"), ca.SX.sym("k", 4)

    def advance(x, u, pole, m):
        sin, cos = m.sin(x[2]), m.cos(x[2])
        cart = (10 * m.tanh(u[0] / 10) + pole * sin * (0.5 * x[3] ** 2 - 9.8 * cos)) / (1 + pole * sin**2)
        rates = x[1], cart, x[3], (9.8 * sin - cart * cos) / 0.5
        return [x[i] + 0.02 * rates[i] for i in range(4)]

    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        dynamics=advance(x, u, 0.1, ca),
        policy=ca.dot(k, x),
        residuals=ca.vertcat(3 * x[0], x[2], 0.1 * u),
        initial=[1, 2, 30, 6],
    )
    return Robot(
        problem,
        plant=lambda t, x, u, rng: advance(x, u, 0.15, math) + 0.01 * rng.normal(size=4) * [0, 1, 0, 1],
        steps=steps,
    )


def random_robot(seed):
    """A linear system, often unstable, in random units, from a badly weighted LQR, with wrong actuators."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 5))
    m, dt = int(rng.integers(1, min(n, 2) + 1)), 10 ** rng.uniform(-1.7, -0.7)
    a, b = expm(dt * rng.normal(size=(n, n))), dt * rng.normal(size=(n, m))
    effort, delay = 10 ** rng.uniform(-2, 0), int(rng.integers(0, 3))
    gains = LinearSystem(a, b, 10 ** rng.uniform(-1, 1, n), effort * 10 ** rng.choice([-1.5, 1.5])).lqr.K
    x_unit, u_unit, true_b = (
        10 ** rng.uniform(-3, 3, n),
        10 ** rng.uniform(-3, 3, m),
        b * rng.uniform(0.8, 1.25, m),
    )
    x, u, k = ca.SX.sym("x", n), ca.SX.sym("u", m), ca.SX.sym("k", n * m)
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        dynamics=x_unit * (a @ (x / x_unit) + b @ (u / u_unit)),
        policy=-k.reshape((m, n)) @ x,
        residuals=ca.vertcat(x / x_unit, effort**0.5 * u / u_unit),
        initial=(u_unit[:, None] * gains / x_unit).ravel("F"),
        delay=delay,
    )

    def plant(t, x, u, rng):
        return x_unit * (a @ (x / x_unit) + true_b @ (u / u_unit) + rng.normal(size=n))

    return Robot(problem, plant=plant, steps=3000)
