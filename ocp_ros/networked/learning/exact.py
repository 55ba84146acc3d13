"""The exact Q functions of a small spreading network, and what truncating them loses."""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.spreading import Spreading
from ocp_ros.networked.learning.tables import FullIndex, Integers
from ocp_ros.settings import InputError

MAX_AGENTS = 8  # The transition matrix has 8ⁿ numbers.


def exact_q(env: Spreading, policy: LocalPolicy, discount: float) -> tuple[Integers, Integers, Array]:
    """Return all combinations of states and actions, one in each column, and each agent's Q for them."""
    agents = len(env.graph)
    if agents > MAX_AGENTS:
        raise InputError(f"{agents} agents are too many to solve exactly: the limit is {MAX_AGENTS}")
    count = 2**agents
    patterns = np.indices((2,) * agents).reshape(agents, count)
    states = patterns.repeat(count, axis=1)
    actions = np.tile(patterns, count)

    transitions = np.ones((count * count, count))  # From a state and an action to the next state.
    for chance, infected in zip(env.chance_infected_next(states, actions), patterns, strict=True):
        transitions *= np.where(infected, chance[:, None], 1 - chance[:, None])
    choosing = policy.probabilities[policy.index.entries(states), actions].prod(axis=0).reshape(count, count)
    rewards = env.rewards(states, actions)

    # The Bellman equation of the states' values, under the policy.
    state_transitions = np.einsum("sa,sat->st", choosing, transitions.reshape(count, count, count))
    state_rewards = np.einsum("sa,isa->si", choosing, rewards.reshape(agents, count, count))
    values = np.linalg.solve(np.eye(count) - discount * state_transitions, state_rewards)
    return states, actions, rewards + discount * (transitions @ values).T


def truncation_errors(env: Spreading, policy: LocalPolicy, discount: float) -> list[float]:
    """Return, for κ = 0, 1, ..., the most that what lies beyond κ hops changes any agent's Q.

    That is μ(κ) of Definition 6.2.1, and bounds the error of any truncated Q.
    """
    states, actions, q = exact_q(env, policy, discount)
    errors = []
    for within in env.graph.neighbourhoods(len(env.graph)):
        index = FullIndex(within, np.full(len(env.graph), 4))
        entries = index.entries(2 * states + actions).ravel()
        highest = np.full(index.size, -np.inf)
        np.maximum.at(highest, entries, q.ravel())
        errors.append(float((highest[entries] - q.ravel()).max()))
    return errors
