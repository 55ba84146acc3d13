"""Graphs and their neighbourhoods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from ocp_ros import InputError
from ocp_ros.networked.graph import Graph


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=14), st.integers(0, 9))
def test_neighbourhoods_are_those_of_shortest_paths(edges, radius):
    graph = Graph(range(8), edges)
    *_, within = graph.neighbourhoods(radius)
    np.testing.assert_array_equal(within.toarray(), shortest_path(graph.adjacency, unweighted=True) <= radius)


@pytest.mark.parametrize("form", [[("a", "b"), ("b", "c"), ("b", "a")], {"a": ["b"], "b": ["a", "c"]}])
def test_edges_and_neighbours_give_one_graph(form):
    graph = Graph.of(form)
    assert graph.nodes == ["a", "b", "c"]
    assert graph.edges.tolist() == [[0, 1], [1, 2]]


def test_an_edge_to_nowhere_is_refused():
    with pytest.raises(InputError, match="'c', which is no node"):
        Graph.of([("a", "c")], nodes=["a", "b"])
