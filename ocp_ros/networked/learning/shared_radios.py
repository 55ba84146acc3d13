"""Users who share access points, and localized ALOHA (section 6.4 of the thesis)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.episodes import evaluate
from ocp_ros.networked.learning.network_env import NetworkEnv
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.tables import Integers
from ocp_ros.settings import InputError

_IDLE_CHANCES = np.linspace(0.0, 0.9, 19)  # What `best_aloha` tries.


class SharedRadios(NetworkEnv):
    """User i can send to the access points `reach[i]`, and earns 1 for each packet that gets through.

    A packet gets through access point y with the chance `success[y]`, if nobody else sends to y in that step.
    One arrives at each user with the chance `arrival`, and is dropped after `life` steps. Users are
    neighbours if they share an access point.

    Bit l of a state says that a packet has l + 1 steps left. Action 0 sends nothing, and action
    1 + l·len(reach[i]) + k sends that packet to reach[i][k].
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "shared_radios_v0", "render_modes": []}

    def __init__(
        self, reach: Sequence[Sequence[int]], success: Sequence[float], life: int = 2, arrival: float = 0.5
    ) -> None:
        self.reach = [list(points) for points in reach]
        self.success = np.array(success, dtype=float)
        self.life = life
        self.arrival = arrival
        if not (all(0 <= chance <= 1 for chance in (*self.success, arrival)) and life >= 1):
            raise InputError("chances must lie from 0 to 1, and a packet must live for a step or more")
        self.users: list[list[int]] = [[] for _ in self.success]  # Of each access point.
        for user, points in enumerate(self.reach):
            if not points or not set(points) <= set(range(len(self.success))):
                raise InputError(f"user {user} must reach some of access points 0 to {len(self.success) - 1}")
            for point in points:
                self.users[point].append(user)
        conflicts = (pair for users in self.users for pair in itertools.combinations(users, 2))
        action_counts = [1 + life * len(points) for points in self.reach]
        super().__init__(Graph(range(len(reach)), conflicts), [2**life] * len(reach), action_counts)

        # For each user's each action, end to end: the packet's bit, and the access point.
        self._first_actions = np.cumsum([0, *action_counts[:-1]])[:, None]
        self._packets = np.concatenate([[0, *np.repeat(1 << np.arange(life), len(each))] for each in reach])
        self._points = np.concatenate([[0, *np.tile(each, life)] for each in reach])

    @classmethod
    def grid(cls, rows: int, columns: int, users_per_cell: int = 1, seed: int = 0) -> SharedRadios:
        """Return the thesis's network: an access point of random quality at each corner of each cell."""
        corners = np.arange((rows + 1) * (columns + 1)).reshape(rows + 1, columns + 1)
        reach = [
            corners[row : row + 2, column : column + 2].ravel().tolist()
            for row, column, _ in itertools.product(range(rows), range(columns), range(users_per_cell))
        ]
        return cls(reach, np.random.default_rng(seed).random(corners.size).tolist())

    def initial_states(self, episodes: int, random: np.random.Generator) -> Integers:
        queued = random.random((len(self.reach), episodes, self.life)) < self.arrival
        return queued @ (1 << np.arange(self.life))

    def transition(
        self, states: Integers, actions: Integers, random: np.random.Generator
    ) -> tuple[Integers, Array]:
        episodes = states.shape[1]
        choices = self._first_actions + actions
        packets = states & self._packets[choices]  # 0 where nothing is sent.
        points = self._points[choices]
        channels = points * episodes + np.arange(episodes)
        senders = np.bincount(channels[packets > 0], minlength=len(self.success) * episodes)
        lucky = random.random(states.shape) < self.success[points]
        delivered = (packets > 0) & (senders[channels] == 1) & lucky
        arrived = random.random(states.shape) < self.arrival
        aged = (states - packets * delivered) >> 1
        return aged + arrived * (1 << (self.life - 1)), delivered.astype(float)


def aloha(env: SharedRadios, idle_chance: float) -> LocalPolicy:
    """Return localized ALOHA: stay idle with this chance, and else send the most urgent packet.

    An access point is picked in proportion to its chance of success over its number of users.
    """
    policy = LocalPolicy.uniform(env, env.graph)
    chances = np.zeros((len(env.reach), 2**env.life, policy.logits.shape[1]))
    chances[:, :, 0] = idle_chance
    chances[:, 0, 0] = 1.0
    for user, points in enumerate(env.reach):
        merits = np.array([env.success[point] / len(env.users[point]) for point in points])
        merits += np.finfo(float).tiny  # Among useless access points, any will do.
        for state in range(1, 2**env.life):
            most_urgent = (state & -state).bit_length() - 1
            first = 1 + most_urgent * len(points)
            chances[user, state, first : first + len(points)] = (1 - idle_chance) * merits / merits.sum()
    with np.errstate(divide="ignore"):
        policy.set_logits(np.log(chances.reshape(policy.logits.shape)))
    return policy


def best_aloha(env: SharedRadios, discount: float, episodes: int = 1000) -> LocalPolicy:
    """Return ALOHA with the chance of idling, in steps of 0.05, that earns most on this network."""
    candidates = (aloha(env, idle_chance) for idle_chance in _IDLE_CHANCES)
    return max(candidates, key=lambda policy: evaluate(env, policy, discount, episodes))
