"""What a flight measured of its vehicle: mass, thrust margin, motor lag and battery sag."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ocp_ros.flights.estimates import apparent_mass
from ocp_ros.flights.laps import complete_laps
from ocp_ros.flights.log import BATTERY, FlightLog
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.tuning_conditions import mass_ratio
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import GRAVITY, Mode

_SETTLED_SECONDS = 4.0  # A lap of the figure-8, over which the estimates' ripple averages out.
_CLEAR = 0.1  # m above the floor: any lower, and the floor may be what holds the vehicle up.
_AT_REST = 2.0  # s before the take-off, over which the battery's voltage is taken,
_UNDER_LOAD = (3.0, 7.0)  # and after it: past the climb, and before the charge has fallen much.
_THRUST_SETTINGS = ("nominal.mass", "nominal.max_thrust", "nominal.thrust_scale")


def settled_rows(log: FlightLog) -> slice:
    """Return the rows whose estimates are the flight's final word. There are none if it hardly flew.

    They are the last seconds on the trajectory or, without one, in a hover. A fault misleads the estimator,
    and the floor does so even more, so for a flight that ended badly they are its best calm lap in the air.
    """
    if log.crashed or log.failure:
        laps = [lap for lap in complete_laps(log) if lap.calm and _in_the_air(log, lap.rows)]
        return min(laps, key=lambda lap: lap.rms_error).rows if laps else slice(0, 0)
    tracked = np.flatnonzero(log.tracking if log.tracking.any() else log.hovering)
    if not len(tracked):
        return slice(0, 0)
    recent = tracked[log.elapsed[tracked] >= log.elapsed[tracked[-1]] - _SETTLED_SECONDS]
    return slice(int(recent[0]), int(recent[-1]) + 1)


def _in_the_air(log: FlightLog, rows: slice) -> bool:
    before_take_off = np.flatnonzero(log.steps[: rows.start, RECORD.mode] == Mode.GROUNDED)
    floor = log.position[before_take_off[0], 2] if len(before_take_off) else -np.inf
    flying = (log.steps[rows, RECORD.mode] != Mode.GROUNDED).all()
    return bool(flying and log.position[rows, 2].min() > floor + _CLEAR)


def final_update(log: FlightLog) -> Array | None:
    """Return the tuner's word at the end of `settled_rows`, or else at the end of the trajectory."""
    if not len(log.updates):
        return None
    times = log.elapsed[settled_rows(log)]
    times = times if len(times) else log.elapsed[log.tracking]
    end = times[-1] if len(times) else np.inf
    earlier = np.flatnonzero(log.elapsed_at(log.updates[:, UPDATE.time]) <= end)
    return log.updates[earlier[-1] if len(earlier) else -1]


def announced_mass(log: FlightLog) -> float:
    """Return the profile's mass and the payload that the user announced, in kg."""
    return log.setting("nominal.mass") + log.setting("nominal.payload")


def estimated_mass(log: FlightLog, steps: Array) -> Array:
    """Return the mass at each of these steps, in kg, if the motors give the thrust that the profile says."""
    return apparent_mass(steps, {name: log.setting(name) for name in _THRUST_SETTINGS})


def weighed_mass(log: FlightLog) -> float | None:
    """Return the mass that the hover thrust held up, in kg. Weak motors count as mass."""
    return _settled_estimate(log, lambda steps: estimated_mass(log, steps))


def hover_command(log: FlightLog) -> float | None:
    """Return the command that hovered, as the kg that it would lift if thrust were in proportion to it.

    It owes nothing to the thrust's curve, so it repeats more closely between flights than `weighed_mass`.
    """
    ratio = _settled_estimate(log, mass_ratio)
    return ratio and ratio * log.setting("nominal.mass") * log.setting("nominal.thrust_scale")


def _settled_estimate(log: FlightLog, estimate: Callable[[Array], Array]) -> float | None:
    """Return the median over the settled rows of a quantity that is positive if it is known."""
    steps = log.steps[settled_rows(log)]
    if log.setting("estimator.method") == "none" or not len(steps):
        return None
    value = float(np.median(estimate(steps)))
    return value if 0 < value < np.inf else None


def thrust_margin(log: FlightLog) -> float | None:
    """Return the largest thrust over the weight."""
    mass = weighed_mass(log)
    most_thrust = log.setting("nominal.max_thrust") * log.setting("nominal.thrust_scale")
    return most_thrust / (mass * GRAVITY) if mass else None


def loop_is_measured(log: FlightLog, update: Array) -> bool:
    """Say whether an update's delay and lag come from the flight, and not from the profile."""
    return bool(
        np.ptp(log.updates[:, UPDATE.delay]) > 0 or update[UPDATE.delay] != log.setting("nominal.delay")
    )


def motor_lag(log: FlightLog) -> float | None:
    """Return the motors' time constant as the tuner measured it, in s."""
    update = final_update(log)
    if update is None or not (loop_is_measured(log, update) and update[UPDATE.motor_lag] > 0):
        return None
    return float(update[UPDATE.motor_lag])


def battery_sag(log: FlightLog) -> float | None:
    """Return how far the voltage fell from rest to flight, in V. It grows with the battery's resistance."""
    readings = log.battery[log.battery[:, BATTERY.volts] > 0]
    if not (len(readings) and log.motors_on.any()):
        return None
    take_off = int(np.argmax(log.motors_on))
    since = readings[:, BATTERY.time] - log.steps[take_off, RECORD.time]
    flown = np.ptp(log.elapsed[log.motors_on])
    at_rest = readings[(since > -_AT_REST) & (since <= 0), BATTERY.volts]
    loaded = readings[(since > _UNDER_LOAD[0]) & (since < min(_UNDER_LOAD[1], flown)), BATTERY.volts]
    return float(np.median(at_rest) - np.median(loaded)) if len(at_rest) and len(loaded) else None
