"""A softmax policy for each agent, on the states within β hops of it."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, special

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.spaces import FiniteSpace
from ocp_ros.networked.learning.tables import MAX_BYTES, FullIndex, Integers, fitting_neighbourhoods
from ocp_ros.settings.errors import InputError
from ocp_ros.settings.files import check_version, user_path

VERSION = 1  # Of the saved file.
_BYTES_PER_LOGIT = 40  # Itself, its probability, their running sum, and its gradient with a temporary.


class LocalPolicy:
    """`logits` has a row for each agent's each view of its neighbourhood, and a column for each action."""

    def __init__(
        self,
        agents: Sequence[Hashable],
        state_spaces: Sequence[FiniteSpace],
        action_spaces: Sequence[FiniteSpace],
        neighbourhoods: sparse.csr_matrix,
    ) -> None:
        """Start with every action equally likely."""
        self.agents = list(agents)
        self.state_spaces = state_spaces
        self.action_spaces = action_spaces
        self.index = FullIndex(neighbourhoods, sizes(state_spaces))
        action_counts = sizes(action_spaces).repeat(self.index.sizes)
        self.set_logits(np.where(np.arange(action_counts.max()) < action_counts[:, None], 0.0, -np.inf))

    @classmethod
    def uniform(cls, env: Any, graph: Graph, beta: int = 0, max_bytes: float = MAX_BYTES) -> LocalPolicy:
        """Return the policy that acts at random, for the agents of an environment."""
        states = [FiniteSpace.of(env.observation_space(agent), agent) for agent in graph.nodes]
        actions = [FiniteSpace.of(env.action_space(agent), agent) for agent in graph.nodes]
        row_bytes = _BYTES_PER_LOGIT * int(sizes(actions).max())
        within = fitting_neighbourhoods(graph, "beta", beta, sizes(states), row_bytes, max_bytes)
        return cls(graph.nodes, states, actions, within)

    def set_logits(self, logits: Array) -> None:
        self.logits = logits
        self.probabilities = special.softmax(logits, axis=1)
        running = self.probabilities.cumsum(axis=1)
        # Scaled so that the last possible action ends at exactly 1, which no draw reaches.
        self._thresholds = np.ascontiguousarray((running / running[:, -1:]).T[:-1])

    def sample(self, rows: Integers, random: np.random.Generator) -> Integers:
        """Draw an action for each of these rows of `logits`."""
        draws = random.random(rows.shape)
        actions = np.zeros(rows.shape, dtype=np.int64)
        for thresholds in self._thresholds:
            actions += draws >= thresholds[rows]
        return actions

    def act(self, observations: Mapping[Any, Any], random: np.random.Generator) -> dict[Any, Any]:
        """Draw an action for each agent that has an observation, both as PettingZoo has them."""
        if unknown := observations.keys() - set(self.agents):
            raise InputError(f"the policy has no agent {next(iter(unknown))!r}")
        states = [
            [space.encode(observations[agent]) if agent in observations else 0]
            for agent, space in zip(self.agents, self.state_spaces, strict=True)
        ]
        actions = self.sample(self.index.entries(np.array(states)), random)[:, 0]
        return {
            agent: space.decode(action)
            for agent, space, action in zip(self.agents, self.action_spaces, actions, strict=True)
            if agent in observations
        }

    def save(self, path: str | Path) -> None:
        """Write the policy as a NumPy archive. The agents' names must be text, numbers or tuples of those."""
        about = {
            "version": VERSION,
            "agents": self.agents,
            "states": [asdict(space) for space in self.state_spaces],
            "actions": [asdict(space) for space in self.action_spaces],
        }
        text = json.dumps(about, default=int)
        within = self.index.neighbourhoods
        with user_path(path).open("wb") as file:
            np.savez_compressed(
                file, about=text, logits=self.logits, members=within.indices, ends=within.indptr
            )

    @classmethod
    def load(cls, path: str | Path) -> LocalPolicy:
        """Return a saved policy."""
        try:
            with np.load(user_path(path), allow_pickle=False) as archive:
                about = json.loads(str(archive["about"]))
                check_version(path, about["version"], VERSION)
                agents = [_hashable(agent) for agent in about["agents"]]
                members = archive["members"]
                pattern = (np.ones(len(members), dtype=bool), members, archive["ends"])
                within = sparse.csr_matrix(pattern, shape=(len(agents), len(agents)))
                states = [FiniteSpace(**space) for space in about["states"]]
                actions = [FiniteSpace(**space) for space in about["actions"]]
                policy = cls(agents, states, actions, within)
                policy.set_logits(archive["logits"].reshape(policy.logits.shape))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, IndexError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path} is not a saved policy, or is damaged") from None
        return policy


def sizes(spaces: Sequence[FiniteSpace]) -> Integers:
    """Return how many values each space has."""
    return np.array([space.size for space in spaces], dtype=np.int64)


def _hashable(name: Any) -> Hashable:
    """JSON turns a tuple into a list."""
    return tuple(map(_hashable, name)) if isinstance(name, list) else name
