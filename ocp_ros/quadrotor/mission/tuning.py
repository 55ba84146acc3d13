"""The tuning flight: laps on the starting gains, tuning, and laps on the result, frozen."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.mission.tuning_result import (
    LEAST_LAPS,
    LONG_LAP,
    SETTLED,
    SETTLING,
    Outcome,
    TuningResult,
    compare_laps,
    distance_from_target,
    gains_moved,
)
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command, Mode
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config, InputError

PERIOD = 4.0  # s a lap of the figure-8, as in the thesis.
MOST_AIRBORNE = 58.0  # s with the figure-8, so that a tuning flight is over within a minute.
LONGEST_LAP = 90.0  # s of a user's own path: three such laps are as much as a Crazyflie's battery gives.
_LANDING = 7.0  # s kept for the exit and the landing.
_LEAD_IN = 10.0  # s for the take-off, the entry and `SETTLING`.
_LEAST_MEASURING = 8.0  # s on each side of the comparison: several times as long as a gust's error lasts.
_TUNING_TIME = 20.0  # s that the tuner may have at the least: it identifies for 4 to 8, and then descends.
_UNSTEADY = 1.2  # Laps before whose errors differ by this factor are followed by one more.
_STILL = 1.15  # The tuner is believed to have converged once a lap moved no gain by more than this factor.
_SHARE = 0.6  # Of the spare thrust: the tuner pauses while the thrust is saturated.
_ROOM = 0.7  # Of the room inside the fence: the starting gains may track poorly.
_ONBOARD_SIZE = 0.5  # On board, a gap of the radio freezes the setpoint, and the jolt grows with the speed.
_LEAST_THRUST_TO_WEIGHT = 1.12  # With less, the figure-8 that fits is too small to learn from.
_LEAST_SPEED = 0.1  # m/s: a slower path is a hover to the tuner.
_WORTH_TELLING = 0.98  # Of its size: a figure-8 that was shrunk by less gives the same errors.
_AMPLE_THRUST = Envelope.of(10.0, 35.0, _SHARE)  # Ten times the weight, and 35 rad/s: only the fence limits.

Answer = TypeVar("Answer")


def gains_are_held(config: Config) -> bool:
    """Say whether the settings leave a tuning flight nothing to tune."""
    return config["tuner.method"] == "fixed" or config["tuner.paused"] or config["controller.compare"]


def tuning_centre(fence: Fence) -> Array:
    """Return the point that the tuning laps go round."""
    x, y, height = fence.hover_point
    return np.array([x, y, min(height, (fence.low[2] + fence.high[2]) / 2)])


def tuning_path(fence: Fence, envelope: Envelope, size: float = 1.0) -> Spline:
    """Return the figure-8, shrunk along each axis to fit the fence, then as a whole to fit the vehicle."""
    path = sine_loop("figure8", PERIOD)
    centre = tuning_centre(fence)
    room = _ROOM * np.minimum(centre - fence.inner_low, fence.inner_high - centre)
    path = path.scaled(size=np.clip(room / Demand(path).high, 0, size))
    # Accelerations grow with the size as they fall with the square of the time.
    return path.scaled(size=min(envelope.strain(Demand(path)).time_scale ** -2, 1.0))


def check_tuning_path(name: str, lap_seconds: float, top_speed: float) -> None:
    """Refuse a user's own path on which gains cannot be tuned and compared."""
    if top_speed < _LEAST_SPEED:
        raise InputError(
            f"{name} hardly moves, so it says too little about the gains: tune on a livelier path"
        )
    if lap_seconds > LONGEST_LAP:
        raise InputError(
            f"a lap of {name} takes {lap_seconds:.0f} s, and a battery does not last the three of a tuning: "
            f"give a part of it that takes at most {LONGEST_LAP:g} s"
        )


