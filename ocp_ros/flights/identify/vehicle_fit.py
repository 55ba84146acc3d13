"""What a log says about its vehicle, and what it cannot say."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.flights.identify.fitting import Estimate
from ocp_ros.flights.identify.forces import Forces
from ocp_ros.flights.identify.rates import fit_rate_loop
from ocp_ros.flights.identify.trace import ACCELEROMETER_LAG, Trace
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.settings import Config, InputError

# A value is determined if its standard error is under this much, in SI units, or under `_SHARE` of itself.
_TOLERANCES = {
    "thrust_scale": 0.02,
    "drag": 0.05,
    "axial_drag": 0.05,
    "motor_lag": 0.006,
    "delay": 0.004,
    "rate_gain": 0.0,
}
_SHARE = 0.3  # Beyond it, a built-in profile is as good a guess.
# The share of each value that the model's simplifications leave open, however long the log.
_MODEL_ERRORS = dict.fromkeys(_TOLERANCES, 0.05) | {"thrust_scale": 0.01, "rate_gain": 0.1}
# s of doubt for each m/s² that is unexplained: the controller's answer to gusts skews the thrust's timing.
_GUST_DOUBT = 0.05
# A real vehicle's errors last longer than the jackknife's blocks. This factor makes the errors of the fit to
# the acceleration cover the scatter of NanoBench's flights, which are all of one vehicle.
_LASTING_ERRORS = 1.5
_SAG_DOUBT = 0.1  # Of the lag, where the battery's sag had to be fitted with it.
# 1/s. Without this cap, the axial drag would pass as determined only where it happened to come out large.
_MOST_DRAG_ERROR = 0.15
_THRUST_SCALES = (0.3, 3.0)  # Outside these, the profile or a unit is wrong.
_LEAST_SPEED = 0.15  # m/s: at less, feedback ties the velocity to the disturbances, and fakes a drag.
_POOR_FIT = 1.0  # m/s² unexplained: ten times what a real Crazyflie's log leaves.
_WORST_FIT = 2.5  # m/s²: more than any gusts explain.
_LIVELIER = "fly a livelier path, such as the figure-8"
_NO_VOLTAGE = "it cannot be told from the battery's sag; log pm.vbat too"


@dataclass(frozen=True)
class Identified:
    """The values that a log determines, and for each of the rest the reason why it does not."""

    found: dict[str, Estimate]
    undetermined: dict[str, str]
    lift: float  # Acceleration per unit of the trace's thrust: known even where the thrust scale is not.
    error: float  # m/s², RMS, of the acceleration.
    seconds: float  # Of free flight.
    curve: dict[str, float]  # The thrust's `bend` or `sag`, where the fit needed one.


def identify(trace: Trace, vehicle: Config, name: str = "the log") -> Identified:
    """Fit the trace. `vehicle` gives the mass that thrust is measured against, and the rate loop's form."""
    model = Forces(trace)
    forces, error = _fit_forces(model, trace)
    if error > _WORST_FIT:
        raise InputError(
            f"no quadrotor fits {name}: {error:.1f} m/s² of its acceleration is unexplained. "
            "Check the columns' units (`thrust` is m/s², `thrust_n` is N) and order, and that z is up"
        )
    curve: dict[str, float] = {key: forces.pop(key).value for key in ("bend", "sag") if key in forces}
    lift = forces["thrust_scale"]
    rate_loop, reasons = _fit_rate_loop(trace, vehicle, forces["motor_lag"])
    heavier = 1 + vehicle["nominal.payload"] / vehicle["nominal.mass"]
    scale = Estimate(lift.value * heavier, lift.error * heavier)
    _check_thrust_scale(scale.value, trace, vehicle, name)
    estimates = forces | rate_loop | {"thrust_scale": scale}

    remedy = _LIVELIER if error < _POOR_FIT else "the model fits poorly, so check the attitude's signs"
    reasons |= {
        key: f"it is too uncertain; {remedy}" for key, found in estimates.items() if not _sure(key, found)
    }
    reasons |= _beyond_the_log(model, trace, vehicle["nominal.mass"] / lift.value)
    if trace.sagging and "motor_lag" in reasons:
        reasons["motor_lag"] = _NO_VOLTAGE
    found = {
        key: Estimate(max(value, 0.0), math.hypot(spread, _MODEL_ERRORS[key] * value))
        for key, (value, spread) in estimates.items()
        if key not in reasons
    }
    return Identified(found, reasons, lift.value, error, float(np.sum(trace.usable) * trace.dt), curve)


