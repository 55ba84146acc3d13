"""An undirected graph, and the neighbourhoods of its nodes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ocp_ros.settings import InputError


class Graph:
    """Nodes with any names, in a fixed order. `edges` holds pairs of their indices, as they were given."""

    def __init__(self, nodes: Iterable[Hashable], edges: Iterable[tuple[Hashable, Hashable]]) -> None:
        self.nodes = list(nodes)
        self.index = {node: index for index, node in enumerate(self.nodes)}
        if not self.nodes or len(self.index) != len(self.nodes):
            raise InputError("a graph needs at least one node, and a different name for each")
        pairs: dict[frozenset[int], tuple[int, int]] = {}
        for first, second in edges:
            for node in (first, second):
                if node not in self.index:
                    raise InputError(f"an edge names {node!r}, which is no node")
            if first != second:
                pair = (self.index[first], self.index[second])
                pairs.setdefault(frozenset(pair), pair)
        self.edges = np.array(list(pairs.values()), dtype=np.intp).reshape(-1, 2)
        one_way = sparse.csr_matrix((np.ones(len(pairs), dtype=bool), tuple(self.edges.T)), (len(self),) * 2)
        self.adjacency = one_way + one_way.T

    @classmethod
    def of(cls, graph: Any, nodes: Iterable[Hashable] | None = None) -> Graph:
        """Return a Graph from one of ours or NetworkX's, a mapping to neighbours, or a list of edges.

        `nodes` gives the nodes and their order, where the graph's own will not do.
        """
        if isinstance(graph, Graph):
            named = graph.nodes
            edges = [(named[first], named[second]) for first, second in graph.edges]
        elif hasattr(graph, "keys") or hasattr(graph, "adj"):
            edges = [(node, neighbour) for node in graph for neighbour in graph[node]]
            named = list(dict.fromkeys(itertools.chain(graph, *edges)))
        else:
            edges = [tuple(edge) for edge in graph]
            named = list(dict.fromkeys(itertools.chain(*edges)))
        return cls(named if nodes is None else nodes, edges)

    @classmethod
    def grid(cls, rows: int, columns: int) -> Graph:
        """Return a grid whose nodes are numbered row by row. One row is a line."""
        numbers = np.arange(rows * columns).reshape(rows, columns)
        across = zip(numbers[:, :-1].flat, numbers[:, 1:].flat, strict=True)
        down = zip(numbers[:-1].flat, numbers[1:].flat, strict=True)
        return cls(range(rows * columns), [*across, *down])

    def __len__(self) -> int:
        return len(self.nodes)

    @functools.cached_property
    def edges_at(self) -> list[list[int]]:
        """For each node, the indices of its edges."""
        touching: list[list[int]] = [[] for _ in self.nodes]
        for edge, ends in enumerate(self.edges.tolist()):
            for end in ends:
                touching[end].append(edge)
        return touching

    def hops_from(self, centre: int, radius: int) -> dict[int, int]:
        """Return the distance of each node within `radius` hops of one, by index, nearest first."""
        hops = {centre: 0}
        ring = [centre]
        for distance in range(1, min(radius, len(self)) + 1):
            ring = sorted(set(self.adjacency[ring].indices.tolist()) - hops.keys())
            hops |= dict.fromkeys(ring, distance)
        return hops

    def rings(self, radius: int) -> Iterator[sparse.csr_matrix]:
        """Yield which pairs of nodes are exactly 0, 1, ... `radius` hops apart, while any are."""
        if radius < 0 or radius != int(radius):
            raise InputError(f"a radius is a whole number of hops, 0 or more, not {radius}")
        ring = sparse.identity(len(self), dtype=bool, format="csr")
        inner = ring
        yield ring
        for _ in range(int(radius)):
            # A step from a ring ends in the ring inside it, in itself, or in the next.
            outer = (ring @ self.adjacency) > (ring + inner)
            if not outer.nnz:
                return
            inner = ring
            ring = outer
            yield ring

    def neighbourhoods(self, radius: int) -> Iterator[sparse.csr_matrix]:
        """Yield which pairs of nodes are at most 0, 1, ... `radius` hops apart, while that grows."""
        for within in itertools.accumulate(self.rings(radius)):
            yield within.sorted_indices()
