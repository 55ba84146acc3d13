"""The tuner: turns the controller's step records into gains, and decides when learning is safe."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.learner import Learner
from ocp_ros.quadrotor import gains, thesis
from ocp_ros.quadrotor.law import CASCADE
from ocp_ros.quadrotor.onboard.law import LAWS, check_method
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.quadrotor.tuning import guarded
from ocp_ros.quadrotor.tuning.confidence import ConfidenceStep
from ocp_ros.quadrotor.tuning.models import INPUTS
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.quadrotor.tuning.published import published_rate, published_tuner
from ocp_ros.quadrotor.tuning.survey import Survey
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED

_GAP, _LONG_GAP = 0.045, 0.3  # s without a record: learning pauses; the sensitivity is dropped too.
_RADIO_GAP = 0.08  # s: longer than lost packets explain.
_PUBLISH = 0.02  # s between the published tuners' updates.
_MOVING = 0.05  # m/s and m/s² of the reference, below which it is a hover.
_MOTION = RECORD.span("target_velocity", "target_acceleration")
_LEARNING = (Activity.LEARNING, Activity.CONVERGED)


class Tuner:
    """Runs the chosen method beside the survey of the loop.

    With `prepare`, every kernel is built now, so that a change of settings in flight compiles nothing.
    """

    def __init__(self, config: Config, prepare: bool = False) -> None:
        self._period = 1 / config["nominal.rate"]
        self._law = law = LAWS[config["onboard.controller"]]
        self._survey, self._pauses, self._guarded = Survey(config, law), Pauses(), guarded.GuardedStep(law)
        prepare &= law is CASCADE  # Forecasts and the published tuners are the cascade's alone.
        self._confidence = ConfidenceStep() if prepare else None
        self._published = {method: published_tuner(method, config) for method in UNGUARDED if prepare}
        self.events = self._pauses.events
        self.update = UPDATE.pack(epoch=-1, log_gains=law.starting(config))
        self.update[LOOP] = self._survey.identifier.loop
        self._time = self._decided = self._sent = self._moved = -math.inf
        self._sequence, self._epoch, self._rollbacks, self._method = -1.0, -1.0, math.inf, ""
        self._gaps = 0
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take new values of the live settings."""
        check_method(config)
        self.config, method = config, config["tuner.method"]
        self._baseline = method in UNGUARDED
        self._learner: Learner = self._guarded.learner
        if self._baseline:
            baseline = self._published[method] = self._published.get(method) or published_tuner(
                method, config
            )
            self._learner, baseline.rate = baseline, published_rate(config)
        inputs = self._inputs = self._learner.inputs
        weights = thesis.COST_WEIGHTS if self._baseline else guarded.COST_WEIGHTS
        inputs[INPUTS.root_weights] = [
            (weight * config[f"cost.{term}"]) ** 0.5 for term, weight in weights.items()
        ]
        inputs[INPUTS.most_thrust] = config["nominal.max_thrust"] / config["nominal.mass"]
        inputs[INPUTS.ideal] = config["nominal.rate_loop"] == "ideal"
        inputs[INPUTS.estimating] = config["estimator.method"] != "none"
        inputs[INPUTS.constants] = self._law.constants(config)
        self._record = inputs[INPUTS.record]
        if method != self._method:
            self._method = method
            self._restart(self.update[UPDATE.log_gains])
        self._bound()
        self._decided = -math.inf

    @property
    def activity(self) -> Activity:
        """What the tuner is doing."""
        return self._pauses.activity

    def step(self, record: Array) -> Array | None:
        """Take one record; return an update when there is a new one."""
        item, pauses = record.item, self._pauses
        time, sequence = item(RECORD.time), item(RECORD.sequence)
        if sequence == self._sequence or not math.isfinite(record.dot(record)):
            return None
        dt, self._time = time - self._time, time
        if not 0 < dt < _GAP + self._period:
            if _RADIO_GAP < dt < _LONG_GAP and sequence == self._sequence + 1:  # No state came.
                self._gaps += 1
                if self._gaps == self._law.tolerated_gaps:
                    self._guarded.widen_margins()
            dt = self._bridge_gap(dt)
        if item(RECORD.epoch) != self._epoch or sequence < self._sequence:
            self._follow_controller(record)
        self._sequence, self._record[...], self._inputs[INPUTS.dt] = sequence, record, dt
        if item(RECORD.jumped):
            pauses.hold(Activity.JUMPED, time)
            self._survey.interrupt()
        elif item(RECORD.oscillation) >= 1:
            pauses.hold(Activity.OSCILLATING, time)
        elif item(RECORD.saturated):
            pauses.hold(Activity.SATURATED, time)

        self._survey.observe(record, dt)
        if due := abs(time - self._decided) >= guarded.INTERVAL - self._period / 2:
            self._decide(record)
        if self._baseline:
            if pauses.activity in _LEARNING:
                self._learner.step(self._learner.state)
                due |= abs(time - self._sent) >= _PUBLISH - self._period / 2
        elif item(RECORD.mode):
            valid = time >= pauses.until
            if self._method == "guarded":
                self._guarded.observe(dt, valid and pauses.activity in _LEARNING)
            if _foreseeing(record) and self._survey.ready and not self.config["tuner.paused"]:
                self._confidence = self._confidence or ConfidenceStep()
                self._confidence.observe(self._inputs, valid * dt, step=due and valid)
        return self._publish() if due else None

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
            self._pauses.hold(Activity.OVERRULED, self._time)
        if record[RECORD.rollbacks] > self._rollbacks:
            self._guarded.distrust()
            self._survey.doubt()
        self._epoch, self._rollbacks = record[RECORD.epoch], record[RECORD.rollbacks]
        self._restart(record[RECORD.wanted_log_gains])
        self._bound()
        self._decided = -math.inf

    def _bridge_gap(self, dt: float) -> float:
        self._survey.interrupt()
        if not 0 < dt < _LONG_GAP:
            self._learner.reset()
            self._pauses.until = -math.inf  # The clock may have jumped.
        if math.isfinite(dt):
            self._pauses.hold(Activity.STALE, self._time)
        return self._period

    def _decide(self, record: Array) -> None:
        """The slow part: refit the loop, check the margins, and step the guarded gains."""
        self._decided = time = self._time
        if max(map(abs, record[_MOTION].tolist())) > _MOVING:
            self._moved = time
        mode, moving, guarding = record[RECORD.mode], abs(time - self._moved) < 0.5, self._method == "guarded"
        needs_loop = (moving or _foreseeing(record)) and (guarding or self._inputs[INPUTS.estimating])
        may_probe = bool(needs_loop and mode != Mode.GROUNDED)
        loops = self._survey.review(time, record[RECORD.thrust_scale], may_probe)
        self._inputs[INPUTS.loop], self._inputs[INPUTS.thrust_gain] = loops.loop, loops.thrust_gain
        self._margins = loops.margins(tuple(self._learner.parameters.tolist()))
        if guarding and self._guarded.diverging:
            self._guarded.learner.forget()
            self._pauses.hold(Activity.DIVERGING, time)
        activity = self._choose_activity(mode, moving)
        if guarding and activity == Activity.LEARNING:
            self._guarded.step(loops, self._margins, self.config["tuner.max_sensitivity"])
            activity = Activity.CONVERGED if self._guarded.converged else activity
        self._pauses.announce(activity, time)

    def _choose_activity(self, mode: float, moving: bool) -> Activity:
        cause = self._pauses.cause if self._time < self._pauses.until else None
        if self._method == "fixed":
            return Activity.FIXED
        if self.config["tuner.paused"]:
            return Activity.PAUSED
        if mode != Mode.LEARNING:
            return Activity.WAITING
        if self._baseline:  # As published: only a person stops it.
            return Activity.OVERRULED if cause == Activity.OVERRULED else Activity.LEARNING
        if cause is not None:
            return cause
        if not moving:
            return Activity.UNEXCITED
        return Activity.LEARNING if self._survey.current else Activity.IDENTIFYING

    def _publish(self) -> Array:
        self._sent, confidence = self._time, None if self._baseline else self._confidence
        self.update = UPDATE.pack(
            version=self.update[UPDATE.version] + 1,
            epoch=self._epoch,
            time=self._time,
            method=METHODS.index(self._method),
            log_gains=self._learner.parameters,
            measured=self._survey.ready or self._survey.identifier.seconds > 0,
            probe=self._survey.probe,
            confidence=confidence.learner.parameters if confidence else 0,
            peak_sensitivity=self._margins.peak_sensitivities,
            activity=self._pauses.activity,
            **self._survey.identifier.loop._asdict(),
        )
        return self.update


def _foreseeing(record: Array) -> bool:
    return any(record[RECORD.forecast_force].tolist())
