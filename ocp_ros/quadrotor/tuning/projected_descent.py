"""`tuner.method=guarded`: Gauss-Newton through delay and lag, projected onto the stability margins."""

from __future__ import annotations

import functools
import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.qp import prepare_qp
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.records import RECORD, Activity
from ocp_ros.quadrotor.tuning.convergence import Convergence
from ocp_ros.quadrotor.tuning.margin_keeper import MarginKeeper, way_out_of_instability
from ocp_ros.quadrotor.tuning.margins import Loops, Margins
from ocp_ros.quadrotor.tuning.method import INTERVAL, LAGGED_COST_WEIGHTS, LEARNING, Conditions, hold_gains
from ocp_ros.quadrotor.tuning.models import INPUTS, lagged_problem
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import GAIN_NAMES, INNER_GAIN_NAMES

_MEMORY = 1.5  # s that the cost is averaged over.
_LARGEST_INNER_STEP = 0.07  # Of an inner gain's logarithm, whose useful range is half a cascade gain's.
_FRACTION = 0.25  # Of the Gauss-Newton step, each interval.

# These are in proportion to the cost, so that they mean the same at a millimetre as at a metre.
_DAMPING = 0.4  # A gain that barely changes the cost moves slowly,
_PRIOR = 0.004  # and stays near where it started.
_GUSTS = 3.0  # Until the flight has shown its own disturbances, gains should resist broadband ones.
_GUSTS_FADE = 4.0  # s: a lap.
_GUSTS_LEFT = 0.5  # And a little after that, lest they fit this one trajectory only.
_FLOOR = 0.5e-3**2  # m²: a cost below this is not worth tuning for.

_SMALL_STEP = 0.04  # Of a log gain. While none changes more in an interval,
_SLOW_PACE = 3  # a step is taken only once in so many intervals,
_SLOW_FRACTION = 0.6  # and is this much of the Gauss-Newton step, which makes about the same speed.
_SETTLED_PACE = 5  # Intervals for each step, once the gains have settled.
_SLOW_RATE_LOOP = 12.0  # 1/s: a rate loop slower than this, and not the radio, is what limits the gains.
_DIVERGED = 400.0  # Curvature over cost: a change of 5% in a gain would then double the error.

_CONSTRAINTS = 14  # The bands with the least margin that a step is held to. `verify` looks at them all.
_MARGIN_RECOVERY = 0.5  # The share of a missing margin that one step asks back.
_SPARE_MARGIN = 0.012  # Each step aims at this much more than it must keep, since margins are not linear.
_SHRINK = 0.4  # A step that still leaves too little is taken back, and later ones are this much shorter,
_GROW = 1.25  # until enough of them have held.
_LEAST_RADIUS = 0.05  # Of the largest step.
_THIN = 0.03  # A shortfall of margin that is mended even while nothing is learned.

_MODE = INPUTS.record.start + RECORD.mode
_CASCADE_SPEED = INPUTS.record.start + RECORD.cascade_speed
# Making a cascade λ times faster multiplies its position, velocity and attitude gains by about λ², λ and λ.
# That way is made cheap: one gain at a time, the cost has ridges that take many laps to get around.
_FASTER = np.array(
    [
        gains.BY_NAME.pack(
            position_xy=2, velocity_xy=1, attitude_xy=1, rate_xy=0.8, rate_feedback=0.3, spin_feedback=0.5
        ),
        gains.BY_NAME.pack(position_z=2, velocity_z=1, thrust_feedback=0.7),
    ]
)
_METRIC = np.linalg.inv(np.eye(len(GAIN_NAMES)) + 4.0 * _FASTER.T @ _FASTER)
# By whether steady forces act. Beside an estimator none do, and the integral gains would only wander.
_PRIORS = {
    True: _PRIOR * _METRIC,
    False: _PRIOR * _METRIC + np.diag(gains.BY_NAME.pack(integral_xy=0.3, integral_z=0.3)),
}


