"""The order in which to write parameters in flight, where the vehicle flies on each one as it arrives."""

from __future__ import annotations

import math
from collections.abc import Mapping

LARGEST_RATIO = 1.2  # Of one write. The tuner's margins leave at least 1.67.


def next_leg(held: Mapping[str, float], wanted: Mapping[str, float]) -> list[tuple[str, float]]:
    """Return the next writes from `held` towards `wanted`, which lists the mass, then the outer loops first.

    A cascade is safe while each loop is slower than the one inside it. So gains fall from the outside in,
    and then rise from the inside out. A long way is walked in legs, which keeps the gains in proportion:
    finish one before asking for the next. The mass is no loop's gain, and goes first and whole.
    """
    mass, *gains = wanted
    changing = [name for name in gains if held[name] != wanted[name]]
    falling = [name for name in changing if wanted[name] < held[name]]
    rising = [name for name in reversed(changing) if name not in falling]
    # A gain that goes to or from zero has no ratio, and keeps pace with the others.
    distances = [abs(math.log(wanted[name] / held[name])) for name in changing if held[name] and wanted[name]]
    legs_left = max(math.ceil(max(distances, default=0) / math.log(LARGEST_RATIO)), 1)

    writes = [] if held[mass] == wanted[mass] else [(mass, wanted[mass])]
    return writes + [(name, _part_way(held[name], wanted[name], 1 / legs_left)) for name in falling + rising]


def _part_way(start: float, end: float, share: float) -> float:
    if share == 1:
        return end
    if start and end:
        return start * (end / start) ** share
    return start + share * (end - start)
