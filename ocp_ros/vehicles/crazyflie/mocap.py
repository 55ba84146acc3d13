"""Forwarding motion-capture poses to the vehicle's estimator."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ocp_ros.vehicles.crazyflie.link import Link

_SHORTEST_INTERVAL = 0.007  # s: faster poses would crowd the commands off the radio.
_FARTHEST = 1e6  # Beyond any room, even in millimetres, and well inside a 32-bit float.
_ALOFT = 0.1  # m
_SOUND_QUATERNIONS = (2025, 9, 1)  # Before this release, they upset the estimator past 90° of yaw.


class Mocap:
    """The latest pose, and its age by arrival: motion-capture systems' own stamps may be zero."""

    def __init__(self, link: Link, now: Callable[[], float]) -> None:
        self.position: Sequence[float] = (math.nan,) * 3
        self.quaternion_xyzw: Sequence[float] | None = None  # None for a single marker.
        self.bodies: Sequence[str] = ()  # The names that were last seen, when ours was not among them.
        identity = link.identity
        self.sends_attitude = identity.protocol > 10 or identity.release >= _SOUND_QUATERNIONS
        self._localization, self._now = link.cf.loc, now
        self._arrived = self._sent = -math.inf
        self._aloft = math.inf  # The height above which the vehicle is surely in the air.

    @property
    def age(self) -> float:
        """Seconds since a usable pose came; infinite before the first."""
        return self._now() - self._arrived

    def note_flight(self, flying: bool) -> None:
        """Take the start or the end of a flight."""
        self._aloft = self.position[2] + _ALOFT if flying else math.inf

    def forward(self, position: Sequence[float], quaternion_xyzw: Sequence[float]) -> None:
        """Send a pose on, in metres. Only the position goes if the orientation is NaN or no rotation."""
        if not math.hypot(*position) < _FARTHEST:
            return
        if position == self.position and position[2] > self._aloft:
            return  # Some systems repeat the last pose of a lost body. Nothing in the air is that still.
        norm = math.hypot(*quaternion_xyzw)
        self.quaternion_xyzw = [part / norm for part in quaternion_xyzw] if 0.9 < norm < 1.1 else None
        self.position, self._arrived = position, self._now()
        if self._arrived - self._sent < _SHORTEST_INTERVAL:
            return
        self._sent = self._arrived
        if self.quaternion_xyzw and self.sends_attitude:
            self._localization.send_extpose(position, self.quaternion_xyzw)
        else:
            self._localization.send_extpos(position)
