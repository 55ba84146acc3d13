"""Playing a policy in an environment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.tables import Integers
from ocp_ros.settings import InputError

_NEGLIGIBLE = 1e-3  # The discount at which an episode may end.


@dataclass(frozen=True)
class Episodes:
    """Arrays of shape (steps, agents, episodes). A reward is for the state and action of its own step."""

    states: Integers
    rows: Integers  # Of the policy's table.
    actions: Integers
    rewards: Array
    active: NDArray[np.bool_]  # False once an agent's episode has ended.

    def discounted_reward(self, discount: float) -> float:
        """Return the mean over agents and episodes."""
        return float(discount ** np.arange(len(self.rewards)) @ self.rewards.mean(axis=(1, 2)))


def steps_that_matter(discount: float) -> int:
    """Return the length of an episode after which a reward counts for under a thousandth."""
    if not 0 < discount < 1:
        raise InputError(f"the discount must lie between 0 and 1, not {discount}")
    return int(np.ceil(np.log(_NEGLIGIBLE) / np.log(discount)))


def play(env: Any, policy: LocalPolicy, steps: int, count: int, random: np.random.Generator) -> Episodes:
    """Play `count` episodes: at once if `env` has `initial_states` and `transition`, else in turn."""
    shape = (steps, len(policy.agents), count)
    states, rows, actions = np.zeros((3, *shape), dtype=np.int64)
    episodes = Episodes(states, rows, actions, np.zeros(shape), np.zeros(shape, dtype=bool))
    # Looked up on the class, since a wrapper passes attributes on but must not be bypassed.
    if hasattr(type(env), "transition") and hasattr(type(env), "initial_states"):
        _play_together(env, policy, episodes, random)
    else:
        for episode in range(count):
            _play_one(env, policy, episodes, episode, random)
    if not np.isfinite(episodes.rewards).all():
        raise InputError("the environment gave a reward that is not finite")
    return episodes


def evaluate(env: Any, policy: LocalPolicy, discount: float, episodes: int = 2000, seed: int = 0) -> float:
    """Return a policy's discounted reward, as the mean over agents and episodes."""
    if list(env.possible_agents) != policy.agents:
        raise InputError("the policy is for other agents than the environment's")
    played = play(env, policy, steps_that_matter(discount), episodes, np.random.default_rng(seed))
    return played.discounted_reward(discount)


def _play_together(env: Any, policy: LocalPolicy, episodes: Episodes, random: np.random.Generator) -> None:
    episodes.active[:] = True
    states = env.initial_states(episodes.states.shape[2], random)
    for step in range(len(episodes.states)):
        episodes.states[step] = states
        episodes.rows[step] = policy.index.entries(states)
        episodes.actions[step] = policy.sample(episodes.rows[step], random)
        states, episodes.rewards[step] = env.transition(states, episodes.actions[step], random)


def _play_one(
    env: Any, policy: LocalPolicy, episodes: Episodes, episode: int, random: np.random.Generator
) -> None:
    """Play through PettingZoo's parallel interface. An absent agent has state and action 0."""
    number = {agent: index for index, agent in enumerate(policy.agents)}
    observations, _ = env.reset(seed=int(random.integers(2**31)))
    for step in range(len(episodes.states)):
        if not env.agents:
            return
        present = {agent: number[agent] for agent in env.agents}
        states = episodes.states[step, :, episode]
        for agent, index in present.items():
            states[index] = policy.state_spaces[index].encode(observations[agent])
            episodes.active[step, index, episode] = True
        rows = policy.index.entries(states[:, None])[:, 0]
        actions = policy.sample(rows, random) * episodes.active[step, :, episode]
        episodes.rows[step, :, episode] = rows
        episodes.actions[step, :, episode] = actions

        chosen = {
            agent: policy.action_spaces[index].decode(actions[index]) for agent, index in present.items()
        }
        observations, rewards, *_ = env.step(chosen)
        for agent, index in present.items():
            episodes.rewards[step, index, episode] = rewards[agent]
