"""The firmware parameters that a flight proved, which are all that may be exported from it."""

from __future__ import annotations

from dataclasses import dataclass

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import complete_laps
from ocp_ros.quadrotor.mission import Phase, compare_laps
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR, ParameterMap


@dataclass(frozen=True)
class Proven:
    """Parameters by whole name, the choice of controller first, and the lap that they flew."""

    controller: str
    parameters: dict[str, float]
    rms_error: float  # m
    uri: str  # Empty for a simulated flight.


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
