"""Tuning the vehicle's own Kalman filter, when a deck feeds it.

In flight that filter predicts from the accelerometer's z axis alone, so it takes drag and wind for errors of
its velocity and tilt, and no gain can remove those. Told the drag, it predicts that part. With more process
noise, it follows the deck sooner for the rest.

A filter that gets its poses by radio is left alone. It takes a late pose for the present one, and a filter
that trusts such poses more jumps with every stall of the radio.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS

# The firmware has these two from release 2026.04. Its third, along the thrust, would count twice what
# the accelerometer already measures.
DRAG = ("kalman.dragB_x", "kalman.dragB_y")  # 1/s
NOISE = "kalman.pNAcc_xy"  # m/s²
PARAMETERS = (*DRAG, NOISE)

# The process noise that suits each deck, in m/s². The stock value is 0.5. With twice as much, the noise of
# a Lighthouse starts to show in the flight. The measurements of a Flow deck are rougher.
_FITTING_NOISE = {"lighthouse": 5.0, "flow": 2.0}
_PERIOD = 0.25  # s between changes, as for an onboard law's gains.
_LARGEST_DRAG_STEP = 0.05  # 1/s in a period: at 1 m/s, as much as a tilt of 0.3°.
_LARGEST_NOISE_RATIO = 1.35  # In a period. The filter's bandwidth then changes by 16% at most.
_LEAST_NOISE = 0.1  # m/s²: where the steps start, from a vehicle that has less.
_DRAG_WORTH_WRITING = 0.01  # 1/s
_MOST_DRAG = 1.5  # 1/s: a bare Crazyflie has 0.4, and one with a cardboard panel about 1.
_DRAG_SAMPLES = 16  # Periods that the drag is averaged over: a lap, so that it adds no feedback.
_LEAST_SPEED = 0.2  # m/s of the reference. Slower flight does not show the drag.
_CALM_PERIODS = 16  # Values have flown well once this many calm periods have followed them.
_CALM = 0.7  # Of the oscillation monitor's level.
_TUNER_TIMEOUT = 1.0  # s: the filter is tuned only beside a live tuner.
_MAY_MOVE = (Activity.LEARNING, Activity.CONVERGED, Activity.IDENTIFYING, Activity.UNEXCITED)


class FilterValues(NamedTuple):
    """The two numbers that are tuned."""

    drag: float  # 1/s
    noise: float  # m/s²

    def parameters(self) -> dict[str, float]:
        """Return them by the firmware's names."""
        return {**dict.fromkeys(DRAG, self.drag), NOISE: self.noise}


