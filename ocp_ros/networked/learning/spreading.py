"""An infection that spreads over links which change at random (section 6.4 of the thesis)."""

from __future__ import annotations

import itertools
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.network_env import NetworkEnv
from ocp_ros.networked.learning.tables import Integers

LONGEST_LINK = 14  # Hops. On a grid, longer ones would be 0.05% of all, and would need every pair listed.
PROTECTION = 4.0  # Each end of a link that protects itself divides the chance of infection by this.
_INFECTED_AT_START = 0.3  # The chance for each agent.


class RandomLinks:
    """Links each pair of nodes that are d hops apart with the chance 2⁻ᵈ, in time linear in the links.

    Each pair has a stretch of a line, of length −ln(1 − 2⁻ᵈ). It is linked if a Poisson process of rate 1 has
    a point there, so only the points need to be drawn.
    """

    def __init__(self, graph: Graph) -> None:
        rings = [sparse.triu(ring, format="coo") for ring in graph.rings(LONGEST_LINK)][1:]
        none = np.zeros(0, dtype=np.int32)
        self._firsts = np.concatenate([none, *(ring.row for ring in rings)])
        self._seconds = np.concatenate([none, *(ring.col for ring in rings)])
        self._pair_counts = np.array([ring.nnz for ring in rings], dtype=np.int64)
        self._stretches = -np.log1p(-(0.5 ** np.arange(1, len(rings) + 1)))

    def draw(self, episodes: int, random: np.random.Generator) -> tuple[Integers, Integers, Integers]:
        """Return each link's two nodes, and its episode."""
        counts = self._pair_counts * episodes
        ends = np.concatenate([[0.0], np.cumsum(counts * self._stretches)])
        gaps = random.standard_exponential(random.poisson(ends[-1]) + 1).cumsum()
        points = gaps[:-1] * (ends[-1] / gaps[-1])  # Uniform, and already in order.
        numbers = np.interp(points, ends, np.concatenate([[0], np.cumsum(counts)])).astype(np.int64)
        numbers = numbers[(np.diff(numbers, prepend=-1) > 0) & (numbers < counts.sum())]
        pairs, episode = np.divmod(numbers, episodes)
        return self._firsts[pairs].astype(np.int64), self._seconds[pairs].astype(np.int64), episode


class Spreading(NetworkEnv):
    """State 1 is infected, and action 1 is to protect oneself. Both cost the agent something in each step.

    An infected agent recovers with the chance `recovery`. A healthy one catches the infection over each link
    to an infected one with the chance `infection`, which is less if either protects itself. Each agent's
    costs and chances are drawn from the thesis's ranges, and are arrays that may be changed.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "spreading_v0", "render_modes": []}

    def __init__(self, graph: Any, seed: int = 0) -> None:
        graph = Graph.of(graph)
        super().__init__(graph, [2] * len(graph), [2] * len(graph))
        random = np.random.default_rng(seed)
        self.infection_cost = random.uniform(1.0, 3.0, len(graph))
        self.protection_cost = random.uniform(0.01, 0.2, len(graph))
        self.recovery = random.uniform(0.1, 0.5, len(graph))
        self.infection = random.uniform(0.5, 0.9, len(graph))
        self._links = RandomLinks(graph)

    def initial_states(self, episodes: int, random: np.random.Generator) -> Integers:
        return (random.random((len(self.graph), episodes)) < _INFECTED_AT_START).astype(np.int64)

    def transition(
        self, states: Integers, actions: Integers, random: np.random.Generator
    ) -> tuple[Integers, Array]:
        episodes = states.shape[1]
        first, second, episode = self._links.draw(episodes, random)
        # From here on, a link's ends are indices into the flattened states.
        first = first * episodes + episode
        second = second * episodes + episode
        infected = states.ravel() == 1
        mixed = np.flatnonzero(infected[first] != infected[second])
        first = first[mixed]
        second = second[mixed]

        exposure = np.where(actions.ravel() == 1, 1 / PROTECTION, 1.0)
        healthy_end = np.where(infected[first], second, first)
        chances = self.infection[healthy_end // episodes] * exposure[first] * exposure[second]
        following = states * (random.random(states.shape) >= self.recovery[:, None])
        following.flat[healthy_end[random.random(len(chances)) < chances]] = 1
        return following, self.rewards(states, actions)

    def rewards(self, states: Integers, actions: Integers) -> Array:
        return -self.infection_cost[:, None] * states - self.protection_cost[:, None] * actions

    def chance_infected_next(self, states: Integers, actions: Integers) -> Array:
        """Return each agent's exact chance, over all draws of the links. This takes time for every pair.

        Given the states, the agents' next states are independent: a link matters to one of its ends at most.
        """
        rings = itertools.islice(enumerate(self.graph.rings(LONGEST_LINK)), 1, None)
        link_chances = sum(0.5**hops * ring.toarray() for hops, ring in rings)
        exposure = PROTECTION ** -actions.astype(float)
        catching = (self.infection[:, None] * exposure)[:, None] * (states * exposure)[None]
        escaping = np.prod(1 - np.atleast_3d(link_chances) * catching, axis=1)
        return np.where(states == 1, 1 - self.recovery[:, None], 1 - escaping)
