"""Motion capture: every pose goes to the controller, and those that can be believed to the vehicle too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.signals import Pose
from ocp_ros.vehicles.crazyflie.link import Link
from ocp_ros.vehicles.crazyflie.pacing import Pacer

_FARTHEST = 1e6  # Beyond any room, even in millimetres. Some systems report a lost body further out.
_ALOFT = 0.1  # m above the take-off point, where the vehicle is surely in the air.
_UNIT_TOLERANCE = 0.1  # Of a quaternion's norm. A single marker's is NaN, or zero.
_SOUND_QUATERNIONS = (2025, 9, 1)  # Before this release, they upset the estimator past 90° of yaw.
_SOUND_PROTOCOL = 11  # Every release that speaks this protocol is later.


class Mocap:
    """Stamps poses with their arrival on the clock `now`, since a system's own stamps may be zero.

    At most `rate` a second go on the radio, where more would crowd the commands off it. Replace `transmit`
    to send them some other way.
    """

    def __init__(
        self, link: Link, now: Callable[[], float], receive: Callable[[Pose], None], rate: float
    ) -> None:
        self.transmit: Callable[[Pose], None] = self._send
        self.position: Sequence[float] = (math.nan,) * 3
        self.quaternion_xyzw: Sequence[float] | None = None  # None for a single marker.
        self.bodies: Sequence[str] = ()  # The names that were last seen, when ours was not among them.
        identity = link.identity
        self.sends_attitude = identity.protocol >= _SOUND_PROTOCOL or identity.release >= _SOUND_QUATERNIONS
        self._localization = link.cf.loc
        self._now = now
        self._receive = receive
        self._gate = PoseGate()
        self._arrived = -math.inf
        self._pacer = Pacer(rate)
        self._aloft = math.inf  # The height above which the vehicle is surely in the air.

    @property
    def age(self) -> float:
        """Seconds since a usable pose came; infinite before the first."""
        return self._now() - self._arrived

    def note_flight(self, flying: bool) -> None:
        """Take the start or the end of a flight."""
        self._aloft = self.position[2] + _ALOFT if flying else math.inf

    def forward(self, position: Sequence[float], quaternion_xyzw: Sequence[float]) -> None:
        """Take a pose as it arrives, in metres. An orientation that is no rotation means a single marker."""
        if not math.hypot(*position) < _FARTHEST:
            return
        norm = math.hypot(*quaternion_xyzw)
        orientation = [part / norm for part in quaternion_xyzw] if abs(norm - 1) < _UNIT_TOLERANCE else None
        pose = Pose(self._now(), position, orientation)
        self._receive(pose)
        if position == self.position and position[2] > self._aloft:
            return  # Some systems repeat the last pose of a lost body. Nothing in the air is that still.
        self.position = position
        self.quaternion_xyzw = orientation
        self._arrived = pose.time
        if believed := self._gate.check(pose):
            self.transmit(believed if self.sends_attitude else Pose(pose.time, believed.position, None))

    def _send(self, pose: Pose) -> None:
        if not self._pacer.is_due(pose.time):
            return
        self._pacer.note_sent(pose.time)
        if pose.quaternion_xyzw is not None:
            self._localization.send_extpose(pose.position, pose.quaternion_xyzw)
        else:
            self._localization.send_extpos(pose.position)
