"""Algorithm 10 on shared radios as one would first write it: a loop over agents, with dictionaries."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from ocp_ros.networked.learning.shared_radios import SharedRadios

Step = tuple[Sequence[int], Sequence[int], Sequence[float]]  # Every agent's state, action and reward.


class PlainActorCritic:
    """With κ = 1 and β = 0, and one episode in an iteration."""

    def __init__(
        self, env: SharedRadios, discount: float, actor_rate: float, critic_rate: tuple[float, float]
    ) -> None:
        self._env = env
        self._success = env.success.tolist()
        self._discount = discount
        self._actor_rate = actor_rate
        self._critic_rate = critic_rate
        self._near = [sorted({user for point in points for user in env.users[point]}) for points in env.reach]
        self._random = random.Random(0)
        self.logits = [[[0.0] * (1 + env.life * len(each)) for _ in range(2**env.life)] for each in env.reach]

    def play(self, steps: int) -> list[Step]:
        env = self._env
        states = [self._random.randrange(2**env.life) for _ in env.reach]
        episode: list[Step] = []
        for _ in range(steps):
            actions = []
            sent = {}
            for agent, (state, points) in enumerate(zip(states, env.reach, strict=True)):
                chances = self._chances(agent, state)
                action = self._random.choices(range(len(chances)), chances)[0]
                actions.append(action)
                packet, choice = divmod(action - 1, len(points))
                if action and state >> packet & 1:
                    sent[agent] = (packet, points[choice])
            senders = Counter(point for _, point in sent.values())
            following = list(states)
            rewards = [0.0] * len(states)
            for agent, (packet, point) in sent.items():
                if senders[point] == 1 and self._random.random() < self._success[point]:
                    following[agent] -= 1 << packet
                    rewards[agent] = 1.0
            episode.append((states, actions, rewards))
            states = [
                state >> 1 | (self._random.random() < env.arrival) << (env.life - 1) for state in following
            ]
        return episode

    def learn(self, episode: Sequence[Step]) -> None:
        scale, offset = self._critic_rate
        values = []
        for agent, near in enumerate(self._near):
            keys = [tuple((states[j], actions[j]) for j in near) for states, actions, _ in episode]
            q: dict[object, float] = defaultdict(float)
            for step, (_, _, rewards) in enumerate(episode[:-1]):
                error = rewards[agent] + self._discount * q[keys[step + 1]] - q[keys[step]]
                q[keys[step]] += scale / (step + offset) * error
            values.append([q[key] for key in keys])
        for agent, near in enumerate(self._near):
            chances = [self._chances(agent, state) for state in range(2**self._env.life)]
            for step, (states, actions, _) in enumerate(episode):
                weight = self._actor_rate * self._discount**step * sum(values[j][step] for j in near)
                logits = self.logits[agent][states[agent]]
                for action, chance in enumerate(chances[states[agent]]):
                    logits[action] += weight * ((action == actions[agent]) - chance)

    def _chances(self, agent: int, state: int) -> list[float]:
        logits = self.logits[agent][state]
        highest = max(logits)
        weights = [math.exp(logit - highest) for logit in logits]
        total = sum(weights)
        return [weight / total for weight in weights]
