"""The tuner: turns the controller's step records into gains, and decides when learning is safe."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ocp_ros.learning.layout import Array
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.mgaps import MGaps
from ocp_ros.quadrotor import gains, thesis
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.quadrotor.tuning import guarded, probing
from ocp_ros.quadrotor.tuning.identification import Identifier
from ocp_ros.quadrotor.tuning.margins import Loops, Margins
from ocp_ros.quadrotor.tuning.models import INPUTS
from ocp_ros.quadrotor.tuning.published import published_rate, published_tuner
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED

_STALE = 0.045  # s: a longer step is a gap.
_PUBLISH = 0.02  # s between the published tuners' updates.
_HOLD = {  # s that learning stays paused after each cause has gone.
    Activity.SATURATED: 0.1,
    Activity.STALE: 0.4,
    Activity.JUMPED: 1.5,
    Activity.OSCILLATING: 0.5,
    Activity.DIVERGING: 2.0,
    Activity.OVERRULED: 2.0,
}
_MOVING = 0.05  # m/s and m/s² of the reference, below which it is a hover.


class Tuner:
    """Runs the chosen method beside the identification of the loop. With `prepare`, it builds every method
    now, so that switching in flight compiles nothing."""

    def __init__(self, config: Config, prepare: bool = False) -> None:
        self._period, self._ideal = 1 / config["nominal.rate"], config["nominal.rate_loop"] == "ideal"
        self._estimating = config["estimator.method"] != "none"
        self._identifier = Identifier(config)
        self._probing = probing.Probing(self._identifier)
        self._guarded = guarded.GuardedStep()
        self._published = {method: published_tuner(method, config) for method in UNGUARDED if prepare}
        self.events: deque[Event] = deque(maxlen=1000)
        self.update = UPDATE.pack(epoch=-1, log_gains=gains.starting(config))
        self.update[LOOP] = self._identifier.loop
        self._time = self._decided = self._published_at = self._moved = self._held_until = -math.inf
        self._sequence, self._epoch, self._rollbacks = -1.0, -1.0, math.inf
        self._held_for = self._activity = Activity.WAITING
        self._method, self._probe, self._ceiling = "", False, math.inf
        self._last_margins: tuple[object, Margins] | None = None
        self._announced: dict[str, float] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take new values of the live settings."""
        self.config, method = config, config["tuner.method"]
        self._baseline: MGaps | None = None
        if method in UNGUARDED:
            if method not in self._published:
                self._published[method] = published_tuner(method, config)
            self._baseline = self._published[method]
            self._baseline.rate = published_rate(config)
        self._learner: Learner = self._baseline or self._guarded.learner
        inputs, weights = (
            self._learner.inputs,
            thesis.COST_WEIGHTS if self._baseline else guarded.COST_WEIGHTS,
        )
        self._record = inputs[INPUTS.record]
        inputs[INPUTS.root_weights] = [
            (weight * config[f"cost.{term}"]) ** 0.5 for term, weight in weights.items()
        ]
        inputs[INPUTS.most_thrust] = config["nominal.max_thrust"] / config["nominal.mass"]
        inputs[INPUTS.ideal], inputs[INPUTS.estimating] = self._ideal, self._estimating
        if method != self._method:
            self._method, self.update[UPDATE.method] = method, METHODS.index(method)
            self._restart(self.update[UPDATE.log_gains])
        self._bound()
        self._decided = -math.inf

    def step(self, record: Array) -> Array | None:
        """Take one record; return an update when there is a new one."""
        item = record.item
        time, sequence = item(RECORD.time), item(RECORD.sequence)
        if sequence == self._sequence or not math.isfinite(record.dot(record)):
            return None
        dt, self._time = time - self._time, time
        if item(RECORD.epoch) != self._epoch or sequence < self._sequence:
            self._follow_controller(record)
        if not 0 < dt < _STALE + self._period:
            dt = self._bridge_gap(dt)
        self._sequence = sequence
        if item(RECORD.jumped):
            self._hold(Activity.JUMPED)
            self._identifier.restart()
        elif item(RECORD.oscillation) >= 1:
            self._hold(Activity.OSCILLATING)
        elif item(RECORD.saturated):
            self._hold(Activity.SATURATED)

        decide = abs(time - self._decided) >= guarded.INTERVAL - self._period / 2
        if self._probe:
            self._identifier.observe(record, dt)
        if decide:
            self._decide(record)
        learning = self._activity in (Activity.LEARNING, Activity.CONVERGED)
        if self._baseline and learning:
            self._record[...], self._learner.inputs[INPUTS.dt] = record, dt
            self._baseline.step(0.0)
            decide |= abs(time - self._published_at) >= _PUBLISH - self._period / 2
        elif self._method == "guarded" and item(RECORD.mode) != Mode.GROUNDED:
            self._record[...], self._learner.inputs[INPUTS.dt] = record, dt
            self._guarded.observe(dt, learning and time >= self._held_until)
        return self._publish() if decide else None

    def _restart(self, log_gains: Array) -> None:
        self._guarded.restart(log_gains)
        self._learner.reset(log_gains)

    def _bound(self) -> None:
        learner = self._learner
        free = gains.mask(self.config["nominal.tunable"]) > gains.mask(self.config["tuner.pinned"])
        learner.lower[:] = np.where(free, gains.LOWER, learner.parameters)
        learner.upper[:] = np.where(free, gains.UPPER, learner.parameters)

    def _follow_controller(self, record: Array) -> None:
        """Start from the controller's gains: at first, after a restart of either, and when overruled."""
        if self._epoch >= 0:
            self._hold(Activity.OVERRULED)
        if record[RECORD.rollbacks] > self._rollbacks:
            # The model allowed gains that oscillated, so it gets less credit, and another look.
            self._ceiling = 1 + 0.7 * (min(self._ceiling, self.config["tuner.max_sensitivity"]) - 1)
            self._probing.doubt()
        self._epoch, self._rollbacks = record[RECORD.epoch], record[RECORD.rollbacks]
        self._restart(record[RECORD.wanted_log_gains])
        self._bound()
        self._decided = -math.inf

    def _bridge_gap(self, dt: float) -> float:
        self._identifier.restart()
        if not 0 < dt < 0.3:
            self._learner.reset()
            self._held_until = -math.inf
        if math.isfinite(dt):
            self._hold(Activity.STALE)
        return self._period

    def _hold(self, cause: Activity) -> None:
        if self._time + _HOLD[cause] > self._held_until:
            self._held_for, self._held_until = cause, self._time + _HOLD[cause]

    def _decide(self, record: Array) -> None:
        """The slow part: refit the loop, check the margins, and step the guarded gains."""
        self._decided = time = self._time
        mode, thrust_scale = record[RECORD.mode], record[RECORD.thrust_scale]
        if np.abs(record[RECORD.span("target_velocity", "target_acceleration")]).max() > _MOVING:
            self._moved = time
        moving = abs(time - self._moved) < 0.5
        if self._probe:
            self._identifier.refit()
        needs_loop = not self._ideal and (self._estimating or self._method == "guarded")
        probe = needs_loop and moving and mode != Mode.GROUNDED and self._probing.wanted(time, thrust_scale)
        if probe and not self._probe:
            self._identifier.restart()
        self._probe = probe

        loop, thrust_gain = self._cautious_loop(), 1.0
        if not self._estimating and self._identifier.seconds:
            thrust_gain = self._identifier.thrust_scale / thrust_scale
        self._learner.inputs[INPUTS.loop], self._learner.inputs[INPUTS.thrust_gain] = loop, thrust_gain
        loops, log_gains = Loops(loop, thrust_gain, self._period, self._ideal), self._learner.parameters
        key = (log_gains.tobytes(), loop, thrust_gain)
        if self._last_margins is None or self._last_margins[0] != key:
            self._last_margins = key, loops.margins(log_gains)
        margins = self._last_margins[1]
        self.update[UPDATE.peak_sensitivity] = margins.peak_sensitivities

        if self._method == "guarded" and self._guarded.diverging:
            self._guarded.learner.forget()
            self._hold(Activity.DIVERGING)
        activity = self._choose_activity(mode, moving)
        if activity == Activity.LEARNING and self._method == "guarded":
            self._guarded.step(loops, margins, 1 / min(self._ceiling, self.config["tuner.max_sensitivity"]))
            activity = Activity.CONVERGED if self._guarded.converged else activity
        self._announce(activity)

    def _cautious_loop(self) -> Loop:
        """The identified loop, with more delay the less is known, and the lag that the controller leaves."""
        loop = self._identifier.loop
        doubt = 0.004 if self._ideal else 0.002 + min(2 * self._identifier.spread.delay, 0.01)
        return loop._replace(
            delay=loop.delay + doubt, velocity_lag=loop.velocity_lag * (0.2 if self._estimating else 1)
        )

    def _choose_activity(self, mode: float, moving: bool) -> Activity:
        held = self._time < self._held_until
        if self._method == "fixed":
            return Activity.FIXED
        if self.config["tuner.paused"]:
            return Activity.PAUSED
        if mode != Mode.LEARNING:
            return Activity.WAITING
        if self._baseline:
            return Activity.OVERRULED if held and self._held_for == Activity.OVERRULED else Activity.LEARNING
        if held:
            return self._held_for
        if not moving:
            return Activity.UNEXCITED
        return (
            Activity.LEARNING
            if self._ideal or self._identifier.seconds > probing.READY
            else Activity.IDENTIFYING
        )

    def _announce(self, activity: Activity) -> None:
        """Tell the user of a change, but not of the same thing again and again."""
        if activity != self._activity:
            kind = activity.name.lower()
            if abs(self._time - self._announced.get(kind, -math.inf)) > 30:
                self._announced[kind] = self._time
                self.events.append(Event(self._time, "tuner", kind, activity.sentence))
        self._activity = activity

    def _publish(self) -> Array:
        update = self.update = self.update.copy()
        self._published_at = update[UPDATE.time] = self._time
        update[UPDATE.version] += 1
        update[UPDATE.epoch], update[UPDATE.log_gains] = self._epoch, self._learner.parameters
        update[LOOP], update[UPDATE.probe], update[UPDATE.activity] = (
            self._identifier.loop,
            self._probe,
            self._activity,
        )
        return update
