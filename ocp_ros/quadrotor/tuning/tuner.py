"""The tuner: takes the controller's step records, and schedules the probe, the method and the updates."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.laws import check_method, law_for
from ocp_ros.quadrotor.laws.cascade import most_slope
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.quadrotor.tuning.confidence import ConfidenceStep
from ocp_ros.quadrotor.tuning.continuity import Continuity, Gap
from ocp_ros.quadrotor.tuning.excitation import Excitation
from ocp_ros.quadrotor.tuning.method import INTERVAL, LEARNING, Conditions, FixedGains, Method
from ocp_ros.quadrotor.tuning.models import INPUTS
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.quadrotor.tuning.probe_scheduler import ProbeScheduler
from ocp_ros.quadrotor.tuning.projected_descent import ProjectedDescent
from ocp_ros.quadrotor.tuning.published import PublishedMethod
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED


class Tuner:
    """Runs the chosen `Method` beside the identification of the loop.

    With `prepare`, every kernel is built now, so that a change of settings in flight compiles nothing.
    """

    def __init__(self, config: Config, prepare: bool = False) -> None:
        self._law = law_for(config)
        self._records = Continuity(1 / config["nominal.rate"])
        self._probing = ProbeScheduler(config, self._law)
        self._excitation = Excitation()
        self._pauses = Pauses()
        self._inputs = np.zeros(INPUTS.size)
        self._descent = ProjectedDescent(self._law, config)
        self._methods: dict[str, Method] = {"guarded": self._descent, "fixed": FixedGains()}
        self._method: Method = FixedGains()  # Until `configure` chooses one.
        self._confidence: ConfidenceStep | None = None
        # Forecasts and the published tuners are the cascade's alone.
        if prepare and not self._law.runs_on_board:
            self._confidence = ConfidenceStep()
            self._methods.update({name: PublishedMethod(name, config) for name in UNGUARDED})

        self._epoch = -1.0  # The controller's counts, as last seen.
        self._rollbacks = math.inf
        self._last_decision = -math.inf
        self._last_update = -math.inf
        self.update = UPDATE.pack(epoch=self._epoch, log_gains=self._law.starting_log_gains(config))
        self.update[LOOP] = self._probing.identifier.loop
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take new values of the live settings."""
        check_method(config)
        self.config = config
        name = config["tuner.method"]
        if name not in self._methods:
            self._methods[name] = PublishedMethod(name, config)
        if self._method is not self._methods[name]:
            self._method = self._methods[name]
            self._method.restart(self.update[UPDATE.log_gains])
        self._method.configure(config)
        self._last_decision = -math.inf

        weights = [weight * config[f"cost.{term}"] for term, weight in self._method.cost_weights.items()]
        self._inputs[INPUTS.root_weights] = np.sqrt(weights)
        self._inputs[INPUTS.most_thrust] = config["nominal.max_thrust"] / config["nominal.mass"]
        self._inputs[INPUTS.most_slope] = most_slope(config)
        self._inputs[INPUTS.ideal] = config["nominal.rate_loop"] == "ideal"
        self._inputs[INPUTS.estimating] = config["estimator.method"] != "none"
        self._inputs[INPUTS.constants] = self._law.constants(config)

    @property
    def activity(self) -> Activity:
        """What the tuner is doing."""
        return self._pauses.activity

    @property
    def events(self) -> deque[Event]:
        """What it has had to say, oldest first."""
        return self._pauses.events

    def step(self, record: Array) -> Array | None:
        """Take one record; return an update when there is a new one."""
        records = self._records
        time = record.item(RECORD.time)
        sequence = record.item(RECORD.sequence)
        if sequence == records.sequence or not math.isfinite(record.dot(record)):
            return None
        gap = records.advance(time, sequence)
        if gap is not None:
            self._bridge_gap(gap)
        if record.item(RECORD.epoch) != self._epoch or records.restarted:
            self._follow_controller(record)
        self._pause_if_disturbed(record, time)
        self._inputs[INPUTS.record] = record
        self._inputs[INPUTS.dt] = records.dt
        self._probing.observe(record, records.dt)

        slack = records.period / 2  # So that jitter does not put a deadline off by a whole period.
        deciding = abs(time - self._last_decision) >= INTERVAL - slack
        if deciding:
            self._decide(record)
        method = self._method
        activity = self._pauses.activity
        undisturbed = self._pauses.cause(time) is None
        method.observe(self._inputs, activity, undisturbed)
        if method.learns_confidence and _has_forecast(record):
            self._learn_confidence(record, undisturbed, deciding)
        update_is_due = abs(time - self._last_update) >= method.update_period - slack and activity in LEARNING
        return self._publish() if deciding or update_is_due else None

    def _bridge_gap(self, gap: Gap) -> None:
        self._probing.interrupt()
        if gap is Gap.RADIO and self._records.radio_gaps == self._law.limits.tolerated_gaps:
            self._descent.widen_margins()
        if gap in (Gap.LONG, Gap.FIRST):
            self._method.drop_sensitivity()
            self._pauses.clear()
        if gap is not Gap.FIRST:
            self._pauses.hold(Activity.STALE, self._records.time)

    def _follow_controller(self, record: Array) -> None:
        """Start from the controller's gains: at first, after a restart of either, and when overruled."""
        if self._epoch >= 0:
            self._pauses.hold(Activity.OVERRULED, self._records.time)
        if record[RECORD.rollbacks] > self._rollbacks:
            self._method.note_rollback()
            self._probing.doubt()
        self._epoch = record[RECORD.epoch]
        self._rollbacks = record[RECORD.rollbacks]
        self._method.restart(record[RECORD.wanted_log_gains])
        self._method.configure(self.config)
        self._last_decision = -math.inf

    def _pause_if_disturbed(self, record: Array, time: float) -> None:
        if record.item(RECORD.jumped):
            self._pauses.hold(Activity.JUMPED, time)
            self._probing.interrupt()
        elif record.item(RECORD.oscillation) >= 1:
            self._pauses.hold(Activity.OSCILLATING, time)
        elif record.item(RECORD.saturated):
            self._pauses.hold(Activity.SATURATED, time)

    def _decide(self, record: Array) -> None:
        """The slow part: refit the loop, work out the margins, and let the method move the gains."""
        time = self._records.time
        self._last_decision = time
        excited = self._excitation.review(time, record)
        mode = record[RECORD.mode]

        loop_is_used = self._method.needs_loop or self._inputs[INPUTS.estimating]
        may_probe = bool(loop_is_used and (excited or _has_forecast(record)) and mode != Mode.GROUNDED)
        loops = self._probing.review(time, record, may_probe)
        self._inputs[INPUTS.loop] = loops.loop
        self._inputs[INPUTS.thrust_gain] = loops.thrust_gain
        self._margins = loops.margins(self._method.log_gains)

        conditions = Conditions(
            time=time,
            forbidden=self._forbidden(mode),
            excited=excited,
            loop_is_current=self._probing.current,
            loops=loops,
            margins=self._margins,
        )
        self._pauses.announce(self._method.decide(conditions, self._pauses), time)

    def _forbidden(self, mode: float) -> Activity | None:
        if self.config["tuner.paused"]:
            return Activity.PAUSED
        return None if mode == Mode.LEARNING else Activity.WAITING

    def _learn_confidence(self, record: Array, undisturbed: bool, deciding: bool) -> None:
        if (
            record.item(RECORD.mode) == Mode.GROUNDED
            or not self._probing.ready
            or self.config["tuner.paused"]
        ):
            return
        self._confidence = self._confidence or ConfidenceStep()
        self._confidence.observe(self._inputs, undisturbed * self._records.dt, step=deciding and undisturbed)

    def _publish(self) -> Array:
        self._last_update = self._records.time
        confidence = self._confidence if self._method.learns_confidence else None
        self.update = UPDATE.pack(
            version=self.update[UPDATE.version] + 1,
            epoch=self._epoch,
            time=self._records.time,
            method=METHODS.index(self.config["tuner.method"]),
            log_gains=self._method.log_gains,
            measured=self._probing.ready or self._probing.identifier.seconds > 0,
            probe=self._probing.probe,
            confidence=confidence.learner.parameters if confidence else 0,
            peak_sensitivity=self._margins.peak_sensitivities,
            activity=self._pauses.activity,
            **self._probing.loop._asdict(),
        )
        return self.update


def _has_forecast(record: Array) -> bool:
    return any(record[RECORD.forecast_force].tolist())
