"""The tuner: takes the controller's step records, and schedules the probe, the method and the updates."""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Callable

import numpy as np

from ocp_ros.kernels.kernel import compiling_in_parallel
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.laws import check_method, law_for
from ocp_ros.quadrotor.laws.cascade import most_slope
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, LOOPS, RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.quadrotor.tuning.confidence import ConfidenceStep
from ocp_ros.quadrotor.tuning.continuity import Continuity, Gap
from ocp_ros.quadrotor.tuning.excitation import Excitation
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.quadrotor.tuning.method import INTERVAL, LEARNING, Conditions, FixedGains, Method
from ocp_ros.quadrotor.tuning.models import INPUTS
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.quadrotor.tuning.probe_scheduler import ProbeScheduler
from ocp_ros.quadrotor.tuning.projected_descent import ProjectedDescent
from ocp_ros.quadrotor.tuning.published import PublishedMethod
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED

# The fields that every step looks at.
_WATCHED = np.array(
    [
        RECORD.sequence,
        RECORD.time,
        RECORD.epoch,
        RECORD.jumped,
        RECORD.saturated,
        RECORD.oscillation,
        RECORD.tilt_limited,
        *range(RECORD.forecast_force.start, RECORD.forecast_force.stop),
    ]
)


class Tuner:
    """Runs the chosen `Method` beside the identification of the loop.

    With `prepare`, every kernel is built now, so that a change of settings in flight compiles nothing.
    """

    @compiling_in_parallel()
    def __init__(self, config: Config, prepare: bool = False) -> None:
        self._law = law_for(config)
        self._records = Continuity(1 / config["nominal.rate"])
        self._probing = ProbeScheduler(config, self._law)
        self._excitation = Excitation()
        self._pauses = Pauses()
        self._inputs = np.zeros(INPUTS.size)
        self._record = self._inputs[INPUTS.record]
        self._descent = ProjectedDescent(self._law)
        self._methods: dict[str, Method] = {"guarded": self._descent, "fixed": FixedGains()}
        self._method: Method = FixedGains()  # Until `configure` chooses one.
        self._confidence: ConfidenceStep | None = None
        # Forecasts and the published tuners are the cascade's alone.
        if prepare and not self._law.runs_on_board:
            self._confidence = ConfidenceStep()
            self._methods.update({name: PublishedMethod(name, config) for name in UNGUARDED})

        # The decision that is under way, and what its tasks hand on to one another.
        self._tasks: deque[Callable[[], None]] = deque()
        self._tasks_per_record = 1
        self._excited = False
        start = self._law.starting_log_gains(config)
        nominal = Loop.nominal(config)
        self._loops = Loops(nominal, 1.0, self._records.period, False, self._law, self._law.constants(config))
        self._loops.prepare()
        self._decided = Activity.WAITING
        self._peak_sensitivities = np.zeros(len(LOOPS))

        self._epoch = -1.0  # The controller's counts, as last seen.
        self._rollbacks = math.inf
        self._last_decision = -math.inf
        self._last_update = -math.inf
        self.update = UPDATE.pack(epoch=self._epoch, log_gains=start)
        self.update[LOOP] = nominal
        self._inputs[INPUTS.loop] = nominal
        self._inputs[INPUTS.thrust_gain] = 1.0
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take new values of the live settings."""
        check_method(config)
        self.config = config
        name = config["tuner.method"]
        self._method_index = METHODS.index(name)
        if name not in self._methods:
            self._methods[name] = PublishedMethod(name, config)
        if self._method is not self._methods[name]:
            self._method = self._methods[name]
            self._method.restart(self.update[UPDATE.log_gains])
        self._method.configure(config)
        self._decide_anew()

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
        watched = record[_WATCHED].tolist()
        sequence, time, epoch, jumped, saturated, oscillation, tilt_limited, *forecast = watched
        if sequence == records.sequence or not math.isfinite(record.dot(record)):
            return None
        gap = records.advance(time, sequence)
        if gap is not None:
            self._bridge_gap(gap)
        if epoch != self._epoch or records.restarted:
            self._follow_controller(record)
        if jumped or saturated or tilt_limited or oscillation >= 1:
            self._pause(record, time)
        self._record[...] = record
        self._inputs[INPUTS.dt] = records.dt
        self._probing.observe(record, records.dt)

        slack = records.period / 2  # So that jitter does not put a deadline off by a whole period.
        if not self._tasks and abs(time - self._last_decision) >= INTERVAL - slack:
            self._plan_decision()
        decided = bool(self._tasks) and self._work()
        method = self._method
        activity = self._pauses.activity
        undisturbed = self._pauses.cause(time) is None
        method.observe(self._inputs, activity, undisturbed)
        if any(forecast) and method.learns_confidence:
            self._learn_confidence(record, undisturbed, decided)
        update_is_due = abs(time - self._last_update) >= method.update_period - slack and activity in LEARNING
        return self._publish() if decided or update_is_due else None

    def _bridge_gap(self, gap: Gap) -> None:
        self._probing.interrupt()
        if gap is Gap.RADIO and self._records.radio_gaps == self._law.limits.tolerated_gaps:
            self._descent.widen_margins()
        if gap in (Gap.LONG, Gap.FIRST):
            self._method.drop_sensitivity()
            self._pauses.clear()
        if gap is not Gap.FIRST:
            cause = Activity.STARVED if self._records.starved else Activity.STALE
            self._pauses.hold(cause, self._records.time)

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
        self._decide_anew()

    def _decide_anew(self) -> None:
        self._method.verify(self._loops)
        self._tasks.clear()
        self._last_decision = -math.inf

    def _pause(self, record: Array, time: float) -> None:
        if record.item(RECORD.jumped):
            self._pauses.hold(Activity.JUMPED, time)
            self._probing.interrupt()
        elif record.item(RECORD.oscillation) >= 1:
            self._pauses.hold(Activity.OSCILLATING, time)
        elif record.item(RECORD.saturated):
            self._pauses.hold(Activity.SATURATED, time)
        else:
            self._pauses.hold(Activity.TILT_LIMITED, time)

    def _plan_decision(self) -> None:
        """List the slow work of one decision. It is spread over the next records, so that none is slow."""
        self._last_decision = self._records.time
        refits = [functools.partial(self._probing.refit, index) for index in range(self._probing.fits)]
        self._tasks.extend([*refits, self._review_loop, self._decide, self._verify, self._announce])
        self._tasks_per_record = math.ceil(len(self._tasks) * self._records.period / INTERVAL)

    def _work(self) -> bool:
        """Do the next of those tasks, and return whether the decision is complete."""
        for _ in range(min(self._tasks_per_record, len(self._tasks))):
            self._tasks.popleft()()
        return not self._tasks

    def _review_loop(self) -> None:
        """Take the newest fit of the loop, choose whether to probe, and work out the margins on it."""
        time = self._records.time
        record = self._record
        self._excited = self._excitation.review(time, record)
        loop_is_used = self._method.needs_loop or self._inputs.item(INPUTS.estimating)
        airborne = record.item(RECORD.mode) != Mode.GROUNDED
        strained = record.item(RECORD.strain) > 0  # A probe would then cost height, and show a false loop.
        worthwhile = loop_is_used and (self._excited or self._probing.ringing or _has_forecast(record))
        may_probe = bool(worthwhile and airborne and not strained)
        if strained:
            self._pauses.hold(Activity.SATURATED, time + INTERVAL)
        loops = self._probing.review(time, record, may_probe)
        if loops != self._loops:
            self._loops = loops
            self._inputs[INPUTS.loop] = loops.loop
            self._inputs[INPUTS.thrust_gain] = loops.thrust_gain
            loops.margins(self._method.log_gains)  # The answer is remembered, for the next task.

    def _decide(self) -> None:
        conditions = Conditions(
            time=self._records.time,
            forbidden=self._forbidden(self._record.item(RECORD.mode)),
            excited=self._excited,
            loop_is_known=self._probing.ready,
            loop_is_current=self._probing.current,
            loops=self._loops,
        )
        self._decided = self._method.decide(conditions, self._pauses)

    def _verify(self) -> None:
        self._method.verify(self._loops)

    def _announce(self) -> None:
        self._peak_sensitivities = self._loops.margins(self._method.log_gains).peak_sensitivities
        self._pauses.announce(self._decided, self._records.time)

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
        update = self.update.copy()
        update[UPDATE.version] += 1
        update[UPDATE.epoch] = self._epoch
        update[UPDATE.time] = self._records.time
        update[UPDATE.method] = self._method_index
        update[UPDATE.log_gains] = self._method.log_gains
        update[LOOP] = self._probing.loop
        update[UPDATE.measured] = self._probing.ready or self._probing.identifier.seconds > 0
        update[UPDATE.probe] = self._probing.probe
        update[UPDATE.confidence] = confidence.learner.parameters if confidence else 0
        update[UPDATE.peak_sensitivity] = self._peak_sensitivities
        update[UPDATE.activity] = self._pauses.activity.value
        self.update = update
        return self.update


def _has_forecast(record: Array) -> bool:
    return any(record[RECORD.forecast_force].tolist())
