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
    mass = next(iter(wanted))
    ways = {name: (held[name], end) for name, end in wanted.items() if held[name] != end and name != mass}
    longest = max((abs(math.log(end / start)) for start, end in ways.values() if start and end), default=0)
    share = 1 / max(math.ceil(longest / math.log(LARGEST_RATIO)), 1)
    falling = [name for name, (start, end) in ways.items() if end < start]
    order = [*falling, *(name for name in reversed(ways) if name not in falling)]
    writes = [(name, _part_way(*ways[name], share)) for name in order]
    return writes if held[mass] == wanted[mass] else [(mass, wanted[mass]), *writes]


def _part_way(start: float, end: float, share: float) -> float:
    if share == 1:
        return end
    return start * (end / start) ** share if start and end else start + share * (end - start)