def _fit_forces(model: Forces, trace: Trace) -> tuple[dict[str, Estimate], float]:
    """Return the fit to the acceleration, with errors that allow for its model, and what it leaves over."""
    known = {}
    if trace.from_motors and trace.specific_force is not None:
        # Both are sampled at one instant, on board. So the counts were not held for a row, as `Trace` has it,
        # and all that lies between them and the accelerometer is its filter.
        known["delay"] = ACCELEROMETER_LAG - trace.dt / 2
    if trace.sagging:
        found, error = model.fit(bend=0.0, **known)
        other = found
    elif trace.from_motors:  # The propellers' curve is known. Fitting it anew shows how far to trust that.
        found, error = model.fit(bend=0.0, sag=0.0, **known)
        other, _ = model.fit(sag=0.0, **known)
    else:
        found, error = model.fit(sag=0.0, **known)
        other = found
    widened = {}
    for key, (value, spread) in found.items():
        doubts = [_LASTING_ERRORS * spread, value - other[key].value]
        if key in ("motor_lag", "delay"):
            doubts += [_GUST_DOUBT * error, _SAG_DOUBT * value * trace.sagging]
        widened[key] = Estimate(value, math.hypot(*doubts))
    return widened, error


def _fit_rate_loop(
    trace: Trace, vehicle: Config, lag: Estimate
) -> tuple[dict[str, Estimate], dict[str, str]]:
    """Return what the gyro determines, and the reason if the rate gain is not among it.

    The gyro's lag rests on the profile's D term, and the acceleration's `lag` on nothing, so that one wins.
    """
    has_loop = vehicle["nominal.rate_loop"] == "firmware"
    fitted = fit_rate_loop(trace, Loop.nominal(vehicle)) if has_loop else {}
    found = {key: estimate for key, estimate in fitted.items() if _sure(key, estimate)}
    if "motor_lag" in found and _contradicts(lag, found["motor_lag"]):
        reason = "the gyro and the acceleration disagree on the lag; check nominal.rate_damping"
        return {key: found[key] for key in found.keys() & {"delay"}}, {"rate_gain": reason}
    if "rate_gain" not in found:
        return found, {
            "rate_gain": "it needs the gyro's answer to rate commands that a firmware loop follows"
        }
    return found, {}


def _check_thrust_scale(scale: float, trace: Trace, vehicle: Config, name: str) -> None:
    if _THRUST_SCALES[0] <= scale <= _THRUST_SCALES[1]:
        return
    if not trace.from_motors:
        raise InputError(
            f"{name} gives {scale:.3g} times the thrust that {vehicle['nominal.name']} would: "
            "check --vehicle, and the thrust's unit (`thrust` is m/s², `thrust_n` is N)"
        )
    if scale < _THRUST_SCALES[0] ** 2:  # Counts may be for any motors, so they get more room.
        raise InputError(f"the motor counts of {name} do not explain its acceleration: check their columns")


def _beyond_the_log(model: Forces, trace: Trace, mass_by_counts: float) -> dict[str, str]:
    """Return the reason for each value that this kind of log, or of flight, cannot give at all."""
    reasons = {"axial_drag": _NO_VOLTAGE} if trace.sagging else {}
    for key, speed in zip(("drag", "axial_drag"), model.speeds, strict=True):
        if speed < _LEAST_SPEED:
            reasons[key] = f"the speed varied by only {speed:.2f} m/s; {_LIVELIER}"
    if trace.from_motors:
        reasons["delay"] = "motor commands are logged on board, after the radio"
        reasons["thrust_scale"] = "motor counts do not give it"
        if not trace.sagging:
            weight = f"by the 2.1+ propellers' curve, the vehicle would weigh {1000 * mass_by_counts:.0f} g"
            reasons["thrust_scale"] += f"; {weight}"
    return reasons


def _contradicts(lag: Estimate, other: Estimate) -> bool:
    """Whether a lag is sure, and further from the other than their errors and the model's allow."""
    allowed = math.hypot(lag.error, other.error, _MODEL_ERRORS["motor_lag"] * max(lag.value, other.value))
    return _sure("motor_lag", lag) and abs(lag.value - other.value) > 3 * allowed


def _sure(name: str, estimate: Estimate) -> bool:
    """Whether the error is small, and the value is not negative beyond it."""
    tolerance = max(_TOLERANCES[name], _SHARE * estimate.value)
    if name.endswith("drag"):
        tolerance = min(tolerance, _MOST_DRAG_ERROR)
    return math.isfinite(estimate.error) and estimate.error < tolerance and estimate.value > -2 * tolerance
