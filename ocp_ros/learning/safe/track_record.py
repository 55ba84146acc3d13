"""The guard that needs no model: what each set of parameters really cost while it was in use."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array

_WINDOW = 5.0  # Time constants, over which costs are averaged. Successive means are nearly independent.
_LONGEST_WINDOW = 60  # Steps, at first. A loop that barely settles needs this guard most.
_LEAST_WINDOWS = 4  # Of evidence, before parameters count as proven.
_RENEWING_WINDOWS = 8  # A stint this long, with no sign of trouble, replaces even a cheaper one.
_MOST_WINDOWS = 32  # That are kept of one stint.
_SAME = 0.15  # Parameters within this part of their scale count as the same.
_SIGMAS = 5.0  # Of the proven costs' scatter, by which later costs must exceed them in all.
_DRIFT = 2.0  # The same, for each window: a smaller excess never adds up to an alarm.
_MOST_AT_ONCE = 1.5  # The same, for one window: a kick or a new target passes, and ringing does not.
_LEAST_SCATTER = 0.3  # Of the proven cost. A task with no noise still varies this much.
_CLEAR_LEAD = 0.6  # A cost this part of the proven one, each against the start's, means a harder task.
_LEAD_MEMORY = 0.75  # Of the lead over the start, kept from one window to the next.
_HARDER = 30.0  # Times the proven cost. While tuning leads the start, a lesser rise is a harder task.
_CHECK_WINDOWS = 4  # Back on the proven parameters. The first is left out, while the loop settles.
_BAN_WINDOWS = 10  # For which parameters that were to blame are kept away from. It triples each time.


class Totals(NamedTuple):
    """Sums since tuning began. `start_cost` is what the starting parameters would have cost, by the model."""

    steps: float
    cost: float
    start_cost: float


@dataclass
class Stint:
    """Parameters, and their real mean cost in each window, with the starting parameters' counterfactual."""

    parameters: Array
    costs: list[float] = field(default_factory=list)
    start_costs: list[float] = field(default_factory=list)

    @property
    def cost(self) -> float:
        return statistics.fmean(self.costs)

    @property
    def start_cost(self) -> float:
        return statistics.fmean(self.start_costs)


class TrackRecord:
    """Remembers the `best` parameters that were really used, and says when to go back to them.

    Costs that rise may also mean a harder task. Going back tells the two apart. If the cost then falls,
    the tuner keeps within half the distance that it had gone. If not, the record is out of date and dropped.
    """

    def __init__(self, parameters: Array, totals: Totals) -> None:
        self.best: Stint | None = None
        self._start = parameters.copy()
        self._stint = Stint(parameters.copy())
        self._totals = totals  # When this window began.
        self._lead = 0.0  # Over the start, in the last few windows.
        self._excess = 0.0  # In standard deviations (a CUSUM).
        self._alarm_cost = 0.0
        self._alarm_distance = 0.0
        self._check: list[float] | None = None
        self._radius = math.inf
        self._ban_length = _BAN_WINDOWS
        self._ban_left = 0

    @property
    def checking(self) -> bool:
        """Whether the best parameters are being tried again."""
        return self._check is not None

    def add(
        self, totals: Totals, parameters: Array, scale: Array, time_constant: float, start_is_known: bool
    ) -> bool:
        """Say whether to go back to the best parameters. The start's cost counts only if `start_is_known`."""
        steps = totals.steps - self._totals.steps
        if steps < min(_WINDOW * time_constant, max(_LONGEST_WINDOW, totals.steps / _MOST_WINDOWS)):
            return False
        cost = (totals.cost - self._totals.cost) / steps
        start_cost = (totals.start_cost - self._totals.start_cost) / steps if start_is_known else math.inf
        self._totals = totals
        self._lead = _LEAD_MEMORY * self._lead + start_cost - cost if start_is_known else 0.0
        if self._check is not None:
            self._judge_return(self._check, cost)
            return False
        self._ban_left -= 1
        if self._is_worse(cost, start_cost, parameters, scale):
            self._check = []
            return True
        if _distance(parameters, self._stint.parameters, scale) > _SAME:
            self._stint = Stint(parameters.copy())
            return False
        stint = self._stint
        stint.costs = [*stint.costs[1 - _MOST_WINDOWS :], cost]
        stint.start_costs = [*stint.start_costs[1 - _MOST_WINDOWS :], start_cost]
        proven = len(stint.costs) >= _LEAST_WINDOWS and stint.cost <= stint.start_cost + 1e-9 * abs(cost)
        renewing = len(stint.costs) >= _RENEWING_WINDOWS and not self._excess
        if proven and (self.best is None or stint.cost < self.best.cost or renewing):
            self.best = stint
        return False

    def restrain(self, wanted: Array, scale: Array) -> Array:
        """Return the parameters nearest to `wanted`, on the line to the best, that are not ruled out."""
        if self.best is None or self._ban_left <= 0:
            return wanted
        best = self.best.parameters
        return best + (wanted - best) * min(self._radius / max(_distance(wanted, best, scale), 1e-12), 1.0)

    def _is_worse(self, cost: float, start_cost: float, parameters: Array, scale: Array) -> bool:
        best = self.best
        if best is None:
            return False
        distance = _distance(parameters, best.parameters, scale)
        is_retreat = _distance(best.parameters, self._start, scale) < _distance(
            parameters, self._start, scale
        )
        if distance <= _SAME or not is_retreat:
            self._excess = 0.0
            return False
        clear_lead = 0 < cost * best.start_cost < _CLEAR_LEAD * best.cost * start_cost < math.inf
        if clear_lead or (self._lead > 0 and cost < _HARDER * best.cost):
            return False
        scatter = max(float(np.std(best.costs, ddof=1)), _LEAST_SCATTER * abs(best.cost), 1e-300)
        self._excess = max(self._excess + min((cost - best.cost) / scatter - _DRIFT, _MOST_AT_ONCE), 0.0)
        self._alarm_cost = cost
        self._alarm_distance = distance
        return self._excess > _SIGMAS

    def _judge_return(self, costs: list[float], cost: float) -> None:
        costs.append(cost)
        if len(costs) < _CHECK_WINDOWS or self.best is None:
            return
        self._stint = Stint(self.best.parameters)
        if statistics.fmean(costs[1:]) < (self.best.cost + self._alarm_cost) / 2:
            self._radius = self._alarm_distance / 2
            self._ban_left = self._ban_length
            self._ban_length *= 3
        else:
            self.best = None
        self._check = None
        self._excess = 0.0


def _distance(first: Array, second: Array, scale: Array) -> float:
    return float(np.abs((first - second) / scale).max())
