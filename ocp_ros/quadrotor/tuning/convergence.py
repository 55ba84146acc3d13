"""Whether the gains have stopped moving."""

from __future__ import annotations

from collections import deque

from ocp_ros.kernels.layout import Array

_WINDOW = 30  # Steps of the tuner: 3 s of learning, or most of a lap.
_SETTLED_CHANGE = 0.12  # Of a log gain over that window.
# A slow creep passes the window's test, so the gains must also stay near where they first settled.
_LARGEST_CREEP = 0.35


class Convergence:
    """Follows the log gains through each step of the descent."""

    def __init__(self) -> None:
        self._recent: deque[Array] = deque(maxlen=_WINDOW)
        self._settled_at: Array | None = None
        self.steps = 0

    @property
    def settled(self) -> bool:
        """Whether every gain has stayed where it is."""
        return self._settled_at is not None

    def clear(self) -> None:
        """Start anew, as when someone else has moved the gains."""
        self._recent.clear()
        self._settled_at = None
        self.steps = 0

    def add(self, log_gains: Array) -> None:
        """Take the gains after one more step."""
        self.steps += 1
        recent = self._recent
        recent.append(log_gains.copy())
        if self._settled_at is not None:
            if _distance(log_gains, self._settled_at) > _LARGEST_CREEP:
                self._settled_at = None
                recent.clear()
        elif len(recent) == _WINDOW:
            earlier = (recent[0], recent[_WINDOW // 2])
            if all(_distance(log_gains, gains) < _SETTLED_CHANGE for gains in earlier):
                self._settled_at = recent[-1]


def _distance(first: Array, second: Array) -> float:
    return max(map(abs, (first - second).tolist()))
