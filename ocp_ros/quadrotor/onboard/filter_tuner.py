"""Tuning the vehicle's own Kalman filter, when a deck feeds it.

In flight that filter predicts from the accelerometer's z axis alone, so it takes drag and wind for errors of
its velocity and tilt, and no gain can remove those. Told the drag, it predicts that part. With more process
noise, it follows the deck sooner for the rest. A Lighthouse's sweeps are let through at their full rate.

A filter that gets its poses by radio is left alone. It takes a late pose for the present one, and a filter
that trusts such poses more jumps with every stall of the radio.
"""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Mapping

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.guard import CALM
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.onboard.filter_values import (
    DRAG,
    FACTS,
    LEAST_NOISE,
    NOISE,
    PARAMETERS,
    SWEEP_RATE,
    FilterValues,
    rounded,
)
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS

# What suits each deck. The drag is learned, and a vehicle's own value stays if it is higher.
# The stock noise is 0.5. With three times as much as here, the filter loses its tilt in a steady wind.
# The stock rate is half of what two base stations give.
_FITTING = {
    "lighthouse": FilterValues(drag=0.0, noise=1.5, sweep_rate=100.0),
    "flow": FilterValues(drag=0.0, noise=1.5, sweep_rate=0.0),
}
# m/s² under a law that runs on board, which turns any drift of that tilt into an offset of the position.
_NOISE_ON_BOARD = 1.0
_PERIOD = 0.25  # s between changes, as for an onboard law's gains.
_DRAG_WORTH_WRITING = 0.01  # 1/s: less than its estimate scatters by.
_MOST_DRAG = 1.5  # 1/s: a bare Crazyflie has 0.4, and one with a cardboard panel about 1.
_DRAG_SAMPLES = 16  # Periods that the drag is averaged over: a lap, so that it adds no feedback.
_LEAST_SPEED = 0.2  # m/s of the reference. Slower flight does not show the drag.
_CALM_PERIODS = 16  # Values have flown well once this many calm periods have followed them.
_TUNER_TIMEOUT = 1.0  # s: the filter is tuned only beside a live tuner.
_MAY_MOVE = (Activity.LEARNING, Activity.CONVERGED, Activity.IDENTIFYING, Activity.UNEXCITED)


class FilterTuner:
    """Says which of the filter's parameters to write. Give it the controller's records and the updates.

    `sensing` is what feeds the filter, and `own` holds those of `PARAMETERS` that the firmware has, as they
    were found. Whoever writes them also puts those back on leaving.
    """

    def __init__(self, config: Config, sensing: str, own: Mapping[str, float]) -> None:
        self.events: deque[Event] = deque(maxlen=100)
        fed_by_deck = sensing in _FITTING and NOISE in own
        tuned = [name for name in PARAMETERS if name != SWEEP_RATE or sensing == "lighthouse"]
        self._own = {name: own[name] for name in tuned if name in own and fed_by_deck}
        self._found = FilterValues.of(self._own)
        saved = (config[f"onboard.{fact}"] for fact in FACTS)
        self._start = FilterValues(*(value or found for value, found in zip(saved, self._found, strict=True)))
        self._enabled = fed_by_deck and config["onboard.tune_filter"]
        fitting = _FITTING.get(sensing, self._start)
        if law_for(config).runs_on_board:
            fitting = fitting._replace(noise=_NOISE_ON_BOARD)
        self._goal = FilterValues(*map(max, fitting, self._start))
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
            self._values = self._values.towards(self._going_back_to)
            return
        self._going_back_to = None
        permitted = learning and abs(time - self._last_permission) < _TUNER_TIMEOUT
        if permitted and record[RECORD.oscillation] < CALM:
            self._learn(record, time)

    def writes(self, held: Mapping[str, float]) -> dict[str, float]:
        """Return what to write to a vehicle that is known to hold `held`."""
        return {name: value for name, value in self._wanted().items() if held.get(name) != value}

    def facts(self, held: Mapping[str, float]) -> dict[str, float]:
        """Return what a flight's recording keeps: the values in `held` that are not the vehicle's own."""
        changed = {name for name, value in self._own.items() if held.get(name, value) != value}
        return {fact: held[names[0]] for fact, names in FACTS.items() if names[0] in changed}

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
            drag = rounded(learned_drag)
        goal = self._goal._replace(drag=drag)
        if self._values == self._start and goal != self._start:
            what = "drag and process noise" if DRAG[0] in self._own else "process noise"
            self._tell(time, "tuning", f"Tuning the {what} of the vehicle's own Kalman filter.")
        self._values = self._values.towards(goal)

    def _retreat(self, time: float) -> None:
        """The filter may be what oscillated. Return to values that flew well, and aim lower from now on."""
        if self._values == self._start:
            return
        halfway = math.sqrt(max(self._start.noise, LEAST_NOISE) * self._values.noise)
        self._goal = self._goal._replace(noise=rounded(halfway))
        proven = self._recent[0]
        self._aim_back(proven._replace(noise=min(proven.noise, self._goal.noise)))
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
