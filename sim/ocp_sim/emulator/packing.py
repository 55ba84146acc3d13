"""The firmware's 32-bit quaternion: the place of the largest component, and 10 bits for each other."""

from __future__ import annotations

import math
from collections.abc import Sequence

_STEP = math.sqrt(0.5) / 511  # Nine bits span the most that a component but the largest can be.


def pack_quaternion(xyzw: Sequence[float]) -> int:
    """Return the 32 bits of a unit quaternion. The largest component is made positive and left out."""
    largest = max(range(4), key=lambda place: abs(xyzw[place]))
    bits = largest
    for place, part in enumerate(xyzw):
        if place != largest:
            negative = (part < 0) != (xyzw[largest] < 0)
            bits = bits << 10 | negative << 9 | min(round(abs(part) / _STEP), 511)
    return bits


def unpack_quaternion(bits: int) -> list[float]:
    """Return x, y, z and w."""
    fields = (bits >> shift & 0x3FF for shift in (20, 10, 0))
    parts = [(-1 if field >> 9 else 1) * (field & 511) * _STEP for field in fields]
    parts.insert(bits >> 30, math.sqrt(max(1 - sum(part * part for part in parts), 0)))
    return parts
