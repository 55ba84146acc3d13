"""Algorithm 10 of the thesis, with all agents, and many episodes, in each array operation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.episodes import Episodes, play, steps_that_matter
from ocp_ros.networked.learning.policy import LocalPolicy, sizes
from ocp_ros.networked.learning.tables import (
    MAX_BYTES,
    FullIndex,
    Integers,
    VisitedIndex,
    describe_bytes,
    fitting_neighbourhoods,
)
from ocp_ros.settings import InputError

_BYTES_PER_ENTRY = 16  # A value of Q, and a count of the episodes that are at it.
_BYTES_PER_SAMPLE = 120  # Of one agent's one step, in the arrays of an iteration, as measured.
_BYTES_PER_NEIGHBOUR = 32  # In the three matrices of the neighbourhoods.


class ScalableActorCritic:
    """Learns a `policy` for each agent of a PettingZoo parallel environment, from its neighbourhood alone.

    An agent acts on the states within `beta` hops. Its critic, the truncated Q function, sees the states and
    actions within `kappa` hops. `graph` is by default the environment's attribute of that name.

    An iteration plays `episodes` episodes of `steps` steps, updates the critics by temporal differences with
    the step H / (t + t₀) of `critic_rate` = (H, t₀), and takes one step of `actor_rate` up the policy
    gradient.

    With `sparse`, the critics hold only the entries that an iteration visits, and start each one from zero,
    as in the thesis. Otherwise they are whole tables, which are kept from one iteration to the next.
    """

    def __init__(
        self,
        env: Any,
        graph: Any = None,
        *,
        kappa: int = 1,
        beta: int = 0,
        discount: float = 0.7,
        sparse: bool = False,
        episodes: int = 64,
        steps: int | None = None,
        actor_rate: float = 2.0,
        critic_rate: tuple[float, float] = (20.0, 40.0),
        max_bytes: float = MAX_BYTES,
        seed: int = 0,
    ) -> None:
        graph = getattr(env, "graph", None) if graph is None else graph
        if graph is None:
            raise InputError("the environment has no `graph`: pass one, on the agents' names")
        self.graph = Graph.of(graph, env.possible_agents)
        self.env = env
        self.discount = discount
        self.episodes = episodes
        usual_steps = steps_that_matter(discount)
        self.steps = usual_steps if steps is None else steps
        if min(episodes, self.steps) < 1 or actor_rate < 0 or not 0 < critic_rate[0] <= critic_rate[1]:
            raise InputError("episodes and steps must be 1 or more, actor_rate 0 or more, and 0 < H <= t₀")
        self.actor_rate = actor_rate
        self.critic_rate = critic_rate
        self.policy = LocalPolicy.uniform(env, self.graph, beta, max_bytes)
        self._action_counts = sizes(self.policy.action_spaces)
        self._index, self._neighbourhoods = self._make_index(kappa, sparse, max_bytes)
        self._q = np.zeros(self._index.size)
        self._visitors = np.zeros(self._index.size)
        self._random = np.random.default_rng(seed)

    def train(self, iterations: int) -> Array:
        """Improve the policy. Return each iteration's discounted reward, as the mean over the agents."""
        rewards = np.empty(iterations)
        for iteration in range(iterations):
            played = play(self.env, self.policy, self.steps + 1, self.episodes, self._random)
            self.learn(played)
            rewards[iteration] = played.discounted_reward(self.discount)
        return rewards

    def learn(self, played: Episodes) -> None:
        """Take one iteration's step, from episodes of the present policy."""
        entries = self._entries(played.states, played.actions)
        if isinstance(self._index, VisitedIndex):
            self._q[:] = 0.0
        self._update_critics(entries, played)
        gradient = self._gradient(self._q[entries] * played.active, played)
        self.policy.set_logits(self.policy.logits + self.actor_rate * gradient)

    def q_values(self, states: Integers, actions: Integers) -> Array:
        """Return each agent's truncated Q, for each column of all agents' states and actions."""
        if isinstance(self._index, VisitedIndex):
            raise InputError("sparse critics are not kept after their iteration")
        return self._q[self._entries(states[None], actions[None])[0]]

    def _make_index(self, kappa: int, sparse: bool, max_bytes: float) -> tuple[FullIndex | VisitedIndex, Any]:
        """Return the numbering of the critics' entries, and the κ-hop neighbourhoods, if all of it fits."""
        columns = (self.steps + 1) * self.episodes
        data_bytes = _BYTES_PER_SAMPLE * len(self.graph) * columns
        if data_bytes > max_bytes:
            raise InputError(
                f"{self.episodes} episodes of {self.steps} steps need {describe_bytes(data_bytes)}, "
                f"and max_bytes is {describe_bytes(max_bytes)}: play fewer episodes in an iteration"
            )
        if not sparse:
            counts = sizes(self.policy.state_spaces) * self._action_counts
            advice = ", or pass sparse=True to hold only the entries that are visited"
            within = fitting_neighbourhoods(
                self.graph, "kappa", kappa, counts, _BYTES_PER_ENTRY, max_bytes, advice
            )
            return FullIndex(within, counts), within.astype(float)
        for within in self.graph.neighbourhoods(kappa):
            if (needed := data_bytes + _BYTES_PER_NEIGHBOUR * within.nnz) > max_bytes:
                raise InputError(
                    f"kappa = {kappa} needs at least {describe_bytes(needed)}, "
                    f"and max_bytes is {describe_bytes(max_bytes)}: lower kappa"
                )
        return VisitedIndex(within, columns), within.astype(float)

    def _entries(self, states: Integers, actions: Integers) -> Integers:
        """Return the entry of each agent's critic, in the shape (steps, agents, episodes)."""
        steps, agents, episodes = states.shape
        pairs = (states * self._action_counts[:, None] + actions).transpose(1, 0, 2).reshape(agents, -1)
        entries = self._index.entries(pairs).reshape(agents, steps, episodes)
        return np.ascontiguousarray(entries.transpose(1, 0, 2))

    def _update_critics(self, entries: Integers, played: Episodes) -> None:
        """TD(0), a step at a time. Episodes that are at one entry together share one update, their mean."""
        q = self._q
        visitors = self._visitors
        scale, offset = self.critic_rate
        for step in range(len(entries) - 1):
            active = played.active[step]
            here = entries[step][active]
            future = q[entries[step + 1]] * played.active[step + 1]
            errors = (played.rewards[step] + self.discount * future)[active] - q[here]
            np.add.at(visitors, here, 1.0)
            np.add.at(q, here, scale / (step + offset) * errors / visitors[here])
            visitors[here] = 0.0

    def _gradient(self, q_values: Array, played: Episodes) -> Array:
        """Return Σ_t γᵗ (Σ_j Q̂_j) ∇ log ζ_i, with j within κ hops of i, as the mean over the episodes.

        The thesis divides by the number of agents. Without that, one `actor_rate` serves any network.
        """
        weights = np.array([self._neighbourhoods @ values for values in q_values])
        if self.episodes > 1:  # The other episodes' mean is a baseline: it lowers the noise, with no bias.
            weights -= weights.mean(axis=2, keepdims=True)
            weights /= self.episodes - 1
        weights *= (self.discount ** np.arange(len(weights)))[:, None, None] * played.active
        probabilities = self.policy.probabilities
        cells = played.rows * probabilities.shape[1] + played.actions
        taken = np.bincount(cells.ravel(), weights.ravel(), probabilities.size).reshape(probabilities.shape)
        return taken - probabilities * taken.sum(axis=1, keepdims=True)
