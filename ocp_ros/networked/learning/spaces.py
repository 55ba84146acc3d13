"""The agents' observations and actions, as numbers from 0."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.settings import InputError


@dataclass(frozen=True)
class FiniteSpace:
    """One of Gymnasium's Discrete, MultiDiscrete or MultiBinary spaces, as plain data."""

    counts: Sequence[int]  # Of each component's values,
    starts: Sequence[int]  # and its lowest.
    shape: Sequence[int]

    @classmethod
    def of(cls, space: Any, agent: Hashable) -> FiniteSpace:
        kinds = {kind.__name__ for kind in type(space).__mro__}
        if "Discrete" in kinds:
            return cls([int(space.n)], [int(space.start)], [])
        if "MultiDiscrete" in kinds:
            return cls(space.nvec.ravel().tolist(), space.start.ravel().tolist(), list(space.shape))
        if "MultiBinary" in kinds:
            components = int(np.prod(space.shape))
            return cls([2] * components, [0] * components, list(space.shape))
        raise InputError(f"{agent} has the space {space}: tables need Discrete, MultiDiscrete or MultiBinary")

    @property
    def size(self) -> int:
        return int(np.prod(self.counts, dtype=object))

    def encode(self, value: Any) -> int:
        """Return the number of a value."""
        digits = np.ravel(value) - self.starts
        if not ((digits >= 0) & (digits < self.counts)).all():
            raise InputError(f"the observation {value} is outside its space")
        return int(np.ravel_multi_index(tuple(digits), self.counts))

    def decode(self, number: int) -> Any:
        """Return the value of a number."""
        value = np.add(np.unravel_index(number, self.counts), self.starts)
        return value.reshape(self.shape) if self.shape else int(value[0])
