"""The small filters that the checks add up their evidence with."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters


def fading_sum(filters: Filters, name: str, change: ca.SX, memory: float) -> ca.SX:
    """Return the sum of the changes, which fades over `memory` seconds."""
    before = filters.recall(name, ca.DM.zeros(*change.shape))
    return filters.store(name, before * (1 - filters.dt / memory) + change)


def tally(filters: Filters, name: str, holds: ca.SX) -> ca.SX:
    """Count time while something holds, and lose it again while it does not."""
    return filters.store(name, ca.fmax(filters.recall(name, 0) + filters.dt * (2 * holds - 1), 0))


def unchanged_for(filters: Filters, name: str, values: ca.SX, counts: Any = 1) -> ca.SX:
    """Return for how long some values have repeated themselves exactly, while that `counts`."""
    same = counts * (ca.sumsqr(values - filters.previous(f"{name}_repeated", values)) == 0)
    return filters.store(f"{name}_unchanged", same * (filters.recall(f"{name}_unchanged", 0) + filters.dt))
