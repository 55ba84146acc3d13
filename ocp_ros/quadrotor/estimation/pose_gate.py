"""Which motion-capture poses may be forwarded to the vehicle's own filter.

That filter believes every pose. One that jumps or flips throws its attitude, and the attitude is what
levels the vehicle when everything else has failed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ocp_ros.quadrotor.signals import Pose

_FARTHEST = 1e4  # m: no tracked volume is this large.
_POSITION_SLACK = (
    0.12  # m between two poses that arrive together: a frame at 4 m/s, and a mislabelled marker.
)
_TOP_SPEED = 5.0  # m/s: more than a Crazyflie reaches indoors.
_ORIENTATION_SLACK = 0.35  # rad between two poses that arrive together. A swapped marker turns it by more.
_TOP_TURN_RATE = 10.0  # rad/s: more than any manoeuvre but a flip.
_LEAST_UPRIGHT = 0.0  # Cosine of the tilt: a body that is seen upside down was fitted the wrong way up.
_ON_FLOOR = 0.05  # m above the lowest position so far: the vehicle may be standing.
# s for which poses must agree with each other, but not with those before, until they are believed.
_POSITION_RECOVERY = 5.0  # It outlasts a blind descent.
_ORIENTATION_RECOVERY = 1.0  # On the floor. In the air the filter does well enough on positions alone.


class PoseGate:
    """Drops poses that are not finite, that jump or that are frozen, and strips an orientation that flips."""

    def __init__(self) -> None:
        self._position = _Continuity(math.dist, _POSITION_SLACK, _TOP_SPEED)
        self._orientation = _Continuity(_angle_between, _ORIENTATION_SLACK, _TOP_TURN_RATE)
        self._lowest = math.inf

    def check(self, pose: Pose) -> Pose | None:
        """Return the part of `pose` that can be believed, or None."""
        position = tuple(pose.position)
        if not (math.isfinite(pose.time) and math.hypot(*position) < _FARTHEST):
            return None
        on_floor = position[2] < self._lowest + _ON_FLOOR
        # Motion capture repeats the last pose of a body that it has lost.
        if position == self._position.latest and not on_floor:
            return None
        if not self._position.admits(pose.time, position, _POSITION_RECOVERY):
            return None
        self._lowest = min(self._lowest, position[2])
        if pose.quaternion_xyzw is None or self._admits_orientation(
            pose.time, pose.quaternion_xyzw, on_floor
        ):
            return pose
        return Pose(pose.time, pose.position)

    def _admits_orientation(self, time: float, quaternion_xyzw: Sequence[float], on_floor: bool) -> bool:
        x, y, _, _ = quaternion_xyzw
        if not (0.9 < math.hypot(*quaternion_xyzw) < 1.1 and 1 - 2 * (x * x + y * y) > _LEAST_UPRIGHT):
            return False
        recovery = _ORIENTATION_RECOVERY if on_floor else math.inf
        return self._orientation.admits(time, tuple(quaternion_xyzw), recovery)


class _Continuity:
    """Follows a point that cannot move faster than `top_speed`, and notices when it jumps."""

    def __init__(self, distance: Callable[..., float], slack: float, top_speed: float) -> None:
        self._distance = distance
        self._slack = slack
        self._top_speed = top_speed
        self.latest: Sequence[float] = ()  # The latest point, believed or not.
        self._latest_time = 0.0
        self._believed: Sequence[float] = ()
        self._believed_time = 0.0
        self._jumped_at: float | None = None  # When the points left the believed track.

    def admits(self, time: float, point: Sequence[float], recovery_time: float) -> bool:
        """Take the next point, and return whether it continues the believed track."""
        if self.latest and not self._reaches(self.latest, self._latest_time, point, time):
            # A jump away from the track, or back to it after an outlier.
            returned = self._jumped_at is not None and self._reaches(
                self._believed, self._believed_time, point, time
            )
            self._jumped_at = None if returned else time
        elif self._jumped_at is not None and abs(time - self._jumped_at) > recovery_time:
            self._jumped_at = None
        self.latest = point
        self._latest_time = time
        if self._jumped_at is None:
            self._believed = point
            self._believed_time = time
        return self._jumped_at is None

    def _reaches(self, start: Sequence[float], start_time: float, end: Sequence[float], time: float) -> bool:
        return self._distance(start, end) <= self._slack + self._top_speed * abs(time - start_time)


def _angle_between(first_xyzw: Sequence[float], second_xyzw: Sequence[float]) -> float:
    """Return the angle of the turn from one orientation to the other, in rad."""
    agreement = abs(sum(a * b for a, b in zip(first_xyzw, second_xyzw, strict=True)))
    return 2 * math.acos(min(agreement / (math.hypot(*first_xyzw) * math.hypot(*second_xyzw)), 1.0))
