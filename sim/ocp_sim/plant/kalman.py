"""The equations of the Crazyflie firmware's Kalman filter, as CasADi expressions.

It is the error-state filter of Mueller, Hamer and D'Andrea (ICRA 2015). Its nine states are the position in
the world frame, the velocity in the body frame, and a small rotation in the body frame that is folded into
the attitude after each round of measurements. The numbers are those of firmware 2026.08.

In flight it predicts from the accelerometer's z axis alone. Drag and wind act along x and y, so it never
sees them, and they become an error of the velocity and of the tilt.
"""

from __future__ import annotations

from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant.attitude import UP, between, rotated, to_body, to_world

CYCLE = 0.01  # s between predictions.

STATES = Layout(position=3, velocity=3, rotation=3)
# What is kept from one cycle to the next. The covariance is symmetric, so only its upper triangle is.
MEMORY = Layout(position=3, velocity=3, quaternion_xyzw=4, covariance=STATES.size * (STATES.size + 1) // 2)

# The firmware's parameters by their own names, with their defaults.
PARAMETERS = {
    "locSrv.extPosStdDev": 0.01,  # m: the noise assumed of a position that comes by radio.
    "locSrv.extQuatStdDev": 0.0045,  # rad: the same, of an attitude.
    "kalman.pNAcc_xy": 0.5,  # m/s²: process noise of the horizontal acceleration.
    "kalman.pNAcc_z": 1.0,  # m/s²: the same, of the vertical one.
    "kalman.dragB_x": 0.0,  # 1/s: drag per unit mass along each of the body's axes.
    "kalman.dragB_y": 0.0,
    "kalman.dragB_z": 0.0,
    "kalman.initialX": 0.0,  # m: where a reset puts the estimate,
    "kalman.initialY": 0.0,
    "kalman.initialZ": 0.0,
    "kalman.initialYaw": 0.0,  # rad: and its heading.
    "lighthouse.lh2maxRate": 50.0,  # 1/s: base stations' turns beyond this rate are dropped at random.
}
# PARAMETERS, in their order.
TUNING = Layout(
    position_std=1, attitude_std=1, noise_xy=1, noise_z=1, drag=3, start=3, start_heading=1, sweep_rate=1
)

_NOISE_INTERVAL = 0.001  # s: the firmware adds its process noise at every turn of its 1 kHz loop.
_GYRO_STD = 0.1  # rad/s: the process noise of the attitude.
_LEAST_VARIANCE = 1e-6  # In each state's own unit, squared. This floor sets the gain of a precise sensor.
_MOST_VARIANCE = 100.0  # The firmware's cap, in the same units.
_REVERSION = 0.001  # The share of the way to the first attitude that each cycle on the floor takes.
_LARGEST_ROTATION = 10.0  # rad: a correction beyond this is thrown away.
_FARTHEST = 100.0  # m along any axis, beyond which the filter starts afresh,
_FASTEST = 10.0  # m/s: and likewise.
# After a reset: it may be anywhere near the floor, and it is level and at rest.
_FIRST_VARIANCES = (_MOST_VARIANCE, _MOST_VARIANCE, 1.0, *[0.01**2] * 6)
_UPPER = [(row, column) for row in range(STATES.size) for column in range(row, STATES.size)]
# The places in MEMORY of the position's variance along each axis.
POSITION_VARIANCES = [MEMORY.covariance.start + _UPPER.index((axis, axis)) for axis in range(3)]


def first_memory(tuning: Any) -> Any:
    """Return the memory after a reset: level and at rest, where the parameters say."""
    covariance = _upper(ca.diag(ca.DM(_FIRST_VARIANCES)))
    return ca.vertcat(tuning.start, ca.DM.zeros(3), _first_attitude(tuning), covariance)


def _first_attitude(tuning: Any) -> Any:
    return ca.vertcat(0, 0, ca.sin(tuning.start_heading / 2), ca.cos(tuning.start_heading / 2))


class KalmanFilter:
    """One round of the filter on a symbolic `memory`. Each method replaces the expressions that it holds."""

    def __init__(self, memory: Any, tuning: Any) -> None:
        self.tuning = tuning
        fields = MEMORY.split(memory)
        self.state = STATES.join(position=fields.position, velocity=fields.velocity)
        self.attitude = fields.quaternion_xyzw
        self.covariance = _symmetric(fields.covariance)

    @property
    def position(self) -> Any:
        """The position, in the world frame."""
        return self.state[STATES.position]

    @property
    def velocity(self) -> Any:
        """The velocity, in the body frame."""
        return self.state[STATES.velocity]

    def predict(self, gyro: Any, accelerometer: Any, flying: Any, dt: Any, reverting: bool = True) -> None:
        """Advance by `dt` on the IMU's mean readings.

        dp/dt = R v,    dv/dt = f − ω × v − g Rᵀe_z − D v,    where in flight f keeps only its z component.
        On the floor the attitude creeps back to the first one, if it is `reverting`.
        """
        tuning = self.tuning
        force = ca.if_else(flying, accelerometer * UP, accelerometer)
        drag = flying * tuning.drag
        to_world_matrix = _rotation_matrix(self.attitude)
        gravity = GRAVITY * to_body(self.attitude, UP)

        transition = ca.SX.eye(STATES.size)
        transition[STATES.position, STATES.velocity] = dt * to_world_matrix
        transition[STATES.position, STATES.rotation] = -dt * to_world_matrix @ ca.skew(self.velocity)
        transition[STATES.velocity, STATES.velocity] = ca.SX.eye(3) - dt * (ca.skew(gyro) + ca.diag(drag))
        transition[STATES.velocity, STATES.rotation] = -dt * ca.skew(gravity)
        transition[STATES.rotation, STATES.rotation] = _covariance_turn(gyro * dt)
        acceleration_std = ca.vertcat(tuning.noise_xy, tuning.noise_xy, tuning.noise_z)
        step_std = _NOISE_INTERVAL * ca.vertcat(
            _NOISE_INTERVAL * acceleration_std, acceleration_std, _GYRO_STD * ca.DM.ones(3)
        )
        process_noise = ca.diag(step_std**2 * dt / _NOISE_INTERVAL)
        covariance = transition @ self.covariance @ transition.T + process_noise
        self._keep(ca.fmin(covariance, _MOST_VARIANCE))

        travel = to_world_matrix @ (dt * self.velocity + dt**2 / 2 * force) - dt**2 / 2 * GRAVITY * UP
        acceleration = force - ca.cross(gyro, self.velocity) - gravity - drag * self.velocity
        self.state = STATES.join(position=self.position + travel, velocity=self.velocity + dt * acceleration)
        reversion = reverting * (1 - flying) * _REVERSION
        attitude = (1 - reversion) * rotated(self.attitude, gyro * dt) + reversion * _first_attitude(tuning)
        self.attitude = attitude / ca.norm_2(attitude)

    def correct(self, error: Any, std: Any, valid: Any = 1, **sensitivity: Any) -> None:
        """Take one scalar measurement that is `error` above its prediction.

        `sensitivity` is its gradient, by the name of each of STATES that it depends on.
        """
        gradient = ca.sparsify(STATES.join(**sensitivity))
        cross_covariance = self.covariance @ gradient
        gain = cross_covariance * (valid / (ca.dot(gradient, cross_covariance) + std**2))
        self.state = self.state + gain * error
        self._keep(self.covariance - gain @ cross_covariance.T)

    def correct_position(self, position: Any, std: Any) -> None:
        """Take a measured position, an axis at a time."""
        for axis, direction in enumerate(np.eye(3)):
            self.correct(position[axis] - self.position[axis], std, position=direction)

    def correct_attitude(self, quaternion_xyzw: Any, std: Any) -> None:
        """Take a measured attitude. Its error is the tangent of half the angle, twice: endless at 180°."""
        residual = between(self.attitude, quaternion_xyzw)
        error = 2 * residual[:3] / ca.copysign(ca.fmax(ca.fabs(residual[3]), 1e-9), residual[3])
        for axis, direction in enumerate(np.eye(3)):
            self.correct(error[axis], std, rotation=direction)

    def finish(self) -> Any:
        """Fold the rotation into the attitude, and return the memory. Out of bounds, it starts afresh."""
        rotation = self.state[STATES.rotation]
        rotation = ca.if_else(ca.norm_inf(rotation) < _LARGEST_ROTATION, rotation, 0)
        turn = ca.SX.eye(STATES.size)
        turn[STATES.rotation, STATES.rotation] = _covariance_turn(rotation)
        memory = MEMORY.join(
            position=self.position,
            velocity=self.velocity,
            quaternion_xyzw=rotated(self.attitude, rotation),
            covariance=_upper(turn @ self.covariance @ turn.T),
        )
        # A sum, unlike a maximum, is not a number if any term is not.
        finite = ca.sumsqr(self.state) < ca.inf
        within = ca.logic_and(ca.norm_inf(self.position) < _FARTHEST, ca.norm_inf(self.velocity) < _FASTEST)
        return ca.if_else(ca.logic_and(finite, within), memory, first_memory(self.tuning))

    def _keep(self, covariance: Any) -> None:
        """Store a covariance, made symmetric, with the floor under its variances."""
        self.covariance = _symmetric(_upper(covariance))
        for index in range(STATES.size):
            self.covariance[index, index] = ca.fmax(self.covariance[index, index], _LEAST_VARIANCE)


def _rotation_matrix(attitude: Any) -> Any:
    """Return the rotation matrix R, whose columns are the body's axes in the world frame."""
    return ca.horzcat(*(to_world(attitude, ca.DM(axis)) for axis in np.eye(3)))


def _covariance_turn(rotation: Any) -> Any:
    """Return exp(−[rotation / 2]×) to second order (Mueller, Hehn and D'Andrea, JGCD 2016)."""
    half = ca.skew(rotation / 2)
    return ca.SX.eye(3) - half + half @ half / 2


def _upper(matrix: Any) -> Any:
    return ca.vertcat(*(matrix[entry] for entry in _UPPER))


def _symmetric(upper: Any) -> Any:
    matrix = ca.SX.zeros(STATES.size, STATES.size)
    for index, (row, column) in enumerate(_UPPER):
        matrix[row, column] = upper[index]
        matrix[column, row] = upper[index]
    return matrix
