"""The parameters that would have been best so far, found by Gauss-Newton steps on replays of the history."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.qp import positive, solve_qp
from ocp_ros.learning.safe.counterfactual import Counterfactual, has_curvature
from ocp_ros.learning.safe.margin import Margin
from ocp_ros.learning.safe.replay import CHUNK, ERROR_POWER, History, Replay

# The trust region, in parts of a parameter's scale.
_GROWTH = 1.5  # Away from zero. From soft gains, a Gauss-Newton step about doubles them.
_SHRINKAGE = 0.6  # Towards zero.
_LEAST_SCALE = 0.2  # Of a parameter's starting size, so that it can pass through zero.
_NEAR = 0.2  # Within this, the quadratic model is taken at its word, with no replay.
_WORTH_A_TRIAL = 0.003  # Of the cost: the least that a step must promise.
_MOST_TRIALS = 3  # After one review. The parameters then move, before the search goes on.
_ASTRAY = 0.03  # Of the cost. An estimate that is this much worse than the start is given up.
_LEAST_TRUST = 0.1
_TRUST_RECOVERY = 1.5  # At each review, since a step that failed on fewer data may work now.

# How far from the start the best is expected to lie, in the logarithm of each parameter.
_GROWING_SPREAD = 0.7
_SHRINKING_SPREAD = 0.4
_KNEE = 0.5  # Of a parameter's starting size. Below it, the prior's distance is linear.
_PRIOR_CAP = 0.02  # Of the cost: the most noise that the prior is weighed against, or soft gains would stay soft.
_DAMPING = 1e-4  # Of the mean curvature: parameters that barely matter barely move.
_NOISE_GUESS = 1.0  # The noise level, in mean costs times time constants, until it can be measured.
_LEAST_CORRELATION = 4.0  # Steps. A disturbance may last longer than a fast loop's time constant.
_GUESS_WEIGHT = 2.0  # That guess counts as this many groups of steps.
_GROUP_LENGTH = 3.0  # Time constants. Groups of steps this long are nearly independent.
_MOST_GROUPS = 16
_LEAST_RECENT = 10.0  # Time constants: the shortest stretch that may set the parameters alone.
_CHANGE_SIGMAS = 4.0  # How far beyond noise the recent steps must disagree with the older ones.
_OLD_SHARE = 0.2  # The older steps then count as this part of the recent ones.
_EXCURSION_SLACK = 0.03  # Of the excursion's logarithm. A step that is planned on slopes may overshoot so far.

# Replays are rationed, in multiplications, so that a step's mean and longest times stay short.
_WORK_PER_STEP = 4000  # About 1 µs.
_WORK_AT_FIRST = 4e7  # About 10 ms, spread over the first moves.
_WORK_AT_ONCE = 1e6  # About 0.25 ms.
_OVERHEAD = 400  # Of a replayed step, whatever its size.


@dataclass(frozen=True)
class Estimate:
    """The best parameters for the weighted history, and the evidence for them. Costs are per step."""

    parameters: Array
    cost: float
    saving: float  # Against the starting parameters.
    pending: float  # What the last step's smaller error will add to that.
    noise: float  # The saving that one free parameter would find by chance, doubled.
    freedom: float  # How many parameters the history determines.
    curvature: Array
    steps: float
    unfinished: float  # The last time constant's part in the cost: what followed from it is not yet known.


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
        self._step_work = _OVERHEAD + counterfactual.step.n_instructions() * (1 + problem.parameters.numel() / 2)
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
        self.offset_cost = 0.0
        self._gramian: Array | None = None
        self._best = start.copy()

    @property
    def busy(self) -> bool:
        return bool(self._edges_to_replay)

    def reconsider(self, coefficients: Array | None = None, parameters: Array | None = None) -> None:
        """Take a change of the margin or the bounds, and perhaps a new actuator or parameters to go on from."""
        self._constraints = None
        self._gramian = None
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
        self._allowance += (end - reference.edges[-1]) * max(_WORK_PER_STEP / self._step_work, 0.5)
        self._trust = min(_TRUST_RECOVERY * self._trust, 1.0)
        self._trials_left = _MOST_TRIALS
        reference.extend(self._history, end)
        reference.forget_before(end - self._history.capacity * 7 // 8)
        if len(reference.edges) < 2:
            return
        if self._forced is None and not np.isfinite(reference.batches[:, self._fields.cost].sum()):
            self._forced = self._start
        astray = self.estimate is not None and self.estimate.saving < -_ASTRAY * abs(self.estimate.cost)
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
            least = max(_LEAST_RECENT * self.time_constant, self.least_steps, steps / 3)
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
        self._gramian = None
        self._plan()

    def _improves(self, trial: Replay) -> bool:
        """Say whether the trial costs less than the reference, within the limit of the excursion."""
        excess = self._excursion_excess(trial.batches.sum(axis=0))
        excess_before = self._excursion_excess(self._reference.batches.sum(axis=0))
        if max(excess, excess_before) > _EXCURSION_SLACK:
            return excess < excess_before

        def objective(replay: Replay) -> float:
            costs = replay.batches[:, self._fields.cost]
            distance = self._distance_from_start(replay.parameters)[0]
            return float(self._weights[-len(costs) :] @ costs + self._prior_weights(distance) @ distance**2 / 2)

        return objective(trial) < objective(self._reference)

    def _distance_from_start(self, parameters: Array) -> tuple[Array, Array]:
        """Return the prior's distance and its slopes. It is logarithmic, but passes through zero."""
        knee = self._knee
        distance = np.arcsinh(parameters / knee) - np.arcsinh(self._start / knee)
        return distance, 1 / np.hypot(parameters, knee)

    def _prior_weights(self, distance: Array) -> Array:
        """A short history favours small gains, since effort comes before its reward. So shrinking weighs more."""
        shrinking, growing = self._prior
        return np.where(distance * self._start < 0, shrinking, growing)

    def _excursion_excess(self, sums: Array) -> float:
        """Return the logarithm of the excursion over its limit."""
        error = sums[self._fields.error]
        start_error = sums[self._fields.start_error]
        if not (error > 0 and 0 < start_error < math.inf):
            return -math.inf
        return math.log(error / start_error) / (2 * ERROR_POWER) - math.log(self.excursion_limit)

    def _plan(self) -> None:
        """Minimise the reference's quadratic model. A near minimum is the estimate, and a far one a trial."""
        fields = self._fields
        reference = self._reference
        parameters = reference.parameters
        batches = reference.batches
        if self._gramian is None:
            self.time_constant, self._gramian = self._margin.settling(parameters)
        if self._start_is_stale:
            self.start_time_constant = self._margin.settling(self._start)[0]
            self._start_is_stale = False
        totals = batches.sum(axis=0)
        if not np.isfinite(totals[fields.span("gradient", "curvature")].sum()):
            self.estimate = None
            return
        steps = totals[fields.steps]
        cost_level = totals[fields.cost] / steps - (0.0 if self._sum_of_squares else self.least_cost)
        curvature = self._curvature(totals, cost_level)
        self._rescale(curvature, cost_level * steps)
        scale = self.scale
        units = scale * scale[:, None]
        curvature = curvature * units
        if not curvature.trace() > 0:
            self.estimate = None
            return
        damping = np.eye(scale.size) * (_DAMPING * curvature.trace() / scale.size)
        gradients = batches[:, fields.span("gradient", "gradient")] * scale
        noise, self._weights = self._weigh(batches, gradients, curvature + damping, cost_level)

        weighted = self._weights @ batches
        if self._weights[0] < 1:
            curvature = self._curvature(weighted, cost_level) * units
        gradient = self._weights @ gradients
        capped_noise = min(noise, _PRIOR_CAP * cost_level * steps)
        self._prior = (noise / _SHRINKING_SPREAD**2, capped_noise / _GROWING_SPREAD**2)
        distance, slopes = self._distance_from_start(parameters)
        slopes *= scale
        # At the start itself, the side that counts is the one that the gradient leads to.
        prior_weights = self._prior_weights(np.where(distance != 0, distance, -gradient))
        hessian = curvature + damping + np.diag(prior_weights * slopes**2)
        pull = gradient + prior_weights * distance * slopes
        inverse = np.linalg.inv(hessian)
        step = self._constrained_step(hessian, inverse, pull, totals)

        size = np.abs(step).max()
        if size > _NEAR:
            worthwhile = step @ hessian @ step / 2 > _WORTH_A_TRIAL * cost_level * weighted[fields.steps]
            if worthwhile and self._trials_left:
                self._trials_left -= 1
                candidate = self._margin.furthest(parameters, parameters + step * scale)
                if np.abs((candidate - parameters) / scale).max() > _NEAR / 4:
                    self._begin_trial(candidate)
            step *= _NEAR / size
        self._best = np.clip(parameters + step * scale, self._lower, self._upper)
        cost = weighted[fields.cost] + gradient @ step + step @ curvature @ step / 2
        steps = weighted[fields.steps]
        offset = reference.offset[: len(self._gramian)]
        self.offset_cost = float(offset @ self._gramian @ offset / 2)
        self.estimate = Estimate(
            parameters=self._best,
            cost=cost / steps,
            pending=float(reference.last_errors @ np.minimum([-self.time_constant, self.start_time_constant], 3 * steps).clip(-3 * steps)) / steps,
            saving=np.nan_to_num(weighted[fields.start_cost] - cost, nan=np.inf) / steps,
            noise=noise / steps,
            freedom=float(np.vdot(inverse, curvature)),
            curvature=curvature / (units * steps),
            steps=steps,
            unfinished=self._latest_cost(batches) / max(abs(weighted[fields.cost]), 1e-300),
        )

    def _latest_cost(self, batches: Array) -> float:
        """Return about the cost of the last time constant."""
        steps = np.cumsum(batches[::-1, self._fields.steps])
        costs = np.cumsum(batches[::-1, self._fields.cost])
        index = min(int(np.searchsorted(steps, self.time_constant)), len(steps) - 1)
        return float(abs(costs[index]) * min(2 * self.time_constant / steps[index], 1.0))

    def _curvature(self, sums: Array, cost_level: float) -> Array:
        size = self._start.size
        curvature = sums[self._fields.span("curvature", "curvature")].reshape(size, size)
        if self._sum_of_squares:
            return curvature
        if self._curved:
            return positive(curvature)
        return curvature / (2 * cost_level)  # That of the cost's square root.

    def _rescale(self, curvature: Array, cost: float) -> None:
        """Find each parameter's size. For one that began at zero, it is the change that doubles the cost."""
        floor = _LEAST_SCALE * np.abs(self._start)
        if not floor.all():
            doubling = np.sqrt(2 * cost / curvature.diagonal())
            natural = np.minimum(np.where(np.isfinite(doubling), doubling, 0), self._upper - self._lower)
            floor = np.where(floor > 0, floor, np.where(natural > 0, natural, 1.0))
        self._knee = np.where(self._start == 0, floor, _KNEE * np.abs(self._start))
        self.scale = np.maximum(np.abs(self._reference.parameters), floor)

    def _weigh(self, batches: Array, gradients: Array, curvature: Array, cost_level: float) -> tuple[float, Array]:
        """Return the noise level and each batch's weight.

        The summed gradient has a covariance of the noise level times the curvature. If the latest steps want
        other parameters than the rest do, by more than that explains, the task has changed and they count more.
        """
        fields = self._fields
        size = len(curvature)
        counts = np.cumsum(batches[::-1, fields.steps])  # All sums here run from the latest batch backwards.
        steps = counts[-1]
        weights = np.ones(len(batches))
        noise = _NOISE_GUESS * cost_level * min(self.time_constant + _LEAST_CORRELATION, steps)
        groups = min(int(steps / (_GROUP_LENGTH * self.time_constant)), _MOST_GROUPS, len(batches))
        if groups < 3:
            return noise, weights
        inverse = np.linalg.inv(curvature)
        newton = -(inverse @ gradients.sum(axis=0)) * self.scale
        curvatures = batches[:, fields.span("curvature", "curvature")].reshape(-1, size, size)
        shift = (curvatures @ newton) * self.scale / (1.0 if self._curved else 2 * cost_level)
        partial = np.cumsum((gradients + shift)[::-1], axis=0)  # At the minimum, so the last is zero.
        ends = np.searchsorted(counts, np.arange(1, groups + 1) * (steps / groups) - 0.5)
        by_group = partial[ends]
        by_group[1:] -= partial[ends[:-1]]
        # Differences of neighbours show the noise, and hardly any of a lasting change.
        differences = by_group[1:] - by_group[:-1]
        measured = np.vdot(differences @ inverse, differences) * groups / (2 * size * (groups - 1))
        noise = (_GUESS_WEIGHT * noise + groups * measured) / (_GUESS_WEIGHT + groups)

        share = counts / steps
        costs = np.cumsum(batches[::-1, fields.cost])
        loudness = np.maximum(np.abs(costs / costs[-1]) / share, 1.0)  # A costly stretch is noisier too.
        disagreement = ((partial @ inverse) * partial).sum(axis=1) / (noise * loudness**2 * share * (1 - share))
        eligible = (counts >= max(_LEAST_RECENT * self.time_constant, self.least_steps)) & (share < 0.8)
        disagreement = np.where(eligible, disagreement, 0.0)
        recent = int(disagreement.argmax())
        if disagreement[recent] > (math.sqrt(size) + _CHANGE_SIGMAS) ** 2:
            weights[: -recent - 1] = _OLD_SHARE * counts[recent] / (steps - counts[recent])
        return float(noise), weights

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
