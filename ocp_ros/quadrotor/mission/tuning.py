"""The tuning flight: laps on the starting gains, tuning, and laps on the result, frozen."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.records import RECORD, Activity
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config

PERIOD = 4.0  # s a lap.
MOST_AIRBORNE = 58.0  # s
_MEASURED_LAPS = 2
_LANDING = 9.0  # s kept for the exit and the landing.
_SHARE = 0.6  # Of the spare thrust: the tuner pauses while the thrust is saturated.
_ROOM = 0.7  # Of the room inside the fence: the starting gains may track poorly.
_ONBOARD_SIZE = 0.5  # On board, a gap of the radio freezes the setpoint, and the jolt grows with the speed.
_LEAST_THRUST_TO_WEIGHT = 1.12
_BETTER = 0.98  # After over before: a smaller gain may be chance.


@dataclass(frozen=True)
class Comparison:
    """RMS position errors, in m, on the starting gains and on the tuned ones."""

    before: float
    after: float
    gains: dict[str, float]  # The tuned ones.
    calm: bool  # Whether they flew with no oscillation, and so with no rollback.

    @property
    def better(self) -> bool:
        return self.calm and self.after < _BETTER * self.before

    def __str__(self) -> str:
        errors = f"Before: {100 * self.before:.2f} cm. After: {100 * self.after:.2f} cm."
        if self.better:
            return f"{errors} The tuned gains are {self.before / self.after:.1f} times better, and are kept."
        return f"{errors} The tuned gains {'are no better' if self.calm else 'oscillated'}, and are dropped."


TuningResult = Comparison


def compare_laps(steps: Array) -> Comparison | None:
    """Return the result of the last tuning in a table of records, or None if it was not flown to its end."""
    starts = np.flatnonzero(np.diff(steps[:, RECORD.phase] == Phase.BEFORE, prepend=False))
    steps = steps[starts[(len(starts) - 1) // 2 * 2] :] if len(starts) else steps
    before, after = (steps[steps[:, RECORD.phase] == phase] for phase in (Phase.BEFORE, Phase.AFTER))
    if not (len(before) and len(after)) or np.ptp(after[:, RECORD.lap]) < _MEASURED_LAPS - 0.1:
        return None
    errors = [
        math.sqrt(3 * np.mean((rows[:, RECORD.position] - rows[:, RECORD.target_position]) ** 2))
        for rows in (before, after)
    ]
    calm = after[:, RECORD.oscillation].max() < 1 and np.ptp(after[:, RECORD.rollbacks]) == 0
    return Comparison(errors[0], errors[1], by_name(after[-1, RECORD.log_gains]), bool(calm))


def gains_are_held(config: Config) -> bool:
    """Say whether the settings leave a tuning flight nothing to tune."""
    return config["tuner.method"] == "fixed" or config["tuner.paused"] or config["controller.compare"]


def tuning_centre(fence: Fence) -> Array:
    """Return the point that the tuning laps go round."""
    return np.minimum(fence.hover_point, (fence.low + fence.high) / 2)


def tuning_path(fence: Fence, envelope: Envelope, size: float = 1.0) -> Spline:
    """Return the figure-8, shrunk along each axis to fit the fence, then as a whole to fit the vehicle."""
    path, centre = sine_loop("figure8", PERIOD), tuning_centre(fence)
    room = _ROOM * np.minimum(centre - fence.inner_low, fence.inner_high - centre)
    path = path.scaled(size=np.clip(room / Demand(path).high, 0, size))
    # Accelerations grow with the size as they fall with the square of the time.
    return path.scaled(size=min(envelope.strain(Demand(path)).time_scale ** -2, 1.0))


class Tuning:
    """One run of the procedure."""

    def __init__(self, pilot: Pilot, trajectory: Trajectory | None = None) -> None:
        self._trajectory = trajectory
        self._pilot, self._zero = pilot, 0.0
        self._deadline = pilot.time + MOST_AIRBORNE - _LANDING
        self._starting_gains: dict[str, float] | None = pilot.controller.gains
        self._safe_start = pilot.controller.safe_start
        self._records: list[Array] = []
        self.result: Comparison | None = None

    def fly(self) -> Script:
        """Fly the laps, from a hover."""
        pilot, ratio = self._pilot, self._pilot.thrust_to_weight
        if ratio < _LEAST_THRUST_TO_WEIGHT:
            advice = thrust.lighten(pilot.config, ratio, thrust.GOOD_THRUST_TO_WEIGHT)
            pilot.fail("tuning", f"A thrust of {ratio:.2f} times the weight is too little to tune: {advice}.")
            return
        envelope = Envelope.of(ratio, pilot.config["nominal.max_body_rate"], _SHARE)
        onboard = pilot.config["onboard.controller"] != "none"
        path = tuning_path(pilot.fence, envelope, _ONBOARD_SIZE if onboard else 1.0)
        demand = Demand(path)
        size = " x ".join(f"{2 * half:.2f}" for half in demand.high)
        pilot.tell("tuning", f"Tuning on a figure-8 of {size} m, {PERIOD:g} s a lap.")
        yield from pilot.enter(path, tuning_centre(pilot.fence), demand.top_speed)
        yield from pilot.wait(PERIOD)  # The estimators settle, so that the gains alone make the difference.
        self._zero = pilot.count_laps(Phase.BEFORE, Mode.AIRBORNE, PERIOD)
        yield from self._measure()

        pilot.count_laps(Phase.TUNING, Mode.LEARNING, PERIOD, carry_on=True)
        pilot.tell("tuning", "Measured the starting gains. Tuning.")
        yield from self._lap()
        while pilot.tuner_activity not in (Activity.CONVERGED, None):
            if pilot.time + (1 + _MEASURED_LAPS) * PERIOD > self._deadline:
                break
            yield from self._lap()
        if pilot.tuner_activity is None:
            pilot.fail("tuning", "The tuner is silent, so nothing was tuned.")
            return
        why = "The gains have converged" if pilot.tuner_activity == Activity.CONVERGED else "Time is up"
        pilot.tell("tuning", f"{why}. Measuring the result.")

        pilot.count_laps(Phase.AFTER, Mode.AIRBORNE, PERIOD, carry_on=True)
        yield from self._measure()
        self.result = compare_laps(np.array(self._records))
        if self.result and self.result.better:
            self._starting_gains = None
        pilot.tell("tuned", str(self.result))

    def finish(self) -> None:
        """Put the starting gains back, unless the tuned ones have been shown to be better."""
        controller, back = self._pilot.controller, self._starting_gains
        if back and controller.safe_start != self._safe_start:  # Gains like those have oscillated since.
            controller.set_gains(controller.safe_start)
            self._pilot.tell("tuning", "The starting gains are back, as low as the guard had to make them.")
        elif back and back != controller.gains:
            controller.set_gains(back)
            self._pilot.tell("tuning", "The starting gains are back.")
        self._starting_gains = None

    def _measure(self) -> Script:
        for _ in range(_MEASURED_LAPS):
            for command in self._lap():
                yield command
                self._records.append(self._pilot.controller.record.copy())

    def _lap(self) -> Script:
        pilot = self._pilot
        end = math.floor(pilot.lap) + 1
        while pilot.lap < end:
            yield None
            pilot.lap = (pilot.time - self._zero) / PERIOD
