"""The vehicle's estimate of itself: what its firmware flies on, and what it reports."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_sim.plant.attitude import turned

ESTIMATE = Layout(position=3, velocity=3, quaternion_xyzw=4, body_rates=3)
FILTERS = Layout(velocity=3, gyro_first=3, gyro_second=3)
SENSORS = Layout(noise=1, quantised=1, velocity_lag=1, position_offset=3, tilt_bias=3)
NOISE = Layout(position=3, velocity=3, attitude=3)  # Standard normal draws, one set a period.

# Standard deviations at `plant.noise` = 1.
POSITION_NOISE = 0.0005  # m
VELOCITY_NOISE = 0.005  # m/s
ATTITUDE_NOISE = 0.001  # rad
GYRO_NOISE = 0.01  # rad/s, drawn anew at each tick.

GYRO_CUTOFF_HZ = 80
_QUATERNION_STEP = 0.5**0.5 / 511  # The log packs a component into a sign and nine bits.


def sense(body: Any, filters: Any, noise: Any, gyro_noise: Any, sensors: Any, dt: float) -> tuple[Any, Any]:
    """Return the estimate and the filters' next state, one tick on."""
    kept = ca.exp(-dt / ca.fmax(sensors.velocity_lag, 1e-9))
    velocity = body.velocity + kept * (filters.velocity - body.velocity)
    gyro = body.body_rates + sensors.noise * GYRO_NOISE * gyro_noise
    rates, first, second = _butterworth(gyro, filters.gyro_first, filters.gyro_second, dt)
    attitude_error = sensors.tilt_bias + sensors.noise * ATTITUDE_NOISE * noise.attitude
    estimate = SimpleNamespace(
        position=body.position + sensors.position_offset + sensors.noise * POSITION_NOISE * noise.position,
        velocity=velocity + sensors.noise * VELOCITY_NOISE * noise.velocity,
        quaternion_xyzw=turned(body.quaternion_xyzw, attitude_error),
        body_rates=rates,
    )
    return estimate, SimpleNamespace(velocity=velocity, gyro_first=first, gyro_second=second)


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


def _butterworth(sample: Any, first: Any, second: Any, dt: float) -> tuple[Any, Any, Any]:
    """Return the output and the two states of the gyro's second-order low-pass (transposed form)."""
    k = math.tan(math.pi * GYRO_CUTOFF_HZ * dt)
    scale = 1 / (1 + 2**0.5 * k + k**2)
    gain, a1, a2 = k**2 * scale, 2 * (k**2 - 1) * scale, (1 - 2**0.5 * k + k**2) * scale
    output = gain * sample + first
    return output, 2 * gain * sample - a1 * output + second, gain * sample - a2 * output
