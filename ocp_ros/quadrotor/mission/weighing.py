"""Weighing the vehicle: finding the thrust command that holds it in a hover."""

from __future__ import annotations

from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.signals import GRAVITY

_RECENT = 0.7  # s: the first window, which is short enough to follow a dropped payload.
_MEMORY = 1.5  # s: the second window, which smooths over a part of a lap.
_PRIOR = 0.2  # s of evidence that the first guess counts for.


class HoverThrustEstimator:
    """Weighs the vehicle in flight, whatever force estimator is on.

    Over a fading window, ∫ u cos(tilt) dt / hover = ∫ dt + Δv_z / g, where u is the thrust command, lagged.
    A second window over the first smooths out what drag and a wrong lag add in the course of a lap.
    """

    __slots__ = ("_applied", "_impulse", "_lag", "_recent_impulse", "_recent_weight", "_weight")

    def __init__(self, hover: float, lag: float = 0.0) -> None:
        self._applied = hover
        self._lag = max(lag, 1e-6)
        self._recent_impulse = hover * _PRIOR
        self._recent_weight = _PRIOR
        self.forget()

    def forget(self) -> None:
        """Go by the last moments alone, which is right in a hover."""
        self._impulse = self._recent_impulse
        self._weight = self._recent_weight

    def update(self, thrust: float, motion: Motion) -> None:
        """Take the command that led to `motion`, in free flight."""
        dt = motion.dt  # Jittered stamps can make it negative, and then the next one is longer.
        kept = 1 - dt / _RECENT
        share = dt / _MEMORY
        self._applied += (thrust - self._applied) * dt / (abs(dt) + self._lag)
        self._recent_impulse = kept * self._recent_impulse + self._applied * motion.upright * dt
        self._recent_weight = kept * self._recent_weight + dt + motion.climb_change / GRAVITY
        self._impulse += share * (self._recent_impulse - self._impulse)
        self._weight += share * (self._recent_weight - self._weight)

    @property
    def hover(self) -> float:
        """The thrust command that holds the weight, in m/s²."""
        return self._impulse / max(self._weight, _PRIOR / 3)