@functools.cache
def _template(law: Law) -> GaussNewton:
    return GaussNewton(lagged_problem(law))


class ProjectedDescent:
    """A `Method` that holds the sensitivity and a running quadratic model of the cost."""

    cost_weights = LAGGED_COST_WEIGHTS
    needs_loop = True
    learns_confidence = True
    update_period = math.inf

    def __init__(self, law: Law) -> None:
        self._learner = _template(law).copy()
        self._law = law
        steps = law.limits.largest_step
        self._largest_step = gains.spread(steps, steps, inner=_LARGEST_INNER_STEP)
        self._anchor = np.zeros(len(GAIN_NAMES))  # The gains that the prior pulls towards.
        self._keeper = MarginKeeper(self._anchor)
        self._convergence = Convergence()
        self._decisions = 0
        self._moving_fast = True
        self._fraction = _FRACTION  # Of the last step.
        self._radius = 1.0  # The share of the largest step over which the margins have proved to be linear.
        # The last step and the margins before it, until those after it have been checked.
        self._unverified: tuple[Array, Margins] | None = None
        prepare_qp(len(GAIN_NAMES), rows=_CONSTRAINTS)
        self._gust_weight = _GUSTS

    @property
    def log_gains(self) -> Array:
        return self._learner.parameters

    def configure(self, config: Config) -> None:
        self._keeper.max_sensitivity = config["tuner.max_sensitivity"]
        # The inner gains act on the host's commands to a vehicle with a delay and a lag.
        over_radio = not self._law.runs_on_board and config["nominal.rate_loop"] == "firmware"
        hold_gains(self._learner, config, INNER_GAIN_NAMES if over_radio else ())
        learner = self._learner
        highest = np.maximum(self._law.limits.highest_log_gains(), learner.parameters)
        np.minimum(learner.upper, highest, out=learner.upper)

    def restart(self, log_gains: Array) -> None:
        self._learner.forget()
        self._learner.reset(log_gains)
        self._anchor[:] = log_gains
        self._convergence.clear()
        self._unverified = None

    def drop_sensitivity(self) -> None:
        self._learner.reset()

    def note_rollback(self) -> None:
        """If the gains that oscillated were this method's own, keep wider margins from now on."""
        if self._convergence.steps:
            self.widen_margins()

    def widen_margins(self) -> None:
        """Keep wider margins from now on."""
        self._keeper.widen()

    def observe(self, inputs: Array, activity: Activity, undisturbed: bool) -> None:
        """Advance the sensitivity whenever the vehicle flies, and count the cost only while learning."""
        if not inputs.item(_MODE):
            return
        learner = self._learner
        counts = undisturbed and activity in LEARNING
        share = counts * inputs.item(INPUTS.dt) / _MEMORY
        learner.inputs[...] = inputs
        learner.blend[0] = 1 - share
        learner.blend[1] = share
        learner.run()

    def decide(self, conditions: Conditions, pauses: Pauses) -> Activity:
        self._decisions += 1
        self._keeper.note_speed(self._learner.inputs.item(_CASCADE_SPEED) or 1.0)  # An onboard law has none.
        if self._diverging:
            self._learner.forget()
            pauses.hold(Activity.DIVERGING, conditions.time)
        if conditions.forbidden is not None:
            return conditions.forbidden
        loops = conditions.loops
        hindrance = _hindrance(conditions, pauses)
        if hindrance is None:
            self._learn(loops)
            return self._progress(loops)
        # Nothing is learned now, but gains that this method raised must stay safe for the newest loop.
        own_gains = self._convergence.steps > 0
        can_judge = own_gains and conditions.loop_is_known
        if can_judge and self._keeper.shortfall(loops, self.log_gains) > _THIN:
            self._step(loops, fraction=0.0)
        return hindrance

    def verify(self, loops: Loops) -> None:
        """Take the last step back if it cost more margin than its slopes foretold."""
        if self._unverified is None:
            return
        step, margins_before = self._unverified
        self._unverified = None
        shortfall = self._keeper.shortfall(loops, self.log_gains)
        if shortfall and shortfall > self._keeper.shortfall(loops, self.log_gains - step, margins_before):
            self._learner.move(-step)
            self._radius = max(_SHRINK * self._radius, _LEAST_RADIUS)
            self._moving_fast = True
        else:
            self._radius = min(_GROW * self._radius, 1.0)
            self._moving_fast = max(map(abs, step.tolist())) > _SMALL_STEP * self._fraction / _FRACTION

    def _learn(self, loops: Loops) -> None:
        """Take a step, if one is due. Small steps are taken less often, to spare the processor."""
        if self._convergence.settled:
            pace = _SETTLED_PACE
            fraction = _FRACTION
        elif self._moving_fast:
            pace = 1
            fraction = _FRACTION
        else:
            pace = _SLOW_PACE
            fraction = _SLOW_FRACTION
        self._convergence.add(self.log_gains)
        self._gust_weight += INTERVAL / _GUSTS_FADE * (_GUSTS_LEFT - self._gust_weight)
        if self._decisions % pace == 0:
            self._step(loops, fraction)

    def _progress(self, loops: Loops) -> Activity:
        if not self._convergence.settled:
            return Activity.LEARNING
        loop = loops.loop
        rate_bandwidth = loop.rate_gain / (1 + loop.rate_gain * max(loop.rate_damping, 0))
        beyond_the_tuner = not (loops.ideal or loops.law.runs_on_board)
        slow = beyond_the_tuner and rate_bandwidth < _SLOW_RATE_LOOP
        return Activity.SLOW_RATE_LOOP if slow else Activity.CONVERGED

    def _step(self, loops: Loops, fraction: float) -> None:
        learner = self._learner
        margins = loops.margins(learner.parameters)
        way_out = way_out_of_instability(margins, can_fall=learner.parameters > learner.lower)
        if way_out is not None:
            learner.move(self._largest_step * way_out)
        else:
            self._fraction = fraction or _FRACTION
            self._unverified = (self._descend(loops, margins, fraction), margins)

    def _descend(self, loops: Loops, margins: Margins, fraction: float) -> Array:
        """Move the gains, keeping each loop's least margin to first order, or bringing it nearer."""
        learner = self._learner
        cost_scale = 2 * learner.cost.item() + _FLOOR
        if fraction:
            prior = _PRIORS[loops.steady_forces].dot(learner.parameters - self._anchor)
            pull = cost_scale * (prior + self._gust_weight * margins.gust_slopes)
        else:
            pull = -learner.gradient  # So the step is the shortest that mends the margins.
        wanted = self._keeper.least(loops, self.log_gains) + _SPARE_MARGIN
        needs = _MARGIN_RECOVERY * (wanted - margins.distances).ravel()
        tightest = needs.argsort()[-_CONSTRAINTS:]
        return learner.descend(
            fraction=fraction or 1.0,
            limit=self._radius * self._largest_step,
            damping=_DAMPING * cost_scale * _METRIC,
            pull=pull,
            slopes=margins.slopes.reshape(needs.size, -1)[tightest],
            needs=needs[tightest],
        )

    @property
    def _diverging(self) -> bool:
        """Whether the sensitivity has grown far beyond the error that it explains, as in an unstable loop."""
        learner = self._learner
        largest_curvature = max(learner.curvature.diagonal().tolist())
        bounded = largest_curvature < _DIVERGED * (learner.cost.item() + _FLOOR)
        return not (bounded and math.isfinite(sum(learner.gradient.tolist())))


def _hindrance(conditions: Conditions, pauses: Pauses) -> Activity | None:
    """Return why the cost says nothing about the gains now, if so."""
    pause = pauses.cause(conditions.time)
    if pause is not None:
        return pause
    if not conditions.excited:
        return Activity.UNEXCITED
    return None if conditions.loop_is_current else Activity.IDENTIFYING
