"""Named slices of a flat vector, so that nothing is reached by a bare index."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Layout:
    """Fields laid end to end: `Layout(time=1, position=3)`.

    `layout.position` is a slice, and `layout.time`, a field of size one, is an index. Both serve
    for NumPy vectors, for the columns of a table (`rows[:, layout.position]`) and for CasADi vectors.
    """

    def __init__(self, **sizes: int) -> None:
        self.sizes = sizes
        self.size = 0
        for name, size in sizes.items():
            setattr(self, name, self.size if size == 1 else slice(self.size, self.size + size))
            self.size += size

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this layout has no field {name!r}")

    def span(self, first: str, last: str) -> slice:
        """Return the slice from field `first` through field `last`."""
        names = list(self.sizes)
        ends = np.cumsum([0, *self.sizes.values()]).tolist()
        return slice(ends[names.index(first)], ends[names.index(last) + 1])

    def split(self, vector: Any) -> SimpleNamespace:
        """Return the fields of a NumPy or CasADi vector as attributes."""
        return SimpleNamespace(**{name: vector[getattr(self, name)] for name in self.sizes})

    def pack(self, **fields: Any) -> Array:
        """Return a NumPy vector of `fields`, zero elsewhere."""
        vector = np.zeros(self.size)
        for name, value in fields.items():
            vector[getattr(self, name)] = value
        return vector

    def join(self, **fields: Any) -> Any:
        """Return a CasADi vector of `fields`, zero elsewhere."""
        import casadi as ca  # Readers of recordings use layouts without it.

        vector = ca.SX.zeros(self.size)
        for name, value in fields.items():
            vector[getattr(self, name)] = value
        return vector