def longest_flight(lap_seconds: float) -> float:
    """Return about how long a tuning flight may stay in the air, in s."""
    laps = 2 * _laps_a_side(lap_seconds) + math.ceil(_TUNING_TIME / lap_seconds)
    return max(MOST_AIRBORNE, _LEAD_IN + laps * lap_seconds + _LANDING)


def _laps_a_side(lap_seconds: float) -> int:
    """Return how many laps are measured before the tuning, and after it, at the least."""
    if lap_seconds >= LONG_LAP:
        return 1
    return max(LEAST_LAPS, math.ceil(_LEAST_MEASURING / lap_seconds))


class Tuning:
    """One run of the procedure. With `flight.tune_on_trajectory`, it flies `trajectory`."""

    def __init__(self, pilot: Pilot, trajectory: Trajectory | None = None) -> None:
        self._pilot = pilot
        self._trajectory = trajectory if pilot.config["flight.tune_on_trajectory"] else None
        self._began = pilot.status.time
        self._starting_gains: dict[str, float] | None = pilot.controller.gains
        self._safe_start = pilot.controller.safe_start
        self._period = PERIOD
        self._lap_zero = 0.0  # The time at which the laps' count was zero.
        self._records = bytearray()
        self._result: TuningResult | None = None
        self._rollbacks_at_result = 0.0

    @property
    def result(self) -> TuningResult | None:
        """What the laps showed, once they are flown. The guard can still overturn it during the landing."""
        if self._result and self._rollbacks != self._rollbacks_at_result:
            return replace(self._result, calm=False)
        return self._result

    def watch(
        self, script: Generator[Command | None, None, Answer]
    ) -> Generator[Command | None, None, Answer]:
        """Fly `script`, and keep its records for the comparison."""
        while True:
            try:
                command = next(script)
            except StopIteration as end:
                return end.value
            yield command
            self._records += self._pilot.controller.record.data

    def fly(self) -> Script:
        """Fly the laps, from a hover."""
        pilot = self._pilot
        if (ratio := pilot.thrust_to_weight) < _LEAST_THRUST_TO_WEIGHT:
            advice = thrust.lighten(pilot.config, ratio, thrust.GOOD_THRUST_TO_WEIGHT)
            pilot.status.fail(
                "tuning", f"A thrust of {ratio:.2f} times the weight is too little to tune: {advice}."
            )
            return
        yield from self.watch(self._enter_own_path(self._trajectory) if self._trajectory else self._enter())
        yield from self.watch(pilot.wait(SETTLING))
        yield from self._measure_starting_gains()
        yield from self._tune()
        if pilot.status.tuner_activity is None:
            pilot.status.fail("tuning", "The tuner is silent, so nothing was tuned.")
            return
        yield from self._measure_result()

    def finish(self) -> None:
        """Put the starting gains back, unless the tuned ones have been shown to be better."""
        controller = self._pilot.controller
        starting_gains = self._starting_gains
        if starting_gains and controller.safe_start != self._safe_start:  # Gains like those oscillated since.
            controller.set_gains(controller.safe_start)
            self._pilot.status.tell(
                "tuning", "The starting gains are back, as low as the guard had to make them."
            )
        elif starting_gains and starting_gains != controller.gains:
            controller.set_gains(starting_gains)
            self._pilot.status.tell("tuning", "The starting gains are back.")
        self._starting_gains = None

    def _enter(self) -> Script:
        pilot = self._pilot
        envelope = Envelope.of(pilot.thrust_to_weight, pilot.config["nominal.max_body_rate"], _SHARE)
        full_size = 1.0 if pilot.config["onboard.controller"] == "none" else _ONBOARD_SIZE
        path = tuning_path(pilot.status.fence, envelope, full_size)
        demand = Demand(path)
        size = " x ".join(f"{2 * half:.2f}" for half in demand.high)
        pilot.status.tell("tuning", f"Tuning on a figure-8 of {size} m, {PERIOD:g} s a lap.")
        with_ample_thrust = tuning_path(pilot.status.fence, _AMPLE_THRUST, full_size)
        if (share := demand.top_speed / Demand(with_ample_thrust).top_speed) < _WORTH_TELLING:
            pilot.status.tell(
                "slowed",
                f"The figure-8 was shrunk to {share:.0%} of its size, since the thrust is only "
                f"{pilot.thrust_to_weight:.2f} times the weight. Errors on it are smaller for that alone.",
            )
        yield from pilot.enter(path, tuning_centre(pilot.status.fence), demand.top_speed)

    def _enter_own_path(self, trajectory: Trajectory) -> Script:
        pilot = self._pilot
        trajectory = trajectory.placed(*pilot.status.fence.place(pilot.status.heading))
        path, note = trajectory.fitted(pilot.thrust_to_weight)
        if note:
            pilot.status.tell("slowed", note)
        self._period = path.duration
        pilot.status.tell("tuning", f"Tuning on {trajectory.name}, {path.duration:.3g} s a lap.")
        top_speed = trajectory.demand.top_speed * trajectory.path.duration / path.duration
        yield from pilot.enter(path, pilot.status.fence.hover_point, top_speed)

    def _measure_starting_gains(self) -> Script:
        self._lap_zero = self._pilot.status.count_laps(Phase.BEFORE, Mode.AIRBORNE, self._period)
        laps = _laps_a_side(self._period)
        errors = []
        for _ in range(laps):
            first_row = len(self._table())
            yield from self.watch(self._lap())
            errors.append(np.linalg.norm(distance_from_target(self._table()[first_row:])))
        if max(errors) > _UNSTEADY * min(errors) and self._time_for(2 + 2 * laps):
            yield from self.watch(self._lap())

    def _tune(self) -> Script:
        pilot = self._pilot
        pilot.status.count_laps(Phase.TUNING, Mode.LEARNING, self._period, carry_on=True)
        pilot.status.tell("tuning", "Measured the starting gains. Tuning.")
        while True:
            gains = pilot.controller.gains
            yield from self._lap()
            settled = not gains_moved(gains, pilot.controller.gains, _STILL)
            if pilot.status.tuner_activity is None:
                return
            if pilot.status.tuner_activity in SETTLED and settled:
                pilot.status.tell("tuning", "The gains have settled. Measuring the result.")
                return
            if not self._time_for(1 + _laps_a_side(self._period)):
                pilot.status.tell("tuning", "Time is up before the gains have settled. Measuring the result.")
                return

    def _measure_result(self) -> Script:
        """Fly laps on the frozen gains, and more of them for as long as they leave the answer open."""
        self._pilot.status.count_laps(Phase.AFTER, Mode.AIRBORNE, self._period, carry_on=True)
        for _ in range(_laps_a_side(self._period)):
            yield from self.watch(self._lap())
        result = compare_laps(self._table())
        while result and result.outcome is Outcome.UNDECIDED and self._time_for(1):
            yield from self.watch(self._lap())
            result = compare_laps(self._table())
        self._result = result
        self._rollbacks_at_result = self._rollbacks
        if result and result.better:
            self._starting_gains = None
        self._pilot.status.tell("tuned", str(result or "Too much of the laps was lost to compare them."))

    def _lap(self) -> Script:
        pilot = self._pilot
        end = math.floor(pilot.status.lap) + 1
        while pilot.status.lap < end:
            yield None
            pilot.status.lap = (pilot.status.time - self._lap_zero) / self._period

    def _time_for(self, laps: int) -> bool:
        end = self._pilot.status.time + laps * self._period + _LANDING
        return end <= self._began + longest_flight(self._period)

    def _table(self) -> Array:
        """Return the records so far. Hold on to none of it: they cannot grow while it lives."""
        return np.frombuffer(self._records).reshape(-1, RECORD.size)

    @property
    def _rollbacks(self) -> float:
        return float(self._pilot.controller.record[RECORD.rollbacks])
