"""The firmware parameters that a flight proved, which are all that may be exported from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import complete_laps
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.laws import LAWS
from ocp_ros.quadrotor.laws.law import CONSTANTS
from ocp_ros.quadrotor.mission import Phase, compare_laps
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.catalog.onboard import OWN_GAINS
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR, ParameterMap

_FILTER_FACTS = ("filter_drag", "filter_noise")
_MEASURED_LOOP = ("delay", "motor_lag", "rate_gain", "rate_damping", "rate_integral")


@dataclass(frozen=True)
class Proven:
    """Parameters by whole name, the choice of controller first, and the lap that they flew."""

    controller: str
    parameters: dict[str, float]
    rms_error: float  # m
    uri: str  # Empty for a simulated flight.


def learned_settings(log: FlightLog) -> dict[str, Any]:
    """Return the settings that the flight's gains rely on, which belong in a file beside them."""
    filter_values = {f"onboard.{name}": log.facts[name] for name in _FILTER_FACTS if name in log.facts}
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
    if (controller := log.settings.get("onboard.controller", "none")) == "none":
        raise InputError(
            "its gains are the radio cascade's, and never flew on the firmware's controllers: "
            "tune with --onboard lee or --onboard mellinger"
        )
    if log.crashed or log.failure:
        raise InputError(f"it proved no gains, since it ended early: {log.failure or 'it crashed'}")
    if not (laps := complete_laps(log)):
        raise InputError("it proved no gains, since it flew no whole lap")
    steps = log.steps[laps[-1].rows]
    if steps[:, RECORD.oscillation].max() >= 1:
        raise InputError("it proved no gains, since its last lap oscillated")
    if (phase := steps[0, RECORD.phase]) in (Phase.BEFORE, Phase.TUNING, Phase.AFTER):
        comparison = compare_laps(log.steps) if phase == Phase.AFTER else None
        if not (comparison and comparison.better):
            raise InputError(f"its tuning was not accepted. {comparison or 'It was not flown to its end.'}")
    mapping = ParameterMap(log.settings)
    parameters = {SELECTOR: mapping.number, **mapping.to_firmware(RECORD.split(steps[len(steps) // 2]))}
    return Proven(controller, parameters, laps[-1].rms_error, log.settings["crazyflie.uri"])
