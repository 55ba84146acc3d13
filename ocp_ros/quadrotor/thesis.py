"""The quadcopter problem exactly as the thesis has it (section 5.6): for reference and for benchmarks."""

from __future__ import annotations

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.quadrotor import gains, policy
from ocp_ros.quadrotor.rotations import UP, conjugate, exp, log, multiply, rotate, tilt_towards
from ocp_ros.quadrotor.signals import GRAVITY

STATE = Layout(integral=3, position=3, velocity=3, rotation=3, body_rates=3)
TARGET = Layout(position=3, velocity=3, acceleration=3, body_rates=3)
ACTION = Layout(thrust=1, torque=3)

# These values are from the flight code of the paper's authors.
PERIOD = 0.002  # s
EXPERT_GAINS = np.array([1.56, 1.56, 12.5, 39.0, 6.25, 12.5, 1660.0, 294.0, 237.5, 29.7])
COST_WEIGHTS = {"position": 1.0, "velocity": 1e-4, "rate": 1e-3, "thrust": 1e-8, "torque": 1e-7}
GRADIENT_RATE = 0.02  # M-GAPS and DiffTune, per step of PERIOD.
ORPF_RATE = 2e-3  # Per episode.
ORPF_RADIUS = 0.1  # Of the log gains.

# Bounds of the ten log gains. The cascade that flies has more gains after these.
LOWER = gains.LOWER[: EXPERT_GAINS.size]
UPPER = gains.UPPER[: EXPERT_GAINS.size]


def thesis_problem() -> Problem:
    """Equations 5.18 to 5.20, with the ten log gains as parameters and the target as inputs."""
    state = ca.SX.sym("x", STATE.size)
    inputs = ca.SX.sym("w", TARGET.size)
    action = ca.SX.sym("u", ACTION.size)
    log_gains = ca.SX.sym("theta", EXPERT_GAINS.size)
    x = STATE.split(state)
    target = TARGET.split(inputs)
    u = ACTION.split(action)
    k = policy.Gains.from_log(log_gains)
    attitude = exp(x.rotation)
    position_error = x.position - target.position
    velocity_error = x.velocity - target.velocity

    z = policy.thrust_vector(
        k, x.integral, position_error, velocity_error, target.acceleration + GRAVITY * UP
    )
    attitude_error = log(multiply(attitude, conjugate(tilt_towards(z))))
    rates = policy.rate_command(k, attitude_error, target.body_rates)
    errors = (position_error, velocity_error, x.body_rates - target.body_rates, u.thrust, u.torque)
    return Problem(
        state=state,
        action=action,
        parameters=log_gains,
        inputs=inputs,
        policy=ACTION.join(
            thrust=ca.dot(z, rotate(attitude, UP)), torque=policy.angular_acceleration(k, rates, x.body_rates)
        ),
        dynamics=STATE.join(
            integral=x.integral + PERIOD * position_error,
            position=x.position + PERIOD * x.velocity,
            velocity=x.velocity + PERIOD * (u.thrust * rotate(attitude, UP) - GRAVITY * UP),
            rotation=log(multiply(attitude, exp(PERIOD * x.body_rates))),
            body_rates=x.body_rates + PERIOD * u.torque,
        ),
        residuals=[weight**0.5 * error for weight, error in zip(COST_WEIGHTS.values(), errors, strict=True)],
        initial=np.log(EXPERT_GAINS),
        lower=LOWER,
        upper=UPPER,
    )
