"""`tuner.method=guarded`: Gauss-Newton through delay and lag, projected onto the stability margins."""

from __future__ import annotations

import functools
import math

import numpy as np

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.qp import prepare_qp
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.records import LOOPS, RECORD, Activity
from ocp_ros.quadrotor.tuning.convergence import Convergence
from ocp_ros.quadrotor.tuning.margins import BANDS, Loops, Margins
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

_SETTLED_PACE = 3  # Intervals for each step, once the gains have settled.
_SLOW_RATE_LOOP = 12.0  # 1/s: a rate loop slower than this, and not the radio, is what limits the gains.
_DIVERGED = 400.0  # Curvature over cost: a change of 5% in a gain would then double the error.

_MARGIN_RECOVERY = 0.5  # The share of a missing margin that one step asks back.
_DISTRUST = 0.7  # What each widening of the margins leaves of the allowed sensitivity above 1,
_LEAST_TRUST = 0.4  # down to this. Wider margins than that would only make the vehicle sluggish.
# Large corrections that make the controller soften the gains cost trust too, which comes back slowly.
_SOFTENING_COST = 0.3  # For each second at no speed.
_FORGIVENESS = 0.01  # 1/s
_INHERITANCE_ENDS = 0.4  # A loop keeps none of its starting gains' thin margin once log Kᵖ has risen so far.
_SPARE_MARGIN = (
    0.012  # Each step aims at this much more margin than it must keep, since its slopes are linear.
)
_SHRINK = 0.4  # A step that still leaves too little is taken back, and later ones are this much shorter,
_GROW = 1.25  # until enough of them have held.
_LEAST_RADIUS = 0.05  # Of the largest step.
_THIN = 0.03  # A shortfall of margin that is mended even while nothing is learned.
_LOST = 6.0  # Beyond this peak sensitivity, a margin's slope may point deeper into instability.

_GAINS = Layout(**dict.fromkeys(GAIN_NAMES, 1))
_TILT = LOOPS.index("tilt")
_YAW = LOOPS.index("yaw")
_XY = LOOPS.index("xy")
_MODE = INPUTS.record.start + RECORD.mode
_CASCADE_SPEED = INPUTS.record.start + RECORD.cascade_speed
# Making a cascade λ times faster multiplies its position, velocity and attitude gains by about λ², λ and λ.
# That way is made cheap: one gain at a time, the cost has ridges that take many laps to get around.
_FASTER = np.array(
    [
        _GAINS.pack(
            position_xy=2, velocity_xy=1, attitude_xy=1, rate_xy=0.8, rate_feedback=0.3, spin_feedback=0.5
        ),
        _GAINS.pack(position_z=2, velocity_z=1, thrust_feedback=0.7),
    ]
)
_METRIC = np.linalg.inv(np.eye(len(GAIN_NAMES)) + 4.0 * _FASTER.T @ _FASTER)
# By whether steady forces act. Beside an estimator none do, and the integral gains would only wander.
_PRIORS = {
    True: _PRIOR * _METRIC,
    False: _PRIOR * _METRIC + np.diag(_GAINS.pack(integral_xy=0.3, integral_z=0.3)),
}
# For each of `LOOPS`, innermost first, the way out of instability.
_SLOWER = np.array(
    [
        _GAINS.pack(attitude_xy=0.5, rate_feedback=0.3, spin_feedback=0.3),
        _GAINS.pack(attitude_z=0.5),
        _GAINS.pack(integral_xy=1, position_xy=1, velocity_xy=0.4),
        _GAINS.pack(integral_z=1, position_z=1, velocity_z=0.4, thrust_feedback=0.3),
    ]
)


@functools.cache
def _template(law: Law) -> GaussNewton:
    return GaussNewton(lagged_problem(law))


