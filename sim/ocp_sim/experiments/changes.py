"""A loop that gets slower in mid-flight, after the tuner has identified it and raised the gains."""

from __future__ import annotations

from dataclasses import replace

from ocp_sim.experiments.cases import Case
from ocp_sim.plant.chance import generator

CHANGES = {
    "delay": {"plant.added_delay": 0.015},  # s: a second vehicle on the radio.
    "lag": {"plant.added_lag": 0.3},  # Of the motors' lag: a battery that fades.
}
_START = 5.0  # s from the motors' start to the trajectory, about.
_WHEN = (0.3, 0.7)  # Of the time on the trajectory: the gains have moved, and there is time to recover.


def with_change(case: Case, change: str, duration: float) -> Case:
    """Return the case with one of `CHANGES`, at a moment of its `duration` that its seed draws."""
    time = _START + duration * generator(case.seed, "change").uniform(*_WHEN)
    return replace(case, overrides=CHANGES[change] | {"plant.change_time": round(time, 1)} | case.overrides)
