"""A PettingZoo parallel environment whose dynamics are written once, on arrays. Needs the extra `marl`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.tables import Integers
from ocp_ros.settings import InputError


class NetworkEnv(ParallelEnv):
    """A subclass gives `initial_states` and `transition`, and the learner then plays many episodes at once.

    The agents are the graph's nodes, named agent_0, agent_1 and so on. Each observes its own state.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "network_v0", "render_modes": []}  # type: ignore[misc]
    render_mode = None

    def __init__(self, graph: Graph, state_counts: Sequence[int], action_counts: Sequence[int]) -> None:
        agents = [f"agent_{index}" for index in range(len(graph))]
        self.possible_agents = agents
        self.agents: list[str] = []
        self.graph = Graph(agents, [(agents[first], agents[second]) for first, second in graph.edges])
        self.max_cycles = 1000  # Steps after which `step` reports the episode as truncated.
        self.observation_spaces = dict(zip(agents, map(Discrete, state_counts), strict=True))
        self.action_spaces = dict(zip(agents, map(Discrete, action_counts), strict=True))
        self._action_counts = np.array(action_counts)[:, None]
        self._random = np.random.default_rng()
        self._states = np.zeros((len(graph), 1), dtype=np.int64)
        self._steps = 0

    def initial_states(self, episodes: int, random: np.random.Generator) -> Integers:
        """Draw states, with a row for each agent and a column for each episode."""
        raise NotImplementedError

    def transition(
        self, states: Integers, actions: Integers, random: np.random.Generator
    ) -> tuple[Integers, Array]:
        """Draw the next states, and return them with the rewards."""
        raise NotImplementedError

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self._states = self.initial_states(1, self._random)
        self._steps = 0
        return self._by_agent(self._states), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, int]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise InputError("no episode is under way: call reset")
        column = np.array([[actions[agent]] for agent in self.agents], dtype=np.int64)
        if (outside := (column < 0) | (column >= self._action_counts)).any():
            agent = self.agents[outside.argmax()]
            raise InputError(f"{agent} has no action {actions[agent]}")
        self._states, rewards = self.transition(self._states, column, self._random)
        self._steps += 1
        truncated = self._steps >= self.max_cycles
        terminations = dict.fromkeys(self.agents, False)
        truncations = dict.fromkeys(self.agents, truncated)
        infos: dict[str, Any] = {agent: {} for agent in self.agents}
        if truncated:
            self.agents = []
        return self._by_agent(self._states), self._by_agent(rewards), terminations, truncations, infos

    def state(self) -> Integers:
        return self._states[:, 0].copy()

    def _by_agent(self, column: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, column[:, 0], strict=True))