class ProjectedDescent:
    """A `Method` that holds the sensitivity and a running quadratic model of the cost."""

    cost_weights = LAGGED_COST_WEIGHTS
    needs_loop = True
    learns_confidence = True
    update_period = math.inf

    def __init__(self, law: Law, config: Config) -> None:
        self._learner = _template(law).copy()
        self._config = config
        self._law = law
        steps = law.limits.largest_step
        self._largest_step = gains.spread(steps, steps, inner=_LARGEST_INNER_STEP)
        self._anchor = np.zeros(len(GAIN_NAMES))  # The gains that the prior pulls towards.
        self._convergence = Convergence()
        self._decisions = 0
        self._suspicion = 0.0  # The trust that softening has cost.
        self._shortfall_before = 0.0
        self._radius = 1.0  # The share of the largest step over which the margins have proved to be linear.
        self._unverified: Array | None = None  # The last step, until its margins have been checked.
        prepare_qp(len(GAIN_NAMES), rows=len(LOOPS) * BANDS)
        self._gust_weight = _GUSTS
        self._trust = 1.0

    @property
    def log_gains(self) -> Array:
        return self._learner.parameters

    def configure(self, config: Config) -> None:
        self._config = config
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
        self._trust = max(_DISTRUST * self._trust, _LEAST_TRUST)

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
        speed = self._learner.inputs.item(_CASCADE_SPEED) or 1.0  # An onboard law records none.
        suspicion = self._suspicion + INTERVAL * (_SOFTENING_COST * (1 - speed) - _FORGIVENESS)
        self._suspicion = min(max(suspicion, 0.0), 1 - _LEAST_TRUST)
        if self._diverging:
            self._learner.forget()
            pauses.hold(Activity.DIVERGING, conditions.time)
        if conditions.forbidden is not None:
            return conditions.forbidden
        loops = conditions.loops
        hindrance = _hindrance(conditions, pauses)
        if hindrance is None:
            if not (self._convergence.settled and self._decisions % _SETTLED_PACE):
                self._step(loops, learning=True)
            return self._progress(loops)
        # Nothing is learned now, but gains that this method raised must stay safe for the newest loop.
        own_gains = self._convergence.steps > 0
        if own_gains and conditions.loop_is_known and self._shortfall(loops, self.log_gains) > _THIN:
            self._step(loops, learning=False)
        return hindrance

    def verify(self, loops: Loops) -> None:
        """Take the last step back if it cost more margin than its slopes foretold."""
        step = self._unverified
        if step is None:
            return
        self._unverified = None
        if self._shortfall(loops, self.log_gains) > self._shortfall_before:
            self._learner.move(-step)
            self._radius = max(_SHRINK * self._radius, _LEAST_RADIUS)
        else:
            self._radius = min(_GROW * self._radius, 1.0)

    def _progress(self, loops: Loops) -> Activity:
        if not self._convergence.settled:
            return Activity.LEARNING
        loop = loops.loop
        rate_bandwidth = loop.rate_gain / (1 + loop.rate_gain * max(loop.rate_damping, 0))
        beyond_the_tuner = not (loops.ideal or loops.law.runs_on_board)
        slow = beyond_the_tuner and rate_bandwidth < _SLOW_RATE_LOOP
        return Activity.SLOW_RATE_LOOP if slow else Activity.CONVERGED

    def _step(self, loops: Loops, learning: bool) -> None:
        margins = loops.margins(self.log_gains)
        if not self._escape_instability(margins):
            self._shortfall_before = self._shortfall(loops, self.log_gains)
            self._unverified = self._descend(loops, margins, learning)
        self._convergence.add(self.log_gains)

    def _shortfall(self, loops: Loops, log_gains: Array) -> float:
        """Return by how much each loop's margin is thinner than it should be, summed over the loops."""
        margins = loops.margins(log_gains)
        missing = self._least_margins(loops) - margins.distances * margins.stable[:, None]
        if not (loops.ideal or loops.law.runs_on_board):
            missing[_YAW] = 0.0  # The firmware's own PID holds the heading, so no gain can mend that loop.
        return sum(max(*bands, 0.0) for bands in missing.tolist())

    def _escape_instability(self, margins: Margins) -> bool:
        """Slow the innermost loop that has no margin to speak of, and return whether there was one."""
        if max(margins.peak_sensitivities.tolist()) <= _LOST:
            return False
        learner = self._learner
        can_slow = _SLOWER @ (learner.parameters > learner.lower) > 0
        lost = can_slow & (margins.peak_sensitivities > _LOST)
        # A position loop without margin takes that of a stable tilt loop too, and is the one to slow.
        lost[_TILT] &= not (lost[_XY] and margins.stable[_TILT])
        if not lost.any():
            return False
        slower = learner.parameters - self._largest_step * _SLOWER[lost.argmax()]
        learner.parameters[:] = np.clip(slower, learner.lower, learner.upper)
        return True

    def _descend(self, loops: Loops, margins: Margins, learning: bool) -> Array:
        """Move the gains, keeping each loop's least margin to first order, or bringing it nearer."""
        learner = self._learner
        cost_scale = 2 * learner.cost.item() + _FLOOR
        if learning:
            prior = _PRIORS[loops.steady_forces].dot(learner.parameters - self._anchor)
            pull = cost_scale * (prior + self._gust_weight * margins.gust_slopes)
            self._gust_weight += INTERVAL / _GUSTS_FADE * (_GUSTS_LEFT - self._gust_weight)
        else:
            pull = -learner.gradient  # So the step is the shortest that mends the margins.
        wanted = self._least_margins(loops) + _SPARE_MARGIN
        return learner.descend(
            fraction=_FRACTION,
            limit=self._radius * self._largest_step,
            damping=_DAMPING * cost_scale * _METRIC,
            pull=pull,
            slopes=margins.slopes.reshape(margins.distances.size, -1),
            needs=_MARGIN_RECOVERY * (wanted - margins.distances).ravel(),
        )

    def _least_margins(self, loops: Loops) -> Array | float:
        """Return the margin to keep in each band of each loop.

        A law may inherit a smaller one from its starting gains: to stay as stiff, and not to get stiffer.
        """
        max_sensitivity = self._config["tuner.max_sensitivity"]
        trust = max(self._trust - self._suspicion, _LEAST_TRUST)
        least = 1 / (1 + trust * (max_sensitivity - 1))
        inherited = loops.law.limits.inherited_sensitivity
        if not any(inherited):
            return least
        start = loops.margins(self._anchor)
        starting_margins = start.distances * start.stable[:, None]
        thinnest = 1 / np.maximum(max_sensitivity * np.array(inherited), 1)[:, None]
        excused = np.maximum(least - np.maximum(starting_margins, thinnest), 0)
        stiffened = (self.log_gains - self._anchor)[_GAINS.position_xy] / _INHERITANCE_ENDS
        return least - excused * np.clip(1 - stiffened, 0, 1)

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
