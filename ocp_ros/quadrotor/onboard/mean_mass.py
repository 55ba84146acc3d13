"""The mass that a law on board is told, as a multiple of the nominal one."""

from __future__ import annotations

_LONGEST_MEAN = 24  # Weighings, at four a second: longer than a lap.
_NEW_LOAD = 0.08  # The relative change of the mass at which its mean starts again: twice what a lap causes.
_RECENT_SHARE = 0.5  # Of each weighing in the recent mass, so that one stray value is no new load.
_GROWTH = 0.5  # Weighings that each one lengthens the mean by. Under 1, the first rough ones fade sooner.


class MeanMass:
    """A long mean of the weighings, which starts again when the load changes.

    A quick estimate would add feedback that the exported parameters lack.
    """

    def __init__(self, mass_ratio: float) -> None:
        self.mean = mass_ratio
        self._recent = mass_ratio
        self._weighings = 1.0

    def add(self, mass_ratio: float) -> None:
        """Take one weighing."""
        self._recent += _RECENT_SHARE * (mass_ratio - self._recent)
        load_changed = abs(self._recent / self.mean - 1) > _NEW_LOAD
        self._weighings = 2 if load_changed else min(self._weighings + _GROWTH, _LONGEST_MEAN)
        self.mean += (mass_ratio - self.mean) / self._weighings
