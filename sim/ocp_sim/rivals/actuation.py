"""The linear part of a quadcopter, from a command leaving the radio to thrust and rotation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.smoother import linear_algebra

# The state of one axis of the rate loop. `TRIM` is its integral, and also stands for any steady torque.
GYRO, GYRO_SLOPE, TORQUE, TRIM = range(4)

_LEAST_LAG = 1e-3  # s: half a tick of a 500 Hz loop, which no vehicle is without.
_GYRO_NOISE = 0.01  # rad/s
_TORQUE_DRIFT = 10.0  # rad/s² in √s: the motors' unevenness and the air.
_TRIM_DRIFT = 0.05  # rad/s in √s


@dataclass(frozen=True)
class Actuation:
    """What a rival is told, in SI units.

    thrust / commanded = exp(−sT) / (τs + 1), and with e = ω_cmd − gyro, each of roll and pitch obeys
    (τs + 1)(γs + 1) s gyro = K ((1 + I/s) e − D s gyro), or + D s e if `damps_the_error`.
    """

    period: float  # Between commands.
    most_thrust: float  # The largest command, m/s².
    most_rate: float  # rad/s
    delay: float  # T
    motor_lag: float  # τ
    rate_gain: float  # K
    rate_damping: float = 0.0  # D
    rate_integral: float = 0.0  # I
    gyro_lag: float = 0.0  # γ
    damps_the_error: bool = False
    tracked_height: float = 0.0  # Of the point whose position is measured, over the centre of mass.

    @property
    def queue_length(self) -> int:
        """How many commands that have been sent still act in the coming period."""
        return math.floor(self.delay / self.period + 1e-9) + 1


class Sampled(NamedTuple):
    """One period of a linear system, in which one command gives way to the next after part of the delay."""

    transition: Array  # [state, state]
    inputs: Array  # [state, 2]: of the older command, and of the newer.
    output: Array  # [state + 2]: the output's integral over the period, from the state and the two commands.

    def step(self, state: Array, commands: Array) -> tuple[Array, Array]:
        """Return the next state and the output's integral. Each may have a column for each axis."""
        integral = self.output @ np.concatenate([state, commands])
        return self.transition @ state + self.inputs @ commands, integral

    def response(self, steps: int, commands: int) -> Array:
        """Return each step's integral as a matrix on the first state, then the commands, oldest first."""
        size = len(self.transition)
        unknowns = np.eye(size + commands)
        state = unknowns[:size]
        rows = []
        for step in range(steps):
            state, integral = self.step(state, unknowns[size + step : size + step + 2])
            rows.append(integral)
        return np.array(rows)


def motors(actuation: Actuation) -> Sampled:
    """Return the thrust's lag. Its output is the thrust."""
    speed = 1 / max(actuation.motor_lag, _LEAST_LAG)
    return _sample(np.array([[-speed]]), np.array([speed]), np.ones(1), actuation)


def rate_loop(actuation: Actuation) -> Sampled:
    """Return one axis of the rate loop. Its output is the true rate, which leads the gyro."""
    motor_lag = max(actuation.motor_lag, _LEAST_LAG)
    gyro_lag = max(actuation.gyro_lag, _LEAST_LAG)
    gain = actuation.rate_gain / motor_lag
    # A step of the command makes the torque step by this much, so `TORQUE` leaves that part out.
    kick = gain * actuation.rate_damping * actuation.damps_the_error
    dynamics = np.zeros((4, 4))
    command = np.zeros(4)
    dynamics[GYRO, GYRO_SLOPE] = 1
    dynamics[GYRO_SLOPE, [GYRO_SLOPE, TORQUE]] = (-1 / gyro_lag, 1 / gyro_lag)
    command[GYRO_SLOPE] = kick / gyro_lag
    dynamics[TORQUE] = (-gain, -gain * actuation.rate_damping, -1 / motor_lag, gain)
    command[TORQUE] = gain - kick / motor_lag
    dynamics[TRIM, GYRO] = -actuation.rate_integral
    command[TRIM] = actuation.rate_integral
    return _sample(dynamics, command, np.array([1.0, actuation.gyro_lag, 0.0, 0.0]), actuation)


def gyro_gain(loop: Sampled, period: float) -> Array:
    """Return the steady Kalman gain with which a gyro's reading corrects the rate loop's state."""
    drift = np.diag([0.0, 0.0, _TORQUE_DRIFT**2, _TRIM_DRIFT**2]) * period
    reading = np.eye(4)[:, [GYRO]]
    covariance = linear_algebra().solve_discrete_are(loop.transition.T, reading, drift, _GYRO_NOISE**2)
    return covariance[:, GYRO] / (covariance[GYRO, GYRO] + _GYRO_NOISE**2)


def _sample(dynamics: Array, command: Array, output: Array, actuation: Actuation) -> Sampled:
    size = len(dynamics)
    # The state, then the output's integral, then the command.
    joint = np.zeros((size + 2, size + 2))
    joint[:size, :size] = dynamics
    joint[:size, -1] = command
    joint[size, :size] = output
    changes_after = max(actuation.delay - (actuation.queue_length - 1) * actuation.period, 0.0)
    before = linear_algebra().expm(joint * changes_after)[:-1]
    after = linear_algebra().expm(joint * (actuation.period - changes_after))[:-1]
    through = after[:, :-1] @ before
    whole = np.column_stack([through[:, :size], through[:, -1], after[:, -1]])
    return Sampled(whole[:size, :size], whole[:size, size:], whole[size])
