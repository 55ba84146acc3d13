"""The default tuner for any robot: it moves the parameters as far as the robot's own history supports."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import whole
from ocp_ros.learning.learner import Learner, TunerEvent, Veto
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.safe.actuator import Actuator
from ocp_ros.learning.safe.actuator_fit import ActuatorFit, may_feed_forward
from ocp_ros.learning.safe.counterfactual import Counterfactual
from ocp_ros.learning.safe.evidence import FRAGILE, LIVELY, Estimate, justified_share, without_early_softening
from ocp_ros.learning.safe.margin import Margin
from ocp_ros.learning.safe.monitor import LEDGER, LIMITS, Signal, monitor_kernel
from ocp_ros.learning.safe.replay import CHUNK, History
from ocp_ros.learning.safe.search import Search
from ocp_ros.learning.safe.track_record import Totals, TrackRecord
from ocp_ros.settings import InputError

MAX_SENSITIVITY = 4.0  # A gain margin of 1.33, on the loop as identified.
MAX_EXCURSION = 1.5  # Times that of the starting parameters.
MAX_MEMORY = 1_000_000  # Steps.

_HISTORY = 24_576  # Steps that are kept: 25 s at 1 kHz, or 4 minutes at 100 Hz.
_MOST_NUMBERS = 8_000_000  # In the history (64 MB), unless `memory` asks for more.
_LEAST_MEMORY = 10  # Steps.
# Peaks are random, so both of these leave room below `max_excursion`. They are powers of it.
_PLANNED_EXCURSION = 0.45  # What the search may plan for: 1.2 times, by default.
_ALARM_EXCURSION = 0.65  # What sends the parameters back: 1.3 times.

# When to look again.
_REVIEW_GROWTH = 0.15  # Of the steps so far: the estimate cannot change much on fewer new ones.
_LONGEST_REVIEW = 480  # Steps. An operating point that drifts is checked at least this often.
_FIT_GROWTH = 0.4  # The same, for the fit of the actuator, which costs more.
_LONGEST_FIT = 2560  # Steps.
_FIRST_FIT = 24  # Steps.

# How far to move. A parameter's size is the larger of its present and its starting value.
_WORTH_A_MOVE = 3e-4  # Of the cost.
_LARGEST_MOVE = 5.0  # Of a parameter's size.
_SMALL_MOVE = 0.05  # Of a parameter's size. The margin is checked after moves that add up to this.
_LARGEST_BUMP = 1.5  # Times a step's cost: what a move may add to it at once, through a jump of the action.
_HARDER_POINT = 1.2  # Times the start's peak sensitivity so far. The history says little of such a point.

# After a rollback.
_OVERDRAFT = 0.01  # Of the start's total cost. A rollback that finds more lost lengthens the wait.
_WAIT = 0.1  # Of the steps so far,
_WAIT_GROWTH = 3  # times this for each such rollback in a row,
_LONGEST_WAIT = 3.0  # up to this.
_EXCURSION_BACKOFF = 0.8  # The power to which the planned excursion is raised after each alarm.

_REASONS = {
    Signal.STRAYING: "The starting parameters would have strayed less, so they are back.",
    Signal.LOSING: "The starting parameters would have cost less, so they are back.",
    Signal.UNLIKE_BEFORE: "The task is unlike anything so far, so the starting parameters are back.",
    None: "The cost rose, so the best parameters so far are back.",
}


class SafeTuner(Learner):
    """Needs no learning rate, and works in any units. The parts, in the order that a step meets them:

    - `monitor` records the step, and raises an alarm if the starting parameters would have done better.
    - `ActuatorFit` learns the gain, lag and delay that the model lacks.
    - `Margin` collects the operating points, and says which parameters keep a stability margin at all.
    - `Search` replays the history under other parameters, and estimates the best and the evidence for them.
    - `evidence` says how much of the way to that estimate is justified.
    - `TrackRecord` remembers what parameters really cost, in case the model is wrong in some other way.

    This class schedules them, and moves the parameters from the start towards the estimate, as far as the
    evidence goes. `rollbacks` counts the times that it took a move back.
    """

    def __init__(
        self,
        problem: Problem,
        memory: int = 0,
        max_sensitivity: float = MAX_SENSITIVITY,
        max_excursion: float = MAX_EXCURSION,
    ) -> None:
        for name, limit in (("max_sensitivity", max_sensitivity), ("max_excursion", max_excursion)):
            if limit and not limit > 1:
                raise InputError(f"{name} must be above 1, or 0 for any, not {limit}")
        memory = memory and whole("memory", memory, _LEAST_MEMORY, MAX_MEMORY)
        counterfactual = Counterfactual(problem)
        super().__init__(problem, monitor_kernel(problem, counterfactual), memory=())
        self._fields = counterfactual.row
        self._row = self.kernel["row"]
        self._signal = self.kernel["signal"].data  # A memoryview is read faster than an array.
        self._ledger = self.kernel["ledger"]
        self._start = self.kernel["start"]
        self.veto = Veto(self._start, self.kernel["veto_limits"], self.kernel["vetoed"])
        capacity = max(min(_HISTORY, _MOST_NUMBERS // self._fields.size), 2 * memory, 2 * _LONGEST_FIT)
        self._history = History(self._fields.size, capacity // CHUNK * CHUNK)
        self._margin = Margin(problem, max_sensitivity)
        self._search = Search(counterfactual, self._history, self._margin, (self.lower, self.upper))
        self._search.least_steps = memory
        self._search.excursion_limit = (max_excursion or math.inf) ** _PLANNED_EXCURSION
        self.kernel["limits"][LIMITS.error_ratio] = (max_excursion or math.inf) ** (2 * _ALARM_EXCURSION)
        self._feeds_forward = may_feed_forward(problem)
        self.rollbacks = 0
        self.reset(problem.initial)

    @property
    def scale(self) -> Array:
        """Each parameter's size."""
        return self._search.scale

    @property
    def time_constant(self) -> float:
        """That of the closed loop near the estimate, in steps."""
        return self._search.time_constant

    @property
    def actuator(self) -> Actuator:
        """The gain, lag and delay that the model seems to lack, for each action."""
        return self._fit.likely

    @property
    def best(self) -> Array:
        """The parameters with the lowest real cost over a long enough stint, or else the starting ones."""
        best = self._record.best
        return (self._start if best is None else best.parameters).copy()

    def figures(self) -> dict[str, float]:
        ledger = LEDGER.split(self._ledger)
        return {
            "cost_per_step": float(ledger.cost / max(ledger.steps, 1)),
            "untuned_cost_per_step": float(ledger.start_cost / max(ledger.steps, 1)),
            "peak_sensitivity": self._margin.peak_sensitivity(self.parameters),
            "rollbacks": self.rollbacks,
        }

    def reset(self, parameters: ArrayLike | None = None) -> None:
        self.kernel["fresh"][:] = 1.0
        self.kernel["shadow"].fill(0.0)
        if parameters is None:
            return
        super().reset(parameters)
        for name in ("ledger", "memory"):
            self.kernel[name].fill(0.0)
        self._start[:] = self.parameters
        self.veto.limits[:] = math.inf
        self._chosen = self.parameters.copy()  # As this class last set them.
        self._checked = self.parameters.copy()  # When the margin was last checked.
        self._fit = ActuatorFit(self.problem.action.numel(), self._feeds_forward)
        self.kernel["coefficients"][:] = self._fit.likely.coefficients()
        self.kernel["limits"][LIMITS.time_constant] = 1.0
        self._history.count = 0
        self._margin.restart(self._start)
        self._margin.doubt(self._fit.likely, self._fit.worst)
        self._search.restart(self._start, self._fit.likely.coefficients())
        self._record = TrackRecord(self._start, self._totals())
        self._losses = 0  # Rollbacks in a row that found tuning behind in all.
        self._fitted = 0  # Steps that the actuator's fit has had.
        self._fit_due = _FIRST_FIT
        self._review_due = CHUNK
        self._wait_until = 0
        self._due = CHUNK  # The first step at which anything is due.

    def step_with(self, used: Array, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        self._take(state, inputs)
        own = self.parameters.copy()
        self.parameters[:] = used
        self.run()
        self.parameters[:] = own
        self._keep_step()
        return self.parameters

    def learn(self) -> None:
        self.run()
        self._keep_step()

    def _keep_step(self) -> None:
        signal = self._signal[0]
        if signal and signal == Signal.NOT_FINITE:
            return
        history = self._history
        rows = history.rows
        rows[history.count % len(rows)] = self._row
        history.count += 1
        if signal or history.count >= self._due:
            with np.errstate(all="ignore"):
                self._attend(signal)

    def _attend(self, signal: float) -> None:
        """Do whatever is due. No step does more than one of the longer jobs."""
        if self.veto.raised[0]:
            self.veto.raised[0] = 0.0
        elif self.parameters.tobytes() != self._chosen.tobytes():
            self.reset(self.parameters.copy())  # The caller has set them.
            return
        step = self._history.count
        search = self._search
        if signal:
            self._respond(Signal(int(signal)))
        if step >= self._fit_due:
            self._fit_actuator()
        elif search.busy:
            search.work()
            if not search.busy and search.estimate is not None:
                self._consider(search.estimate)
        elif step >= self._review_due:
            self._review()
        self._due = step + 1 if search.busy else min(self._review_due, self._fit_due)
        self._history.make_room(self._due - step + 1)

    def _respond(self, signal: Signal) -> None:
        step = self._history.count
        tuned = (self._chosen != self._start).any()
        if signal != Signal.SURPRISE:
            self._ledger[LEDGER.drawdown] = 0.0
            if not tuned and signal != Signal.UNLIKE_BEFORE:
                return  # The robot is still settling from earlier parameters.
            if tuned:
                self._take_back(self._start, signal)
        self._review_due = min(self._review_due, -(-step // CHUNK) * CHUNK)
        if tuned:
            self._fit_due = min(self._fit_due, max(step, self._fitted + _FIRST_FIT))

    def _take_back(self, parameters: Array, signal: Signal | None) -> None:
        """Go back at once. The more that tuning has lost in all, the longer until it tries again."""
        step = self._history.count
        self.rollbacks += 1
        self._note("rollback", _REASONS[signal])
        self._set(self._margin.furthest(self._start, parameters))
        if signal == Signal.UNLIKE_BEFORE:
            self._record = TrackRecord(self._start, self._totals())  # Its costs are those of an easier task.
            return
        if signal == Signal.STRAYING:
            self._search.excursion_limit **= _EXCURSION_BACKOFF
        ledger = LEDGER.split(self._ledger.tolist())
        overdrawn = ledger.cost - ledger.start_cost > _OVERDRAFT * ledger.start_size
        self._losses = self._losses + 1 if overdrawn else 0
        self._wait_until = step + round(step * min(_WAIT * _WAIT_GROWTH**self._losses, _LONGEST_WAIT))

    def _fit_actuator(self) -> None:
        step = self._history.count
        rows = self._history.between(self._fitted, step)
        fit = self._fit
        before = (fit.likely, fit.worst)
        fit.update(*(rows[:, self._fields.span(name, name)] for name in ("commanded", "received")))
        self._fitted = step
        self._fit_due = step + min(max(round(_FIT_GROWTH * step), _FIRST_FIT), _LONGEST_FIT)
        if (fit.likely, fit.worst) == before:
            return
        self._margin.doubt(fit.likely, fit.worst)
        self._keep_margin()
        if fit.likely == before[0]:
            self._search.reconsider()
            return
        self._note("model", fit.likely.describe())
        self.kernel["coefficients"][:] = fit.likely.coefficients()
        self._search.reconsider(fit.likely.coefficients())
        self._review_due = step

    def _review(self) -> None:
        """Take the operating point and the real cost, and bring the estimate up to date."""
        step = self._history.count
        interval = min(max(_REVIEW_GROWTH * step, CHUNK), _LONGEST_REVIEW)
        self._review_due = int(step + interval) // CHUNK * CHUNK
        peak_before = self._margin.start_worst_peak
        state, inputs, applied = map(self._latest, ("state", "inputs", "applied"))
        if self._margin.visit(state, inputs, applied, self._chosen):
            self._keep_margin()
            self._search.reconsider()
            if step > _FIRST_FIT and self._margin.start_worst_peak > max(_HARDER_POINT * peak_before, LIVELY):
                self._wait_until = max(self._wait_until, step + round(min(self.time_constant, interval * 2)))
        start_is_known = self._margin.start_peak <= FRAGILE
        if self._record.add(self._totals(), self._chosen, self.scale, self.time_constant, start_is_known):
            self._take_back(self.best, None)
        self._search.least_cost = self._ledger[LEDGER.least_cost]
        self._search.update()
        if not self._search.busy and self._search.estimate is not None:
            self._consider(self._search.estimate)

    def _keep_margin(self) -> None:
        """Move towards the start at once, if the parameters in use turn out to lack the margin."""
        if (self._chosen != self._start).any() and not self._margin.allows(self._chosen, in_use=True):
            self._note("margin", "The parameters moved towards the start, to keep the stability margin.")
            self._set(self._margin.furthest(self._start, self._chosen, in_use=True))

    def _consider(self, estimate: Estimate) -> None:
        """Move towards the estimate, as far as the evidence goes."""
        step = self._history.count
        start = self._start
        present = self._chosen
        self.kernel["limits"][LIMITS.time_constant] = max(
            estimate.time_constant, estimate.start_time_constant
        )
        if step < max(self._wait_until, self._search.least_steps) or self._record.checking:
            return
        if self._margin.is_blind:
            return
        at_start = bool((present == start).all())
        share = justified_share(estimate, step, self._margin.start_peak, at_start)
        move = self._record.restrain(start + share * (estimate.parameters - start), self.scale) - present
        if not move @ estimate.curvature @ move / 2 > _WORTH_A_MOVE * estimate.cost:
            return
        size = np.where(start == 0, self.scale, np.maximum(np.abs(present), np.abs(start)))
        wanted = present + move / max(np.abs(move / size).max() / _LARGEST_MOVE, 1.0)
        wanted = without_early_softening(wanted, present, size, estimate, step, self._margin.start_peak)
        wanted = self._without_bump(wanted)
        if np.abs((wanted - self._checked) / size).max() > _SMALL_MOVE:
            wanted = self._checked = self._margin.furthest(present, wanted, in_use=True)
        if at_start and (wanted != start).any():
            self._note("tuning", "The history shows better parameters, so they begin to move.")
        self._set(wanted)

    def _without_bump(self, wanted: Array) -> Array:
        """Shorten a move that would make the action jump. A later review goes on with it."""
        point = (self._latest("state"), self._latest("inputs"))
        cost = self._margin.cost(*point, self._chosen)
        bump = self._margin.cost(*point, wanted) - cost
        totals = self._totals()
        constant = self._ledger[LEDGER.least_cost] if self.problem.residuals is None else 0.0
        allowed = _LARGEST_BUMP * max(max(cost, totals.cost / totals.steps) - constant, 0.0)
        if bump > allowed:
            return self._chosen + (wanted - self._chosen) * math.sqrt(allowed / bump)
        return wanted

    def _latest(self, field: str) -> Array:
        return self._row[self._fields.span(field, field)]

    def _totals(self) -> Totals:
        ledger = self._ledger.tolist()
        return Totals(ledger[LEDGER.steps], ledger[LEDGER.cost], ledger[LEDGER.start_cost])

    def _note(self, kind: str, message: str) -> None:
        self.events.append(TunerEvent(self._history.count, kind, message))
        self.event_count += 1

    def _set(self, parameters: Array) -> None:
        self._chosen = np.clip(parameters, self.lower, self.upper)
        self.parameters[:] = self._chosen
