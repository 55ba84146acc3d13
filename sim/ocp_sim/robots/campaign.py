"""The default tuner on many random robots, against no tuning and against M-GAPS at its best learning rate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.forking import forked_map
from ocp_sim.robots.draw import STARTS, Case, best_gains, draw_case, total_cost
from ocp_sim.robots.rig import Rig, rig_of

STEPS = 5000  # Of a run, as for `ocp_ros.Robot` by default.
COST_LIMIT = 1.05  # Times the total cost with no tuning.
EXCURSION_LIMIT = 1.5  # Times the worst excursion with no tuning.

_RATE_POWERS = np.arange(-6.0, 0.1, 0.5)  # Of ten, times |gains|² / the mean cost.


@dataclass(frozen=True)
class Baselines:
    """Total costs, and the worst excursions: the largest norm of the weighted errors."""

    best_cost: float
    untuned_cost: float
    untuned_excursion: float
    mgaps_cost: float
    mgaps_excursion: float


@dataclass(frozen=True)
class Outcome:
    """One robot. Ratios are to no tuning. Regrets are in parts of the best fixed gains' total cost."""

    seed: int
    family: str
    start: str
    task: str
    cost_ratio: float
    excursion_ratio: float
    regret: float
    rollbacks: int
    mgaps_cost_ratio: float
    mgaps_excursion_ratio: float
    mgaps_regret: float
    untuned_regret: float

    @property
    def failed(self) -> bool:
        return not (self.cost_ratio <= COST_LIMIT and self.excursion_ratio <= EXCURSION_LIMIT)


def run_campaign(families: Sequence[str], seeds: Sequence[int], jobs: int = 1) -> Iterator[Outcome]:
    """Yield each seed's outcome. Seeds go round the kinds of start, and then round the families."""
    calls = [(families[seed // len(STARTS) % len(families)], seed) for seed in seeds]
    for name in dict(calls):
        rig_of(name)  # Built before the workers are forked.
    return forked_map(try_robot, calls, jobs)


def try_robot(family: str, seed: int) -> Outcome:
    """Draw one robot, and run the baselines and the default tuner on it."""
    rig = rig_of(family)
    case = draw_case(rig, seed, STEPS)
    return score(rig, seed, case, run_baselines(rig, case))


def run_baselines(rig: Rig, case: Case) -> Baselines:
    """M-GAPS gets the rate that does best over the practice runs, of 13 that span six powers of ten."""
    setup = case.setup
    unit = (
        case.start
        @ case.start
        * len(case.scored)
        / total_cost(rig.residuals(setup, case.practice[0], case.start))
    )

    def practice_cost(rate: float) -> float:
        return sum(total_cost(rig.residuals(setup, script, case.start, rate)) for script in case.practice)

    mgaps = rig.residuals(setup, case.scored, case.start, min(unit * 10**_RATE_POWERS, key=practice_cost))
    untuned = rig.residuals(setup, case.scored, case.start)
    guess = min(
        [case.practice_best, case.start],
        key=lambda gains: total_cost(rig.residuals(setup, case.scored, gains)),
    )
    best = rig.residuals(setup, case.scored, best_gains(rig, setup, case.scored, guess))
    return Baselines(
        best_cost=total_cost(best),
        untuned_cost=total_cost(untuned),
        untuned_excursion=_excursion(untuned[:, : -rig.actions]),
        mgaps_cost=total_cost(mgaps),
        mgaps_excursion=_excursion(mgaps[:, : -rig.actions]),
    )


def score(rig: Rig, seed: int, case: Case, baselines: Baselines) -> Outcome:
    """Run the default tuner, and set it against the baselines."""
    run, policy = rig.run(case.setup, case.scored, case.start)
    cost = float(run.costs.sum())
    excursion = _excursion(rig.errors(case.setup, case.scored, run.states))
    return Outcome(
        seed=seed,
        family=rig.family.name,
        start=case.start_kind,
        task=case.task.kind,
        cost_ratio=_ratio(cost, baselines.untuned_cost),
        excursion_ratio=_ratio(excursion, baselines.untuned_excursion),
        regret=_ratio(cost, baselines.best_cost) - 1,
        rollbacks=int(policy.tuner.figures()["rollbacks"]),
        mgaps_cost_ratio=_ratio(baselines.mgaps_cost, baselines.untuned_cost),
        mgaps_excursion_ratio=_ratio(baselines.mgaps_excursion, baselines.untuned_excursion),
        mgaps_regret=_ratio(baselines.mgaps_cost, baselines.best_cost) - 1,
        untuned_regret=_ratio(baselines.untuned_cost, baselines.best_cost) - 1,
    )


def tally(outcomes: Sequence[Outcome]) -> dict[str, dict[str, float]]:
    """Return the figures of the default tuner, of M-GAPS and of no tuning."""

    def column(name: str) -> Any:
        return np.array([getattr(outcome, name) for outcome in outcomes])

    figures = {}
    ones = np.ones(len(outcomes))
    for name, costs, excursions, regrets in (
        ("guarded", column("cost_ratio"), column("excursion_ratio"), column("regret")),
        ("mgaps", column("mgaps_cost_ratio"), column("mgaps_excursion_ratio"), column("mgaps_regret")),
        ("fixed", ones, ones, column("untuned_regret")),
    ):
        figures[name] = {
            "robots": len(outcomes),
            "over_cost_limit": int((costs > COST_LIMIT).sum()),
            "worst_cost_ratio": float(costs.max()),
            "over_excursion_limit": int((excursions > EXCURSION_LIMIT).sum()),
            "worst_excursion_ratio": float(excursions.max()),
            "median_regret": float(np.median(regrets)),
            "mean_regret": float(regrets.mean()),
            "p90_regret": float(np.quantile(regrets, 0.9, method="higher")),
        }
    return figures


def _excursion(errors: Array) -> float:
    with np.errstate(over="ignore"):
        return float(np.nan_to_num(np.sqrt(np.square(errors).sum(axis=1)).max(), nan=np.inf, posinf=np.inf))


def _ratio(value: float, base: float) -> float:
    """Divide. Two runs that both diverged are as bad as each other."""
    return 1.0 if value == base else value / base
