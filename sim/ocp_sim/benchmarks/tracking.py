"""The true error of the default tuner under each kind of sensing, beside the error that the vehicle sees."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

_SEEDS = range(9001, 9006)  # Nothing was tuned on these.
_SETTLED = 12.0  # s at the end of a flight of 40 s.
_EXPERIMENTS = ("detuned", "payload", "fan")  # The thesis's three.
_SENSING: dict[str, dict[str, Any]] = {
    "mocap": {},
    "mocap_with_stalls": {"plant.stall_rate": 0.9},  # NanoBench's radio.
    "single_marker": {"plant.markers": "single"},
    "clean": {"plant.sensing": "clean"},
}
_LIGHTHOUSE = {"plant.sensing": "lighthouse"}

# Each flight's scenario, and the settings over it.
FLIGHTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        f"{sensing}_{scenario}": (scenario, settings)
        for sensing, settings in _SENSING.items()
        for scenario in _EXPERIMENTS
    },
    "mocap_load_on_a_string": ("payload", {"plant.string": 0.15}),
    # It dips to 0.2 m, which is the least that the fence allows.
    "mocap_near_the_floor": ("figure8", {"flight.height": 0.58}),
    "lighthouse": ("figure8", _LIGHTHOUSE),
    "lighthouse_in_wind": ("figure8", _LIGHTHOUSE | {"plant.wind": (3, 0, 0)}),
    "lighthouse_with_warp_and_gaps": (
        "figure8",
        _LIGHTHOUSE | {"plant.lighthouse_warp": 0.02, "plant.occlusion_rate": 0.7},
    ),
    "flow": ("figure8", {"plant.sensing": "flow"}),
}


def run() -> dict[str, Any]:
    return {name: figures(scenario, settings) for name, (scenario, settings) in FLIGHTS.items()}


def figures(scenario: str, settings: Mapping[str, Any], seeds: Iterable[int] = _SEEDS) -> dict[str, float]:
    """Return RMS errors over the flights that ended well: their means, and the worst flight's."""
    config = load_scenario(scenario, overrides=settings)
    logs = [fly(config.replace({"tuner.seed": seed}), seed) for seed in seeds]
    failed = {"failed": sum(bool(log.failure) for log in logs)}
    errors = np.array([_errors_mm(log) for log in logs if not log.failure])
    if not len(errors):
        return dict(failed)
    whole, settled, estimated = errors.T
    return {
        "true_mm": float(whole.mean()),
        "worst_mm": float(whole.max()),
        "settled_mm": float(settled.mean()),
        "by_the_estimate_mm": float(estimated.mean()),
        **failed,
    }


def _errors_mm(log: FlightLog) -> list[float]:
    """Return the true error of the whole flight and of its end, and the error that the estimate shows."""
    time = log.steps[log.tracking, RECORD.time]
    true = log.error[log.tracking]
    settled = time > time[-1] - _SETTLED
    estimated = log.estimated_error[log.tracking]
    return [1000 * rms(errors) for errors in (true, true[settled], estimated)]
