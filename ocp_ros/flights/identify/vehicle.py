"""What a log says about its vehicle, and what it cannot say."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.flights.identify.fitting import Estimate
from ocp_ros.flights.identify.forces import Forces
from ocp_ros.flights.identify.rates import fit_rate_loop
from ocp_ros.flights.identify.trace import Trace
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.settings import Config, InputError

# A value is determined if its standard error is under this much, or under `_SHARE` of itself.
_TOLERANCES = {
    "thrust_scale": 0.02,
    "drag": 0.05,
    "axial_drag": 0.05,
    "motor_lag": 0.006,
    "delay": 0.004,
    "rate_gain": 0.0,
}
_SHARE = 0.3
# The share of each value that the model's simplifications leave open, however long the log.
_MODEL_ERRORS = dict.fromkeys(_TOLERANCES, 0.05) | {"thrust_scale": 0.01, "rate_gain": 0.1}
# s of doubt for each m/s² that is unexplained: the controller's answer to gusts skews the thrust's timing.
_GUST_DOUBT = 0.05
_LEAST_SPEED = 0.15  # m/s: at less, feedback ties the velocity to the disturbances, and fakes a drag.
_POOR_FIT, _WORST_FIT = 1.0, 2.5  # m/s²
_LIVELIER = "fly a livelier path, such as the figure-8"


@dataclass(frozen=True)
class Identified:
    """The values that a log determines, and for each of the rest the reason why it does not."""

    found: dict[str, Estimate]
    undetermined: dict[str, str]
    lift: float  # Acceleration per unit of the trace's thrust: known even where the thrust scale is not.
    error: float  # m/s², RMS, of the acceleration.
    seconds: float  # Of free flight.


def identify(trace: Trace, vehicle: Config, name: str = "the log") -> Identified:
    """Fit the trace. `vehicle` gives the mass that thrust is measured against, and the rate loop's form."""
    rate_loop = {}
    if vehicle["nominal.rate_loop"] == "firmware":
        rate_loop = fit_rate_loop(trace, Loop.nominal(vehicle))
    model = Forces(trace)
    # An accelerometer and the motors are logged on one clock, with no radio between them.
    on_board = trace.from_motors and trace.specific_force is not None
    forces, error = model.fit(**{"delay": 0.0} if on_board else {})
    if error > _WORST_FIT:
        raise InputError(
            f"no quadrotor fits {name}: {error:.1f} m/s² of its acceleration is unexplained. "
            "Check the columns' units (`thrust` is m/s², `thrust_n` is N) and order, and that z is up"
        )
    for key in forces.keys() & {"motor_lag", "delay"}:
        forces[key] = Estimate(forces[key].value, math.hypot(forces[key].error, _GUST_DOUBT * error))
    rate_loop = {key: found for key, found in rate_loop.items() if _sure(key, found)}
    # The gyro's lag rests on the profile's D term, and the acceleration's on nothing.
    if odd_loop := "motor_lag" in rate_loop and _contradicts(forces["motor_lag"], rate_loop["motor_lag"]):
        rate_loop = {key: rate_loop[key] for key in rate_loop.keys() & {"delay"}}
    estimates = forces | rate_loop
    scale, heavier = estimates["thrust_scale"], 1 + vehicle["nominal.payload"] / vehicle["nominal.mass"]
    estimates["thrust_scale"] = scale = Estimate(scale.value * heavier, scale.error * heavier)

    remedy = _LIVELIER if error < _POOR_FIT else "the model fits poorly, so check the attitude's signs"
    reasons = {key: f"it is too uncertain; {remedy}" for key, e in estimates.items() if not _sure(key, e)}
    for key, speed in zip(("drag", "axial_drag"), model.speeds, strict=True):
        if speed < _LEAST_SPEED:
            reasons[key] = f"the speed varied by only {speed:.2f} m/s; {_LIVELIER}"
    if odd_loop:
        reasons["rate_gain"] = "the gyro and the acceleration disagree on the lag; check nominal.rate_damping"
    elif "rate_gain" not in estimates:
        reasons["rate_gain"] = "it needs the gyro's answer to rate commands that a firmware loop follows"
    if trace.from_motors:
        reasons["delay"] = "motor commands are logged on board, after the radio"
        reasons["thrust_scale"] = (
            f"motor counts do not give it; by the 2.1+ propellers' curve, "
            f"the vehicle would weigh {1000 * vehicle['nominal.mass'] / forces['thrust_scale'].value:.0f} g"
        )
    elif not 0.3 <= scale.value <= 3:
        raise InputError(
            f"{name} gives {scale.value:.3g} times the thrust that {vehicle['nominal.name']} would: "
            "check --vehicle, and the thrust's unit (`thrust` is m/s², `thrust_n` is N)"
        )
    found = {
        key: Estimate(max(value, 0.0), math.hypot(spread, _MODEL_ERRORS[key] * value))
        for key, (value, spread) in estimates.items()
        if key not in reasons
    }
    return Identified(
        found, reasons, forces["thrust_scale"].value, error, float(np.sum(trace.usable) * trace.dt)
    )


def _contradicts(lag: Estimate, other: Estimate) -> bool:
    """Whether a lag is sure, and further from the other than their errors and the model's allow."""
    allowed = math.hypot(lag.error, other.error, _MODEL_ERRORS["motor_lag"] * max(lag.value, other.value))
    return _sure("motor_lag", lag) and abs(lag.value - other.value) > 3 * allowed


def _sure(name: str, estimate: Estimate) -> bool:
    """Whether the error is small, and the value is not negative beyond it."""
    tolerance = max(_TOLERANCES[name], _SHARE * estimate.value)
    return math.isfinite(estimate.error) and estimate.error < tolerance and estimate.value > -2 * tolerance
