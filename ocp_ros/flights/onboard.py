"""What a flight proved besides its gains: firmware parameters to export, and settings to save with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.condition import announced_mass, weighed_mass
from ocp_ros.flights.laps import Lap, complete_laps
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.laws import LAWS
from ocp_ros.quadrotor.laws.law import CONSTANTS
from ocp_ros.quadrotor.onboard.filter_values import FACTS, SWEEP_RATE
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.catalog.onboard import OWN_GAINS
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR, ParameterMap

# A weighing is off by as much as the motors differ from the profile. Within this share, an announced
# payload is believed over it.
_WEIGHING_TOLERANCE = 0.25
_MEASURED_LOOP = ("delay", "motor_lag", "rate_gain", "rate_damping", "rate_integral")


@dataclass(frozen=True)
class Proven:
    """Parameters by whole name, the choice of controller first, and the lap that they flew."""

    controller: str
    parameters: dict[str, float]
    rms_error: float  # m
    mass: float  # kg, with the payload: as announced if the weighing agrees, and else as weighed.


def learned_settings(log: FlightLog) -> dict[str, Any]:
    """Return the settings that the flight's gains rely on, which belong in a file beside them."""
    filter_values = {f"onboard.{name}": log.facts[name] for name in FACTS if name in log.facts}
    return filter_values | _measured_loop(log) | _attitude_integral(log)


def _measured_loop(log: FlightLog) -> dict[str, float]:
    """Gains that suit a vehicle which is quicker than its profile would fail the next flight's checks."""
    if (
        not len(log.updates)
        or not log.updates[-1, UPDATE.measured]
        or log.setting("nominal.rate_loop") == "ideal"
    ):
        return {}
    declared = {setting.name: setting for setting in SETTINGS}
    measured = {}
    for field in _MEASURED_LOOP:
        setting = declared[f"nominal.{field}"]
        value = float(f"{log.updates[-1, getattr(UPDATE, field)]:.4g}")
        measured[setting.name] = min(max(value, setting.low), setting.high)
    return measured


def _attitude_integral(log: FlightLog) -> dict[str, Any]:
    """A load that is off centre needs a faster attitude integral than tuned gains start with otherwise."""
    law = LAWS[log.setting("onboard.controller")]
    if not (law.runs_on_board and log.tracking.any()):
        return {}
    last = RECORD.split(log.steps[log.tracking][-1])
    if last.attitude_integral[0] <= law.constants(log.settings)[CONSTANTS.slow_integral]:
        return {}
    gains = by_name(last.log_gains)
    return {
        "onboard.attitude_integral": last.attitude_integral.tolist(),
        "onboard.own_gains": [gains[name] for name in OWN_GAINS],
    }


def proven_parameters(log: FlightLog) -> Proven:
    """Return what was in force halfway through the flight's last lap. InputError says why there is none."""
    controller = log.setting("onboard.controller")
    if controller == "none":
        raise InputError(
            "its gains are the radio cascade's, and never flew on the firmware's controllers: "
            "tune with --onboard lee or --onboard mellinger"
        )
    lap = _accepted_lap(log)
    halfway = RECORD.split(log.steps[(lap.rows.start + lap.rows.stop) // 2])
    mass = _true_mass(log, halfway.mass_ratio)
    mapping = ParameterMap(log.settings)
    parameters = {SELECTOR: mapping.number, **mapping.to_firmware(halfway, mass)}
    parameters |= _filter_parameters(log)
    return Proven(controller, parameters, lap.rms_error, mass)


def _filter_parameters(log: FlightLog) -> dict[str, float]:
    parameters = {name: log.facts[fact] for fact in FACTS if fact in log.facts for name in FACTS[fact]}
    if SWEEP_RATE in parameters:  # The firmware holds a whole number, and Crazyswarm2 goes by the type.
        parameters[SWEEP_RATE] = round(parameters[SWEEP_RATE])
    return parameters


def _accepted_lap(log: FlightLog) -> Lap:
    decision = decide(log)
    if not decision.accepted:
        raise InputError(f"its gains were not accepted. {decision.reason}")
    lap = complete_laps(log)[-1]
    if log.steps[-1, RECORD.rollbacks] != log.steps[lap.rows.start, RECORD.rollbacks]:
        raise InputError("its gains were not accepted. The guard rejected those of the last whole lap.")
    return lap


def _true_mass(log: FlightLog, mass_ratio: float) -> float:
    """Return the announced mass if the weighing agrees with it, and otherwise the weighed one, in kg."""
    in_firmware = mass_ratio * log.setting("nominal.mass") * log.setting("nominal.thrust_scale")
    weighed = weighed_mass(log) or in_firmware
    announced = announced_mass(log)
    agrees = abs(weighed / announced - 1) < _WEIGHING_TOLERANCE
    return float(announced if agrees and log.setting("nominal.payload") else weighed)
