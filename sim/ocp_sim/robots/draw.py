"""A random robot: its numbers, what its model gets wrong, its task, and its starting parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from ocp_ros.kernels.layout import Array
from ocp_sim.robots.rig import MOST_HIDDEN_DELAY, Rig, Setup

STARTS = ("soft", "near", "stiff")
TASKS = ("hold", "sine", "steps")

_START_FACTORS = {"soft": (0.1, 0.5), "near": (1.0, 1.0), "stiff": (1.5, 4.0)}  # Of the best gains.
_START_JITTER = 0.12  # Of each gain, as the standard deviation of its logarithm.
_WORST_START = 30.0  # Times the best cost. A start that is worse counts as unstable, and is moved nearer.
_MODEL_ERROR = 0.3  # The most by which each of the plant's numbers differs from the model's.
_MOST_LAG = 6.0  # Steps.
# How often a robot has each flaw.
_WRONG_NUMBERS = 0.7
_HIDDEN_LAG = 0.35
_HIDDEN_DELAY = 0.2
_NOISY_SENSORS = 0.6
_SATURATION = 0.3
_MOVING_POINT = 0.6
_OFF_THE_GOAL = 0.3
_OFFSET_RANGE = (3.0, 30.0)  # Times the RMS error. At the top, the first transient is most of the cost.
_NO_LIMIT = 1e9  # Of an action that never saturates.
_LOST = 100.0  # A residual this large means that the gains do not hold the robot.
_DIVERGED = 1e6  # The largest residual that the search for the best gains is shown.


@dataclass(frozen=True)
class Task:
    """What is asked of a robot, and what disturbs it. Times are in steps."""

    kind: str
    period: float
    point_period: float  # Or infinity, for an operating point that stays put.
    point_ramp: float
    push: float
    push_memory: float  # Of the disturbance: 0 for white noise.
    sensor_noise: Array

    def script(self, actions: int, steps: int, random: np.random.Generator) -> Array:
        """Return the rig's `signals` for one run."""
        step = np.arange(steps)
        wave = np.sin(2 * np.pi * step / self.period)
        target = {"hold": 0 * wave, "sine": wave, "steps": np.round(0.7 * wave)}[self.kind]
        point = np.zeros(steps)
        if np.isfinite(self.point_period):
            swing = -np.cos(2 * np.pi * step / self.point_period) * self.point_period / (2 * np.pi)
            point = np.clip(0.5 + swing / self.point_ramp, 0, 1)
        pole = self.push_memory / (1 + self.push_memory)
        size = self.push * (1 if pole else 3) * np.sqrt(1 - pole**2)
        push = lfilter([size], [1, -pole], random.normal(size=(steps, actions)), axis=0)
        noise = self.sensor_noise * random.normal(size=(steps, self.sensor_noise.size))
        return np.column_stack([target, point, push, noise])


@dataclass(frozen=True)
class Case:
    """A robot, with a `practice` run for choosing gains and learning rates, and the run that is `scored`."""

    setup: Setup
    task: Task
    start_kind: str
    start: Array
    practice_best: Array
    practice: tuple[Array, ...]
    scored: Array


def total_cost(residuals: Array) -> float:
    """Return a run's cost, which is infinite if it diverged."""
    return float(np.nan_to_num(np.vdot(residuals, residuals) / 2, nan=np.inf, posinf=np.inf))


def best_gains(rig: Rig, setup: Setup, script: Array, start: Array) -> Array:
    """Return the fixed gains with the least cost on the true plant, by a local search."""
    scale = np.maximum(np.abs(start), 0.05 * np.abs(start).max())

    def residuals(scaled: Array) -> Array:
        values = rig.residuals(setup, script, scaled * scale).ravel()
        return np.clip(np.nan_to_num(values, nan=_DIVERGED), -_DIVERGED, _DIVERGED)

    found = least_squares(residuals, start / scale, method="lm", ftol=1e-4, max_nfev=20 * (start.size + 1))
    best: Array = found.x * scale
    return best


