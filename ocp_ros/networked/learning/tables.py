"""One table for each agent, with an entry for each combination of its neighbourhood's values."""

from __future__ import annotations

import math
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ocp_ros.networked.graph import Graph
from ocp_ros.settings import InputError

Integers = NDArray[np.int64]
MAX_BYTES = 2_000_000_000  # The default limit: what a laptop can spare.


class FullIndex:
    """Numbers every entry of every table. An agent's neighbours' values are the digits of its entry."""

    def __init__(self, neighbourhoods: sparse.csr_matrix, counts: Integers) -> None:
        """`counts` says how many values each agent can have."""
        place_values = np.empty(neighbourhoods.nnz, dtype=np.int64)
        sizes = []
        for start, end in zip(neighbourhoods.indptr[:-1], neighbourhoods.indptr[1:], strict=True):
            products = np.cumprod([1, *counts[neighbourhoods.indices[start:end]]])
            place_values[start:end] = products[:-1]
            sizes.append(products[-1])
        self.neighbourhoods = neighbourhoods
        self.sizes = np.array(sizes)
        self.size = int(self.sizes.sum())
        self._starts = (np.cumsum(self.sizes) - self.sizes)[:, None]
        self._digits = _with_values(neighbourhoods, place_values)

    def entries(self, values: Integers) -> Integers:
        """Return each agent's entry, for each column of all agents' values."""
        return self._digits @ values + self._starts


class VisitedIndex:
    """Numbers only the entries that occur in one call, so that the tables are no larger than the data.

    Entries are told apart by a 64-bit hash, so two of a million share one with a chance of about 1e-7.
    """

    def __init__(self, neighbourhoods: sparse.csr_matrix, columns: int) -> None:
        self.size = neighbourhoods.shape[0] * columns
        factors = np.random.default_rng(0).integers(2**64, size=neighbourhoods.nnz, dtype=np.uint64)
        self._hash = _with_values(neighbourhoods, factors)

    def entries(self, values: Integers) -> Integers:
        """Return each agent's entry, for each column of all agents' values."""
        keys = self._hash @ values.astype(np.uint64)
        order = keys.argsort(axis=1)
        keys = np.take_along_axis(keys, order, axis=1)
        is_new = np.ones(keys.shape, dtype=bool)
        is_new[:, 1:] = keys[:, 1:] != keys[:, :-1]
        entries = np.empty(keys.shape, dtype=np.int64)
        np.put_along_axis(entries, order, is_new.cumsum().reshape(keys.shape) - 1, axis=1)
        return entries


def fitting_neighbourhoods(
    graph: Graph,
    name: str,
    radius: int,
    counts: Integers,
    entry_bytes: int,
    max_bytes: float,
    advice: str = "",
) -> sparse.csr_matrix:
    """Return the neighbourhoods of this radius, unless their full tables would not fit.

    They grow a hop at a time, so that the refusal comes at once however large the radius is.
    """
    for hops, within in enumerate(graph.neighbourhoods(radius)):
        log_size = float(np.logaddexp.reduce(within @ np.log(counts))) + math.log(entry_bytes)
        if log_size > math.log(max_bytes):
            size = describe_bytes(Decimal(log_size).exp())
            needs = f"{size}" if hops == radius else f"at least {size} (the size for {name} = {hops})"
            raise InputError(
                f"{name} = {radius} needs tables of {needs}, and max_bytes is "
                f"{describe_bytes(max_bytes)}: lower {name}{advice}"
            )
    return within


def describe_bytes(size: float | Decimal) -> str:
    """Return a size in gigabytes, or in megabytes if it is small."""
    return f"{size / 10**6:.3g} MB" if size < 10**9 else f"{size / 10**9:.3g} GB"


def _with_values(pattern: sparse.csr_matrix, values: NDArray[np.integer]) -> sparse.csr_matrix:
    return sparse.csr_matrix((values, pattern.indices, pattern.indptr), pattern.shape)
