"""Every tuner on one robot, over seeds, against the best fixed parameters in hindsight (thesis 5.1)."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import instance, numbers, whole
from ocp_ros.learning.forking import forked_map
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.hindsight import best_fixed
from ocp_ros.learning.robot import Robot, Run, Schedule
from ocp_ros.learning.tuners import METHOD, TUNERS
from ocp_ros.settings import InputError

BEST = "best fixed"
MAX_NUMBERS = 500_000_000  # In all the arrays returned: 4 GB.
_PRACTICE_SEED = 2**32  # Learning rates are chosen on a run that is not scored.


@dataclass(frozen=True)
class TunerComparison:
    """`runs` has each tuner's, each baseline's and `BEST`'s, with a first axis for the seeds."""

    seeds: tuple[int, ...]
    runs: Mapping[str, Run]
    options: Mapping[str, Mapping[str, Any]]  # That each tuner ran with.

    @property
    def best_parameters(self) -> Array:
        """Seeds × parameters."""
        return self.runs[BEST].parameters[:, 0]

    def regret(self, name: str) -> Array:
        """Return the cost so far beyond that of the best fixed parameters: seeds × steps."""
        with np.errstate(invalid="ignore"):
            return np.cumsum(self.runs[name].costs - self.runs[BEST].costs, axis=1)