def draw_case(rig: Rig, seed: int, steps: int) -> Case:
    """Return the robot of that seed. One that no gains near the model's LQR can hold is drawn again."""
    random = np.random.default_rng(seed)
    while True:
        setup = _draw_setup(rig, random)
        task = _draw_task(rig, random)
        scored, *practice = (task.script(rig.actions, steps, random) for _ in range(3))
        guesses = [rig.regulator(setup) * factor for factor in (1.0, 0.6, 0.3)]
        guess = min(guesses, key=lambda gains: total_cost(rig.residuals(setup, practice[0], gains)))
        if not np.abs(rig.residuals(setup, practice[0], guess)).max() < _LOST:
            continue
        best = best_gains(rig, setup, practice[0], guess)
        if random.random() < _SATURATION:
            actions = (
                rig.residuals(setup, practice[0], best)[:, -rig.actions :] / setup.model[rig.numbers.effort]
            )
            model = setup.model.copy()
            model[rig.numbers.limit] = random.uniform(0.6, 1.0) * np.abs(actions).max()
            setup = replace(setup, model=model)
        if random.random() < _OFF_THE_GOAL:
            errors = rig.residuals(setup, practice[0], best)[:, 0] / rig.family.weights[0]
            setup = replace(setup, offset=_log_uniform(random, *_OFFSET_RANGE) * np.sqrt(np.mean(errors**2)))
        kind = STARTS[seed % len(STARTS)]
        start = _draw_start(rig, setup, [*practice, scored], best, kind, random)
        if start is not None:
            return Case(setup, task, kind, start, best, tuple(practice), scored)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _draw_setup(rig: Rig, random: np.random.Generator) -> Setup:
    family = rig.family
    numbers = {name: _log_uniform(random, *limits) for name, limits in family.numbers.items()}
    model = rig.numbers.pack(
        **numbers, effort=family.effort * _log_uniform(random, 0.4, 2.5), limit=_NO_LIMIT
    )
    errors = random.uniform(-_MODEL_ERROR, _MODEL_ERROR, model.size) * (random.random() < _WRONG_NUMBERS)
    return Setup(
        model=model,
        plant=model * (1 + errors),
        lag=random.uniform(1, _MOST_LAG) * (random.random() < _HIDDEN_LAG),
        hidden_delay=int(random.integers(1, MOST_HIDDEN_DELAY + 1) * (random.random() < _HIDDEN_DELAY)),
    )


def _draw_task(rig: Rig, random: np.random.Generator) -> Task:
    noisy = random.random() < _NOISY_SENSORS
    moving = random.random() < _MOVING_POINT
    return Task(
        kind=TASKS[random.integers(len(TASKS))],
        period=_log_uniform(random, 300, 2500),
        point_period=_log_uniform(random, 1500, 6000) if moving else np.inf,
        point_ramp=_log_uniform(random, 10, 400),
        push=rig.family.push * _log_uniform(random, 0.1, 1.0),
        push_memory=_log_uniform(random, 2, 200) * (random.random() < 0.6),
        sensor_noise=np.array(rig.family.sensor_noise) * _log_uniform(random, 0.1, 1.0) * noisy,
    )


def _draw_start(
    rig: Rig, setup: Setup, scripts: list[Array], best: Array, kind: str, random: np.random.Generator
) -> Array | None:
    """Return gains of that kind that hold the robot in every run, if any near the best do."""
    offset = np.log(_log_uniform(random, *_START_FACTORS[kind])) + _START_JITTER * random.normal(
        size=best.size
    )
    if not all(np.abs(rig.residuals(setup, script, best)).max() < _LOST for script in scripts):
        return None
    least = total_cost(rig.residuals(setup, scripts[0], best))
    for share in 0.7 ** np.arange(8):
        start: Array = best * np.exp(share * offset)
        if all(total_cost(rig.residuals(setup, script, start)) < _WORST_START * least for script in scripts):
            return start
    return None
