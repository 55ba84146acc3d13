"""A path as its author gave it, and how it becomes one that a vehicle can fly."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ocp_ros.quadrotor.trajectories.crazyswarm import has_corners
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.joins import closed
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.shaping import shape_whole
from ocp_ros.quadrotor.trajectories.spline import POSITION, POWERS, XYZ, Spline, at_rest
from ocp_ros.quadrotor.trajectories.waypoints import RUN_UP, SHORTEST_INTERVAL, same_point
from ocp_ros.settings import InputError

MAX_DEPARTURE = 0.15  # m: the nearest flyable path is no longer the one that was meant if it is further off.
MAX_SHAPED_DURATION = 3600.0  # s: takes seconds to shape, and is several batteries long.

_WORTH_TELLING = 0.005  # m: a smaller departure is lost in the tracking error.
_SHAPED_SHARE = 0.9  # Of the limits on jerk, drop and turning, which shaping holds only at its knots.
_LEAST_SLOWING = 1.2  # From one time scale that is tried to the next.
_MOST_TRIES = 8  # Time scales. Two or three are the rule, and each costs a plan.


@dataclass(frozen=True)
class Sketch:
    """A path that may have corners, or ask too much of a vehicle."""

    name: str  # For messages.
    path: Spline
    through_knots: bool = False  # Whether only the points at the knots were given, and the rest is a guess.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_lines(cls, path: Path, loop: bool) -> Sketch:
        """Return the sketch of a `Path`. Unless it is a closed loop, it begins and ends at rest."""
        points = path.points_at(path.times)
        durations = np.diff(path.times)
        if durations.min(initial=math.inf) < SHORTEST_INTERVAL:
            raise InputError(f"Path.times must be at least {SHORTEST_INTERVAL:g} s apart")
        coefficients = np.zeros((len(durations), 4, POWERS.size))
        coefficients[..., 0] = points[:-1]
        coefficients[..., 1] = np.diff(points, axis=0) / durations[:, None]
        lines = Spline(durations, coefficients)
        if not (loop and len(durations) and same_point(points[0], points[-1])):
            before, after = (Spline.through([at_rest(point)] * 2, [RUN_UP]) for point in points[[0, -1]])
            lines = before.then(lines).then(after)
        return cls("The path", lines)

    def needs_shaping(self, envelope: Envelope) -> bool:
        """Return whether it cannot be flown just as it is."""
        if self.through_knots or has_corners(self.path):
            return True
        return envelope.strain(Demand(self.path)).time_scale > 1

    def plan(self, envelope: Envelope, loop: bool, time_scale: float = 1.0) -> tuple[Spline, str | None]:
        """Return the nearest path within `envelope`, closed if `loop`, and what its user should be told.

        One that would be too far off is refused, with a time scale that would do in place of `time_scale`.
        """
        notes = list(self.notes)
        path = self.path
        if self.needs_shaping(envelope):
            if path.duration > MAX_SHAPED_DURATION:
                raise InputError(
                    f"{self.name} lasts {path.duration:,.0f} s; the limit is {MAX_SHAPED_DURATION:,.0f} s "
                    "for waypoints, and for a path that has corners or is beyond the vehicle's limits. "
                    "Its times must be in seconds"
                )
            path, departure, time = self._shaped(envelope, loop)
            if departure > MAX_DEPARTURE:
                raise InputError(self._refusal(envelope, loop, time_scale, departure, time))
            if departure > _WORTH_TELLING:
                notes.append(
                    f"{self.name} is too abrupt to fly exactly. The nearest path that the vehicle can fly "
                    f"is {1000 * departure:.0f} mm from it at most, at {time:.2f} s."
                )
        return closed(path, envelope) if loop else path, " ".join(notes) or None

    def _shaped(self, envelope: Envelope, loop: bool) -> tuple[Spline, float, float]:
        """Return the nearest flyable path, its largest departure from this one, and the time of that."""
        limits = replace(
            envelope.reduced,
            jerk=_SHAPED_SHARE * envelope.jerk,
            drop=_SHAPED_SHARE * envelope.drop,
            turn_rate=_SHAPED_SHARE * envelope.turn_rate,
        )
        periodic = loop and same_point(self.path.start[POSITION], self.path.end[POSITION])
        shaped = shape_whole(self.path, limits, periodic)
        asked = self.path.as_asked()
        given = self.path.knots if self.through_knots else asked.times
        misses = (self.path.points_at(given) - shaped.points_at(given))[:, XYZ]
        if self.through_knots:  # Between the points, the plan is as good as the guess was.
            between = Path(given, misses).points_at(asked.times)
            asked = Path(asked.times, (shaped.points_at(asked.times) + between)[:, XYZ])
        distances = np.linalg.norm(misses, axis=1)
        departure = float(distances.max())
        # A lap that winds faster than the vehicle can turn has no flyable neighbour.
        if departure <= MAX_DEPARTURE and envelope.strain(Demand(shaped)).time_scale > 1:
            departure = math.inf
        return replace(shaped, asked=asked), departure, float(given[distances.argmax()])

    def _refusal(
        self, envelope: Envelope, loop: bool, time_scale: float, departure: float, time: float
    ) -> str:
        strain = envelope.strain(Demand(self.path))
        smooth = not (self.through_knots or has_corners(self.path))
        slowing = strain.time_scale if smooth else self._slowing(envelope, loop, departure)
        if smooth or (strain.limit == "turn" and strain.time_scale > 1):
            cause = f"at {strain.time:.2f} s it needs {strain.reason}"
        else:  # The derivatives of a corner, or of a guess between points, say nothing to its author.
            cause = f"at {time:.2f} s its velocity changes too abruptly"
            if math.isfinite(departure):
                cause += f", so that the vehicle would miss it by {departure:.2f} m"
        if slowing is None:
            return f"{self.name} cannot be flown: {cause}"
        enough = math.ceil(101 * time_scale * slowing) / 100  # Rounded up, with 1% to spare.
        return f"{self.name} cannot be flown: {cause}; trajectory.time_scale={enough:g} would do"

    def _slowing(self, envelope: Envelope, loop: bool, departure: float) -> float | None:
        """Return how many times slower a path with corners must be. They are cut as the speed squared."""
        slowing = 1.0
        for _ in range(_MOST_TRIES):
            excess = departure / MAX_DEPARTURE if math.isfinite(departure) else 2.0
            slowing *= max(math.sqrt(excess), _LEAST_SLOWING)
            if slowing * self.path.duration > MAX_SHAPED_DURATION:
                break
            _, departure, _ = replace(self, path=self.path.scaled(slowing))._shaped(envelope, loop)
            if departure <= MAX_DEPARTURE:
                return slowing
        return None