def compare(
    robot: Robot,
    seeds: int | Iterable[int] = 5,
    methods: Iterable[str] = tuple(TUNERS),
    options: Mapping[str, Mapping[str, Any]] | None = None,
    sweep: bool = True,
    progress: Callable[[float], None] = lambda _: None,
    jobs: int = 1,
) -> TunerComparison:
    """Run each tuner with each seed, or with seeds 0, 1, … if `seeds` is their number.

    `options` holds tuners' options by method. A tuner that needs a learning rate and is given none gets
    the one that does best in practice runs, so that no baseline loses for want of it; without `sweep`, a
    rate that suits the cost's curvature. `progress` is told the share of the work that is done.
    `jobs` is the number of processes, or 0 for every core; it does not change the result.
    """
    instance("robot", robot, Robot)
    methods = [methods] if isinstance(methods, str) else methods
    seeds = seeds if isinstance(seeds, Iterable) else range(whole("seeds", seeds, 1, 10_000))
    seeds = tuple(whole("a seed", seed, 0, _PRACTICE_SEED - 1) for seed in seeds)
    given = {
        METHOD.check(name): instance(f"options[{name!r}]", values, dict)
        for name, values in (options or {}).items()
    }
    chosen = {method: given.get(method, {}) for method in map(METHOD.check, methods)}
    _check(robot, seeds, chosen)

    bench = _Bench(robot, sweep)
    jobs = whole("jobs", jobs, 0, 1024)
    names = [*chosen, *robot.baselines]
    done = itertools.count(1)
    work = len(chosen) + len(seeds) * (len(names) + 1)

    def each(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        results = []
        for result in forked_map(function, list(calls), jobs):
            results.append(result)
            progress(next(done) / work)
        return results

    chosen = dict(zip(chosen, each(bench.complete, chosen.items()), strict=True))
    flat = each(bench.run, ((name, chosen.get(name, {}), seed) for name in names for seed in seeds))
    runs = {name: flat[place * len(seeds) :][: len(seeds)] for place, name in enumerate(names)}

    def starts(index: int) -> list[Array]:
        settled = (run[index].parameters[robot.steps // 2 :].mean(axis=0) for run in runs.values())
        return [robot.problem.initial, *settled]

    # The first seed's best is a good start for the others.
    best = each(bench.best_fixed, [(starts(0), seeds[0])])
    others = (([best[0].parameters[0], *starts(index)], seeds[index]) for index in range(1, len(seeds)))
    runs[BEST] = best + each(bench.best_fixed, others)
    return TunerComparison(seeds, {name: _stacked(by_seed) for name, by_seed in runs.items()}, chosen)


class _Bench:
    """The runs behind a comparison."""

    def __init__(self, robot: Robot, sweep: bool) -> None:
        self._robot = robot
        self._sweep = sweep
        self._schedules = {name: _schedule(name, given, robot) for name, given in robot.baselines.items()}
        self._summing = GaussNewton(robot.problem)
        self._summing.blend[:] = 1.0

    def run(self, name: str, options: Mapping[str, Any], seed: int) -> Run:
        """Run a tuner, or one of the robot's baselines."""
        if name in self._schedules:
            return self._robot.run(self._robot.policy("fixed"), seed, self._schedules[name])
        options = {"seed": seed, **options} if name == "orpf" else options
        return self._robot.run(self._robot.policy(name, **options), seed)

    def trial(self, parameters: Array, seed: int) -> tuple[float, Array, Array]:
        """Return the total cost of fixed parameters, and the model's gradient and curvature of it."""
        sums = self._summing.copy()
        sums.reset(parameters)
        cost = self._robot.run(self._robot.policy(sums), seed).costs.sum()
        return cost, sums.gradient, sums.curvature

    def best_fixed(self, starts: list[Array], seed: int) -> Run:
        problem = self._robot.problem
        usable = np.unique(
            [np.clip(s, problem.lower, problem.upper) for s in starts if np.isfinite(s).all()], axis=0
        )
        policy = self._robot.policy("fixed")
        policy.parameters[:] = best_fixed(
            lambda theta: self.trial(theta, seed), usable, problem.lower, problem.upper
        )
        return self._robot.run(policy, seed)

    def complete(self, method: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return `given`, with whatever the method needs and lacks chosen for this robot."""
        if method in ("guarded", "fixed") or (method == "mgaps" and "rate" in given):
            return dict(given)
        memory, scale, unit_rate = self._practice
        options: dict[str, Any] = {} if method == "mgaps" else {"episode": memory // 2}
        options |= {"radius": 0.1 * scale} if method == "orpf" else {}
        options |= given
        return options if "rate" in given else options | {"rate": self._best_rate(method, options, unit_rate)}

    @functools.cached_property
    def _practice(self) -> tuple[int, Array, float]:
        """Four of the loop's time constants, the parameters' sizes, and the rate of a Newton step."""
        policy: Any = self._robot.policy("guarded")
        self._robot.run(policy, _PRACTICE_SEED)
        memory = min(max(round(5 * policy.tuner.time_constant), 100), max(self._robot.steps // 5, 2))
        stiffness = (
            np.abs(self.trial(self._robot.problem.initial, _PRACTICE_SEED)[2]).trace() / self._robot.steps
        )
        sizes = np.maximum(policy.tuner.scale, np.abs(self._robot.problem.initial))
        return memory, sizes, 1 / (memory * stiffness) if 0 < stiffness < np.inf else 1e-3

    def _best_rate(self, method: str, options: Mapping[str, Any], unit: float) -> float:
        """Try powers of ten, outwards while that helps; then their square roots, on three runs."""

        @functools.cache
        def cost(power: float, seed: int = _PRACTICE_SEED) -> float:
            return float(self.run(method, {**options, "rate": unit * 10**power}, seed).costs.sum())

        if not self._sweep:
            return unit / 10
        powers = [-2.0, -1.0, 0.0, 1.0]
        while (best := min(powers, key=cost)) in (powers[0], powers[-1]) and abs(best) < 6:
            powers = sorted([*powers, further := best + np.sign(best)])
            if abs(cost(further) - cost(best)) <= 0.01 * abs(cost(best)):
                break
        near = (best - 1, best - 0.5, best, best + 0.5)
        return unit * 10 ** min(
            near,
            key=lambda power: cost(power) + cost(power, _PRACTICE_SEED + 1) + cost(power, _PRACTICE_SEED + 2),
        )


def _check(robot: Robot, seeds: tuple[int, ...], methods: Mapping[str, Any]) -> None:
    problem = robot.problem
    if not seeds:
        raise InputError("seeds is empty")
    if taken := robot.baselines.keys() & {*TUNERS, BEST}:
        raise InputError(f"a baseline cannot be called {min(taken)!r}, as a tuner or the yardstick is")
    columns = 1 + problem.parameters.numel() + problem.state.numel() + problem.action.numel()
    if (size := len(seeds) * robot.steps * columns * (len(methods) + len(robot.baselines) + 1)) > MAX_NUMBERS:
        raise InputError(
            f"the result would be {size:,} numbers; the limit is {MAX_NUMBERS:,}: use fewer steps"
        )


def _schedule(name: str, baseline: ArrayLike | Schedule, robot: Robot) -> Schedule:
    if callable(baseline):
        return baseline
    fixed = numbers(f"the baseline {name!r}", baseline, robot.problem.parameters.numel())
    return lambda _: fixed


def _stacked(runs: list[Run]) -> Run:
    return Run(*(np.stack([getattr(run, field.name) for run in runs]) for field in fields(Run)))
