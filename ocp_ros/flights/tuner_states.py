"""What the tuner was doing over a flight, checked against what the steps show."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission.tuning_result import SETTLED
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity

_STILL = np.log(1.25)  # A gain that goes on to move by over a quarter had not settled.
_LINK_GAP = 0.045  # s between states at which the tuner pauses.
_PAUSE_REACH = 2.0  # s after a gap for which the tuner's pause can be put down to it.


def tuner_states(log: FlightLog) -> list[tuple[float, float, Activity]]:
    """Return the tuner's states in order, each with its start and its end in `FlightLog.elapsed`."""
    if not len(log.updates) or len(log.steps) < 2:
        return []
    times = log.elapsed_at(log.updates[:, UPDATE.time])
    order = np.argsort(times, kind="stable")
    times = times[order]
    updates = log.updates[order]
    codes = updates[:, UPDATE.activity]
    codes = np.where(np.isin(codes, list(Activity)), codes, Activity.WAITING).astype(int)
    for start, stop in _runs(codes):
        if codes[start] in SETTLED:
            gains = updates[start:stop, UPDATE.log_gains]
            moving = np.flatnonzero(np.abs(gains - gains[-1]).max(axis=1) > _STILL)
            codes[start : start + moving.max(initial=-1) + 1] = Activity.LEARNING
        elif codes[start] == Activity.STALE and _states_kept_coming(log, times[start], times[stop - 1]):
            codes[start:stop] = Activity.STARVED
    ends = np.append(times, log.elapsed[-1])
    return [(float(ends[start]), float(ends[stop]), Activity(codes[start])) for start, stop in _runs(codes)]


def share_of(states: list[tuple[float, float, Activity]], *activities: Activity) -> float:
    """Return the share of the time that the tuner spent in these states."""
    total = sum(end - start for start, end, _ in states)
    spent = sum(end - start for start, end, state in states if state in activities)
    return spent / total if total else 0.0


def _runs(codes: Any) -> list[tuple[int, int]]:
    return list(pairwise([0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]))


def _states_kept_coming(log: FlightLog, start: float, end: float) -> bool:
    """Say whether the controller had its states on time, so that the tuner alone can have missed them."""
    rows = slice(*np.searchsorted(log.elapsed, (start - _PAUSE_REACH, end)))
    gaps = np.diff(log.steps[rows, RECORD.time])
    return bool(len(gaps) and gaps.max() < _LINK_GAP + 1 / log.setting("nominal.rate"))
