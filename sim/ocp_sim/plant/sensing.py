"""The IMU, the estimate where no Kalman filter makes it, and the log's rounding of both."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant.attitude import to_body, turned

ESTIMATE = Layout(position=3, velocity=3, quaternion_xyzw=4, body_rates=3)
FILTERS = Layout(velocity=3, gyro_first=3, gyro_second=3, accelerometer_first=3, accelerometer_second=3)
# What the Kalman filter is given: the IMU's integrals since its last prediction, and how long the motors
# have been off.
IMU = Layout(turn=3, velocity_change=3, elapsed=1, idle=1)
SENSORS = Layout(
    noise=1,
    quantised=1,
    velocity_lag=1,
    position_offset=3,
    tilt_bias=3,
    filtered=1,  # Whether the Kalman filter gives the position, velocity and attitude.
    accelerometer_bias=3,
    gyro_bias=3,
)
NOISE = Layout(position=3, velocity=3, attitude=3)  # Standard normal draws, one set a period.

# Standard deviations at `plant.noise` = 1. The first three are assumed, and serve `clean` and `realistic`.
POSITION_NOISE = 0.0005  # m
VELOCITY_NOISE = 0.005  # m/s
ATTITUDE_NOISE = 0.001  # rad
GYRO_NOISE = 0.01  # rad/s, drawn anew at each tick.
ACCELEROMETER_NOISE = 0.12  # m/s² at each tick, which the low-pass brings to the 0.04 of real logs.

GYRO_CUTOFF_HZ = 80  # The firmware's second-order low-passes.
ACCELEROMETER_CUTOFF_HZ = 30
_ACCELEROMETER_RANGE = 24 * GRAVITY  # m/s²: the BMI088's.
_ACCELEROMETER_STEP = GRAVITY / 1024  # m/s²: the log's half-precision number of g, near 1 g.
_QUATERNION_STEP = 0.5**0.5 / 511  # The log packs a component into a sign and nine bits.
_AT_REST = ca.DM([0, 0, GRAVITY])


def specific_force(body: Any) -> Any:
    """Return a perfect accelerometer's reading: all forces but gravity, per unit mass, body frame."""
    return to_body(body.quaternion_xyzw, body.imu_acceleration + _AT_REST)


def sense(
    body: Any, before: Any, filters: Any, noise: Any, imu_noise: Any, sensors: Any, dt: float
) -> tuple[Any, Any, Any]:
    """Return the estimate, the accelerometer's reading and the filters' next state, one tick on.

    Where the Kalman filter runs, the position, velocity and attitude stay as they were `before`.
    """
    kept = ca.exp(-dt / ca.fmax(sensors.velocity_lag, 1e-9))
    velocity = body.marker_velocity + kept * (filters.velocity - body.marker_velocity)
    gyro = body.body_rates + sensors.gyro_bias + sensors.noise * GYRO_NOISE * imu_noise.gyro
    rates, gyro_first, gyro_second = _butterworth(
        gyro, filters.gyro_first, filters.gyro_second, GYRO_CUTOFF_HZ * dt
    )
    force = specific_force(body) + sensors.accelerometer_bias
    force += sensors.noise * ACCELEROMETER_NOISE * imu_noise.accelerometer
    force = ca.fmin(ca.fmax(force, -_ACCELEROMETER_RANGE), _ACCELEROMETER_RANGE)
    # The low-pass works on the difference from rest, so that it starts settled.
    excess, accelerometer_first, accelerometer_second = _butterworth(
        force - _AT_REST,
        filters.accelerometer_first,
        filters.accelerometer_second,
        ACCELEROMETER_CUTOFF_HZ * dt,
    )
    attitude_error = sensors.tilt_bias + sensors.noise * ATTITUDE_NOISE * noise.attitude
    position_error = sensors.position_offset + sensors.noise * POSITION_NOISE * noise.position
    direct = {
        "position": body.marker_position + position_error,
        "velocity": velocity + sensors.noise * VELOCITY_NOISE * noise.velocity,
        "quaternion_xyzw": turned(body.quaternion_xyzw, attitude_error),
    }
    motion = {name: ca.if_else(sensors.filtered, vars(before)[name], value) for name, value in direct.items()}
    next_filters = SimpleNamespace(
        velocity=velocity,
        gyro_first=gyro_first,
        gyro_second=gyro_second,
        accelerometer_first=accelerometer_first,
        accelerometer_second=accelerometer_second,
    )
    return SimpleNamespace(**motion, body_rates=rates), excess + _AT_REST, next_filters


def reported_force(force: Any, sensors: Any) -> Any:
    """Return the accelerometer's reading as the log carries it."""
    return ca.if_else(sensors.quantised, _rounded(force, _ACCELEROMETER_STEP), force)


def reported(estimate: Any, sensors: Any) -> Any:
    """Return the estimate as a vector, in whole mm, mm/s and mrad/s if it is quantised."""
    attitude = _rounded(estimate.quaternion_xyzw, _QUATERNION_STEP)
    packed = ESTIMATE.join(
        position=_rounded(estimate.position, 1e-3),
        velocity=_rounded(estimate.velocity, 1e-3),
        quaternion_xyzw=attitude / ca.norm_2(attitude),
        body_rates=_rounded(estimate.body_rates, 1e-3),
    )
    return ca.if_else(sensors.quantised, packed, ESTIMATE.join(**vars(estimate)))


def _rounded(value: Any, step: float) -> Any:
    return step * ca.floor(value / step + 0.5)


def _butterworth(sample: Any, first: Any, second: Any, cycles_per_tick: float) -> tuple[Any, Any, Any]:
    """Return the output and the two states of a second-order low-pass (transposed form)."""
    k = math.tan(math.pi * cycles_per_tick)
    scale = 1 / (1 + 2**0.5 * k + k**2)
    gain = k**2 * scale
    a1 = 2 * (k**2 - 1) * scale
    a2 = (1 - 2**0.5 * k + k**2) * scale
    output = gain * sample + first
    return output, 2 * gain * sample - a1 * output + second, gain * sample - a2 * output
