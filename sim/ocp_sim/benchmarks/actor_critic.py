"""The Scalable Actor Critic's time and memory from 25 to 2,500 agents, and a plain loop's time."""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.actor_critic import ScalableActorCritic
from ocp_ros.networked.learning.shared_radios import SharedRadios
from ocp_ros.networked.learning.spreading import Spreading
from ocp_sim.benchmarks._plain_actor_critic import PlainActorCritic

_SIDES = (5, 10, 25, 50)  # Of the square grids.
_ROUNDS = 3  # The quickest counts.


def run() -> dict[str, Any]:
    """A step is one agent's in one episode: acting, the environment, and its share of the learning."""
    figures: dict[str, Any] = {"shared_radios": {}, "spreading": {}}
    for side in _SIDES:
        name = f"{side * side}_agents"
        figures["shared_radios"][name] = _radios(side)
        figures["spreading"][name] = _measure(Spreading(Graph.grid(side, side)), beta=1)
    return figures


def _radios(side: int) -> dict[str, float]:
    env = SharedRadios.grid(side, side)
    figures = _measure(env, sparse=True)
    single = ScalableActorCritic(env, sparse=True, episodes=1)
    plain = PlainActorCritic(env, single.discount, single.actor_rate, single.critic_rate)
    steps = single.steps + 1
    plain_ns = _nanoseconds(lambda: plain.learn(plain.play(steps))) / steps / len(env.graph)
    single_ns = _nanoseconds(lambda: single.train(1)) / steps / len(env.graph)
    return figures | {
        "plain_loop_step_ns": plain_ns,
        "speedup": plain_ns / figures["step_ns"],
        "speedup_with_one_episode": plain_ns / single_ns,
    }


def _measure(env: Any, **options: Any) -> dict[str, float]:
    tracemalloc.start()
    learner = ScalableActorCritic(env, **options)
    learner.train(1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    steps = (learner.steps + 1) * learner.episodes * len(env.graph)
    return {
        "step_ns": _nanoseconds(lambda: learner.train(1)) / steps,
        "kb_per_agent": peak / 1e3 / len(env.graph),
    }


def _nanoseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_ROUNDS):
        start = time.process_time_ns()
        work()
        times.append(time.process_time_ns() - start)
    return min(times)