class FilterTuner:
    """Says which of the filter's parameters to write. Give it the controller's records and the updates.

    `sensing` is what feeds the filter, and `own` holds those of `PARAMETERS` that the firmware has, as they
    were found. Whoever writes them also puts those back on leaving.
    """

    def __init__(self, config: Config, sensing: str, own: Mapping[str, float]) -> None:
        self.events: deque[Event] = deque(maxlen=100)
        fed_by_deck = sensing in _FITTING_NOISE and NOISE in own
        self._own = {name: own[name] for name in PARAMETERS if name in own and fed_by_deck}
        self._found = FilterValues(own.get(DRAG[0], 0.0), own.get(NOISE, 0.0))
        self._start = FilterValues(
            drag=config["onboard.filter_drag"] or self._found.drag,
            noise=config["onboard.filter_noise"] or self._found.noise,
        )
        self._enabled = fed_by_deck and config["onboard.tune_filter"]
        self._noise_goal = max(_FITTING_NOISE.get(sensing, 0.0), self._start.noise)
        self._values = self._start
        self._going_back_to: FilterValues | None = None
        self._recent: deque[FilterValues] = deque([self._start], maxlen=_CALM_PERIODS)
        self._drags: deque[float] = deque(maxlen=_DRAG_SAMPLES)
        self._last_step = -math.inf
        self._last_permission = -math.inf  # When the tuner last said that the gains may move.
        self._epoch = math.inf  # The controller's counts, as last seen.
        self._rollbacks = math.inf

    def receive(self, update: Array) -> None:
        """Take the tuner's update. The filter moves only while the guarded tuner may move the gains."""
        guarded = update[UPDATE.method] == METHODS.index("guarded")
        permitted = guarded and update[UPDATE.activity] in _MAY_MOVE
        self._last_permission = update[UPDATE.time] if permitted else -math.inf

    def step(self, record: Array) -> None:
        """Take the controller's latest record, several times a second."""
        time = record.item(RECORD.time)
        if not (self._enabled and abs(time - self._last_step) >= _PERIOD and math.isfinite(record.sum())):
            return
        self._last_step = time
        learning = record[RECORD.mode] == Mode.LEARNING
        if record[RECORD.rollbacks] > self._rollbacks:
            self._retreat(time)
        elif record[RECORD.epoch] > self._epoch and not learning:
            self._go_back(time)
        self._epoch = record[RECORD.epoch]
        self._rollbacks = record[RECORD.rollbacks]

        if self._going_back_to is not None and self._going_back_to != self._values:
            self._values = _towards(self._values, self._going_back_to)
            return
        self._going_back_to = None
        permitted = learning and abs(time - self._last_permission) < _TUNER_TIMEOUT
        if permitted and record[RECORD.oscillation] < _CALM:
            self._learn(record, time)

    def writes(self, held: Mapping[str, float]) -> dict[str, float]:
        """Return what to write to a vehicle that is known to hold `held`."""
        return {name: value for name, value in self._wanted().items() if held.get(name) != value}

    def facts(self, held: Mapping[str, float]) -> dict[str, float]:
        """Return what a flight's recording keeps: the values in `held` that are not the vehicle's own."""
        changed = {name for name, value in self._own.items() if held.get(name, value) != value}
        keys = {"filter_drag": DRAG[0], "filter_noise": NOISE}
        return {key: held[name] for key, name in keys.items() if name in changed}

    def _wanted(self) -> dict[str, float]:
        """A value that has not moved stays as it was found, to the last digit and for each axis."""
        found = self._found.parameters()
        values = self._values.parameters()
        return {name: own if values[name] == found[name] else values[name] for name, own in self._own.items()}

    def _learn(self, record: Array, time: float) -> None:
        self._recent.append(self._values)
        if math.hypot(*record[RECORD.target_velocity][:2]) > _LEAST_SPEED:
            self._drags.append(min(max(record.item(RECORD.drag), 0.0), _MOST_DRAG))
        drag = self._values.drag
        learned_drag = statistics.fmean(self._drags) if self._drags else drag
        if abs(learned_drag - drag) > _DRAG_WORTH_WRITING:
            drag = _rounded(learned_drag)
        goal = FilterValues(drag, self._noise_goal)
        if self._values == self._start and goal != self._start:
            what = "drag and process noise" if DRAG[0] in self._own else "process noise"
            self._tell(time, "tuning", f"Tuning the {what} of the vehicle's own Kalman filter.")
        self._values = _towards(self._values, goal)

    def _retreat(self, time: float) -> None:
        """The filter may be what oscillated. Return to values that flew well, and aim lower from now on."""
        if self._values == self._start:
            return
        halfway = math.sqrt(max(self._start.noise, _LEAST_NOISE) * self._values.noise)
        self._noise_goal = _rounded(halfway)
        proven = self._recent[0]
        self._aim_back(proven._replace(noise=min(proven.noise, self._noise_goal)))
        self._tell(time, "retreat", "The vehicle's Kalman filter goes back to gentler values too.")

    def _go_back(self, time: float) -> None:
        """The tuned gains were given up, after a failsafe or a tuning that was dropped."""
        if self._values != self._start:
            self._tell(time, "restored", "The vehicle's Kalman filter goes back to its starting values.")
        self._aim_back(self._start)

    def _aim_back(self, values: FilterValues) -> None:
        self._going_back_to = values
        self._recent.clear()
        self._recent.append(values)

    def _tell(self, time: float, kind: str, message: str) -> None:
        self.events.append(Event(time, "tuner", f"filter_{kind}", message))


def _towards(values: FilterValues, goal: FilterValues) -> FilterValues:
    """Return the values one period later. The goal is reached exactly."""
    drag = goal.drag
    if abs(goal.drag - values.drag) > _LARGEST_DRAG_STEP:
        drag = _rounded(values.drag + math.copysign(_LARGEST_DRAG_STEP, goal.drag - values.drag))
    noise = max(values.noise, _LEAST_NOISE)
    lowest = _rounded(noise / _LARGEST_NOISE_RATIO) if noise > _LEAST_NOISE else 0.0
    highest = _rounded(noise * _LARGEST_NOISE_RATIO)
    return FilterValues(drag, min(max(goal.noise, lowest), highest))


def _rounded(value: float) -> float:
    """Three digits, which is what an export shows."""
    return float(f"{value:.3g}")
