"""The parameters that would have been best so far, found by Gauss-Newton steps on replays of the history."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.qp import positive, solve_qp
from ocp_ros.learning.safe.counterfactual import Counterfactual, has_curvature
from ocp_ros.learning.safe.evidence import Estimate
from ocp_ros.learning.safe.margin import Margin
from ocp_ros.learning.safe.prior import Prior
from ocp_ros.learning.safe.replay import CHUNK, ERROR_POWER, History, Replay
from ocp_ros.learning.safe.weighing import LEAST_STRETCH, Batches, weigh

# The trust region, in parts of a parameter's scale.
_GROWTH = 1.5  # Away from zero. From soft gains, a Gauss-Newton step about doubles them.
_SHRINKAGE = 0.6  # Towards zero.
_LEAST_SCALE = 0.2  # Of a parameter's starting size, so that it can pass through zero.
_NEAR = 0.2  # Within this, the quadratic model is taken at its word, with no replay.
_WORTH_A_TRIAL = 0.003  # Of the cost: the least that a step must promise.
_MOST_TRIALS = 3  # After one review. The parameters then move, before the search goes on.
_ASTRAY = 0.03  # Of the cost. An estimate that is this much worse than the start is given up.
_LEAST_TRUST = 0.1  # Of the whole region.
_TRUST_RECOVERY = 1.5  # At each review, since a step that failed on fewer data may work now.

_KNEE = 0.5  # Of a parameter's starting size. Below it, the prior's distance is linear.
_DAMPING = 1e-4  # Of the mean curvature: parameters that barely matter barely move.
_EXCURSION_SLACK = 0.03  # Of the excursion's logarithm: how far a step planned on slopes may overshoot.
_LONGEST_PENDING = 3.0  # Times the history's length: how far ahead an error's cost is counted.
_LEAST_KEPT = 1 / 3  # Of the history, where a trial cannot afford to replay it all.

# Replays are rationed, in multiplications, so that a step's mean and longest times stay short.
_WORK_PER_STEP = 4000  # About 1 µs.
_WORK_AT_FIRST = 4e7  # About 10 ms, spread over the first moves.
_WORK_AT_ONCE = 1e6  # About 0.25 ms.
_LEAST_REPLAYS = 0.5  # Of each step, however large the robot.
_OVERHEAD = 400  # Of a replayed step, whatever its size.


class Search:
    """Keeps a replay of the history at reference parameters, and tries better ones on the same steps.

    `update` takes new steps. While `busy`, call `work` once a step. Either may give a new `estimate`.
    """

    def __init__(
        self, counterfactual: Counterfactual, history: History, margin: Margin, bounds: tuple[Array, Array]
    ) -> None:
        self._history = history
        self._margin = margin
        self._lower, self._upper = bounds
        self._reference = Replay(counterfactual)
        self._trial = self._reference.copy()
        self._fields = self._reference.fields
        problem = counterfactual.problem
        self._sum_of_squares = problem.residuals is not None
        self._curved = has_curvature(problem)
        self._step_work = _OVERHEAD + counterfactual.step.n_instructions() * (
            1 + problem.parameters.numel() / 2
        )
        self.least_steps = 0  # That any estimate rests on.
        self.excursion_limit = math.inf  # As a multiple of the start's.
        self.least_cost = 0.0  # Of any one step. A scalar cost may have a constant in it.

    def restart(self, start: Array, coefficients: Array) -> None:
        """Forget the history, and search from new starting parameters."""
        self._start = start.copy()
        self._coefficients = coefficients
        self._reference.restart(self._history.count // CHUNK * CHUNK, start, start, coefficients)
        self._edges_to_replay: list[int] = []
        self._allowance = _WORK_AT_FIRST / self._step_work  # Steps that may be replayed.
        self._trust = 1.0
        self._forced: Array | None = None
        self._constraints: tuple[Array, Array] | None = None
        self.scale = np.where(start != 0, np.abs(start), 1.0)
        self.estimate: Estimate | None = None
        self.time_constant = 1.0
        self.start_time_constant = 1.0
        self._start_is_stale = True
        self._reference_is_stale = True
        self._best = start.copy()
        self._trials_left = 0
        self._batch_is_new = True

    @property
    def busy(self) -> bool:
        return bool(self._edges_to_replay)

    def reconsider(self, coefficients: Array | None = None, parameters: Array | None = None) -> None:
        """Take a change of the margin or the bounds, and perhaps a new actuator or point to go on from."""
        self._constraints = None
        self._reference_is_stale = True
        self._start_is_stale = True
        if coefficients is not None:
            self._coefficients = coefficients
        reference = self._reference.parameters
        if parameters is None and not self._margin.allows(reference):
            parameters = self._margin.furthest(self._start, reference)
        if parameters is not None or coefficients is not None:
            self._forced = (self._best if parameters is None else parameters).copy()
            self._edges_to_replay = []
            self.estimate = None

    def update(self) -> None:
        """Replay the steps that have come since the last call, and estimate anew."""
        reference = self._reference
        end = self._history.count // CHUNK * CHUNK
        self._allowance += (end - reference.edges[-1]) * max(_WORK_PER_STEP / self._step_work, _LEAST_REPLAYS)
        self._trust = min(_TRUST_RECOVERY * self._trust, 1.0)
        self._trials_left = _MOST_TRIALS
        reference.extend(self._history, end)
        reference.forget_before(end - self._history.capacity * 7 // 8)
        if len(reference.edges) < 2:
            return
        if self._forced is None and not np.isfinite(reference.batches[:, self._fields.cost].sum()):
            self._forced = self._start
        astray = self.estimate is not None and self.estimate.saving < -_ASTRAY * self.estimate.cost
        if self._forced is None and astray:
            self._forced = self._start  # A local minimum, which newer steps have made worse than the start.
        if self._forced is not None:
            self._begin_trial(self._forced)
        else:
            self._plan()

    def work(self) -> None:
        """Replay the next part of the trial, and judge it once it is whole."""
        trial = self._trial
        steps = max(int(_WORK_AT_ONCE / self._step_work) // CHUNK, 1) * CHUNK
        while self._edges_to_replay and steps > 0:
            first = trial.edges[-1]
            end = min(self._edges_to_replay[-1], first + steps)
            trial.advance(self._history, end, new_batch=self._batch_is_new)
            steps -= end - first
            self._batch_is_new = end == self._edges_to_replay[-1]
            if self._batch_is_new:
                self._edges_to_replay.pop()
        if not self._edges_to_replay:
            self._judge_trial()

    def _begin_trial(self, parameters: Array) -> None:
        reference = self._reference
        steps = reference.edges[-1] - reference.edges[0]
        if steps > self._allowance:
            # A shorter history will do, if it is long enough to judge by.
            least = max(LEAST_STRETCH * self.time_constant, self.least_steps, _LEAST_KEPT * steps)
            if self._allowance < least and self._forced is None:
                return
            reference.forget_before(reference.edges[-1] - int(max(self._allowance, least)))
        self._allowance -= reference.edges[-1] - reference.edges[0]
        self._trial.restart(reference.edges[0], parameters, self._start, self._coefficients)
        self._edges_to_replay = reference.edges[:0:-1]
        self._batch_is_new = True

    def _judge_trial(self) -> None:
        trial = self._trial
        finite = np.isfinite(trial.batches[:, self._fields.cost].sum())
        if self._forced is not None:
            if not finite:
                if (self._forced == self._start).all():
                    self.restart(self._start, self._coefficients)  # These steps cannot be replayed at all.
                else:
                    self._forced = self._start
                return
            self._forced = None
        elif finite and self._improves(trial):
            self._trust = min(2 * self._trust, 1.0)
        else:
            step = np.abs(trial.parameters - self._reference.parameters) / self.scale
            self._trust = max(min(self._trust, step.max()) / 3, _LEAST_TRUST)
            self._plan()
            return
        self._trial = self._reference
        self._reference = trial
        self._constraints = None
        self._reference_is_stale = True
        self._plan()

    def _improves(self, trial: Replay) -> bool:
        """Say whether the trial costs less than the reference, within the limit of the excursion."""
        excess = self._excursion_excess(trial.batches.sum(axis=0))
        excess_before = self._excursion_excess(self._reference.batches.sum(axis=0))
        if max(excess, excess_before) > _EXCURSION_SLACK:
            return excess < excess_before

        def objective(replay: Replay) -> float:
            costs = replay.batches[:, self._fields.cost]
            return float(self._weights[-len(costs) :] @ costs + self._prior.penalty(replay.parameters))

        return objective(trial) < objective(self._reference)

    def _excursion_excess(self, sums: Array) -> float:
        """Return the logarithm of the excursion over its limit."""
        error = sums[self._fields.error]
        start_error = sums[self._fields.start_error]
        if not (error > 0 and 0 < start_error < math.inf):
            return -math.inf
        return math.log(error / start_error) / (2 * ERROR_POWER) - math.log(self.excursion_limit)

    def _plan(self) -> None:
        """Minimise the reference's quadratic model. A near minimum is the estimate, and a far one a trial.

        Gradients, curvatures and steps here are in units of `scale`.
        """
        fields = self._fields
        parameters = self._reference.parameters
        batches = self._reference.batches
        self._refresh_time_constants()
        self.estimate = None
        totals = batches.sum(axis=0)
        if not np.isfinite(totals[fields.span("gradient", "curvature")].sum()):
            return
        constant = 0.0 if self._sum_of_squares else self.least_cost
        cost_level = totals[fields.cost] / totals[fields.steps] - constant
        curvature = self._curvature(totals, cost_level)
        knee = self._rescale(curvature, cost_level * totals[fields.steps])
        scale = self.scale
        units = scale * scale[:, None]
        curvature = curvature * units
        if not curvature.trace() > 0:
            return
        damping = np.eye(scale.size) * (_DAMPING * curvature.trace() / scale.size)
        noise, self._weights = self._weigh(np.linalg.inv(curvature + damping), cost_level)
        self._prior = Prior(self._start, knee, noise, cost_level * totals[fields.steps], totals[fields.steps])

        weighted = self._weights @ batches
        steps = weighted[fields.steps]
        curvature = self._curvature(weighted, cost_level) * units
        gradient = weighted[fields.span("gradient", "gradient")] * scale
        prior_gradient, prior_curvature = self._prior.derivatives(parameters, downhill=-gradient)
        hessian = curvature + damping + np.diag(prior_curvature * scale**2)
        inverse = np.linalg.inv(hessian)
        step = self._constrained_step(hessian, inverse, gradient + prior_gradient * scale, totals)
        size = np.abs(step).max()
        if size > _NEAR:
            if step @ hessian @ step / 2 > _WORTH_A_TRIAL * cost_level * steps:
                self._try(parameters + step * scale)
            step *= _NEAR / size

        self._best = np.clip(parameters + step * scale, self._lower, self._upper)
        cost = weighted[fields.cost] + gradient @ step + step @ curvature @ step / 2
        error, start_error = self._reference.last_errors
        horizon = _LONGEST_PENDING * steps
        pending = start_error * min(self.start_time_constant, horizon) - error * min(
            self.time_constant, horizon
        )
        self.estimate = Estimate(
            parameters=self._best,
            cost=abs(cost / steps - constant),
            saving=np.nan_to_num(weighted[fields.start_cost] - cost, nan=np.inf) / steps,
            pending=pending / steps,
            noise=noise / steps,
            freedom=float(np.vdot(inverse, curvature)),
            curvature=curvature / (units * steps),
            unfinished=self._latest_cost(batches) / abs(weighted[fields.cost]),
            time_constant=self.time_constant,
            start_time_constant=self.start_time_constant,
        )

    def _try(self, wanted: Array) -> None:
        """Begin a trial of as much of this step as keeps the margin, if that is still a step."""
        if not self._trials_left:
            return
        self._trials_left -= 1
        parameters = self._reference.parameters
        candidate = self._margin.furthest(parameters, wanted)
        if np.abs((candidate - parameters) / self.scale).max() > _NEAR / 4:
            self._begin_trial(candidate)

    def _refresh_time_constants(self) -> None:
        if self._reference_is_stale:
            self.time_constant = self._margin.time_constant(self._reference.parameters)
            self._reference_is_stale = False
        if self._start_is_stale:
            self.start_time_constant = self._margin.time_constant(self._start)
            self._start_is_stale = False

    def _latest_cost(self, batches: Array) -> np.float64:
        """Return about the cost of the last two time constants."""
        steps = np.cumsum(batches[::-1, self._fields.steps])
        costs = np.cumsum(batches[::-1, self._fields.cost])
        index = min(int(np.searchsorted(steps, self.time_constant)), len(steps) - 1)
        return np.float64(abs(costs[index]) * min(2 * self.time_constant / steps[index], 1.0))

    def _curvature(self, sums: Array, cost_level: float) -> Array:
        size = self._start.size
        curvature = sums[self._fields.span("curvature", "curvature")].reshape(size, size)
        if self._sum_of_squares:
            return curvature
        if self._curved:
            return positive(curvature)
        return curvature / (2 * cost_level)  # That of the cost's square root.

    def _rescale(self, curvature: Array, cost: float) -> Array:
        """Find each parameter's size, and return the prior's knee.

        The size of a parameter that began at zero is the change that doubles the cost.
        """
        floor = _LEAST_SCALE * np.abs(self._start)
        if not floor.all():
            doubling = np.sqrt(2 * cost / curvature.diagonal())
            natural = np.minimum(np.where(np.isfinite(doubling), doubling, 0), self._upper - self._lower)
            floor = np.where(floor > 0, floor, np.where(natural > 0, natural, 1.0))
        self.scale = np.maximum(np.abs(self._reference.parameters), floor)
        return np.where(self._start == 0, floor, _KNEE * np.abs(self._start))

    def _weigh(self, inverse_curvature: Array, cost_level: float) -> tuple[float, Array]:
        """Return the noise level and each batch's weight, from the gradients at the model's minimum."""
        fields = self._fields
        table = self._reference.batches
        scale = self.scale
        gradients = table[:, fields.span("gradient", "gradient")] * scale
        curvatures = table[:, fields.span("curvature", "curvature")].reshape(-1, scale.size, scale.size)
        newton_step = -(inverse_curvature @ gradients.sum(axis=0)) * scale
        shift = (curvatures @ newton_step) * scale / (1.0 if self._curved else 2 * cost_level)
        ends = np.array(self._reference.edges[1:], dtype=float)
        batches = Batches(ends, table[:, fields.steps], table[:, fields.cost], gradients + shift)
        return weigh(batches, inverse_curvature, cost_level, self.time_constant, self.least_steps)

    def _constrained_step(self, hessian: Array, inverse: Array, gradient: Array, totals: Array) -> Array:
        """Return the step, in units of `scale`, within the bounds, trust region, margin and excursion."""
        parameters = self._reference.parameters
        scale = self.scale
        outwards = self._trust * _GROWTH
        inwards = self._trust * _SHRINKAGE
        low = np.maximum((self._lower - parameters) / scale, np.where(parameters < 0, -outwards, -inwards))
        high = np.minimum((self._upper - parameters) / scale, np.where(parameters < 0, inwards, outwards))
        if self._constraints is None:
            self._constraints = self._margin.constraints(parameters)
        slopes, needs = self._constraints
        excess = self._excursion_excess(totals)
        if math.isfinite(excess):
            by_parameters = totals[self._fields.span("error_gradient", "error_gradient")]
            slopes = np.vstack([slopes, -by_parameters / (2 * ERROR_POWER * totals[self._fields.error])])
            needs = np.append(needs, excess)
        slopes = slopes * scale
        step: Array = -(inverse @ gradient)
        if (step >= low).all() and (step <= high).all() and (slopes @ step >= needs).all():
            return step
        return solve_qp(hessian, gradient, np.minimum(low, high), high, slopes, needs)
