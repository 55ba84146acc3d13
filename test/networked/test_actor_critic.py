"""The Scalable Actor Critic."""

import importlib
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("pettingzoo")

import pettingzoo
from gymnasium import spaces

from ocp_ros import InputError
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.actor_critic import ScalableActorCritic
from ocp_ros.networked.learning.episodes import evaluate, play
from ocp_ros.networked.learning.exact import exact_q
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.shared_radios import SharedRadios, best_aloha
from ocp_ros.networked.learning.spreading import Spreading
from ocp_sim.benchmarks._plain_actor_critic import PlainActorCritic


class Echo(pettingzoo.ParallelEnv):
    """A user's own environment: two agents who earn 1 for naming the other's first bit, for three steps."""

    possible_agents = (("left", 0), ("right", 1))

    def observation_space(self, agent):
        return spaces.MultiBinary(2)

    def action_space(self, agent):
        return spaces.Discrete(2 + agent[1], start=5)

    def reset(self, seed=None, options=None):
        self.random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.bits = self.random.integers(2, size=(2, 2))
        return dict(zip(self.possible_agents, self.bits, strict=True))

    def step(self, actions):
        assert all(self.action_space(agent).contains(actions[agent]) for agent in self.agents)
        rewards = {agent: float(actions[agent] == 5 + self.bits[1 - agent[1], 0]) for agent in self.agents}
        self.steps += 1
        self.agents = self.agents if self.steps < 3 else []
        return self.observe(), rewards, {}, {}, {}


@pytest.mark.parametrize("sparse", [True, False])
def test_an_iteration_is_that_of_a_plain_loop(sparse):
    env = SharedRadios([[0], [0, 1], [1], [2]], [0.9, 0.8, 0.7], life=1)
    learner = ScalableActorCritic(env, sparse=sparse, episodes=1, steps=60)
    plain = PlainActorCritic(env, learner.discount, learner.actor_rate, learner.critic_rate)
    for seed in range(3 if sparse else 1):  # Whole tables are kept between iterations, unlike the loop's.
        played = play(env, learner.policy, 61, 1, np.random.default_rng(seed))
        learner.learn(played)
        plain.learn(
            list(zip(played.states[..., 0], played.actions[..., 0], played.rewards[..., 0], strict=True))
        )
    expected = np.concatenate([np.ravel(each) for each in plain.logits])
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(
        learner.policy.logits[np.isfinite(learner.policy.logits)], expected, atol=1e-12
    )


def test_the_critic_nears_the_exact_q_as_kappa_grows():
    env = Spreading(Graph.grid(1, 3))
    errors = []
    for kappa in range(3):
        learner = ScalableActorCritic(env, kappa=kappa, actor_rate=0, episodes=1000, critic_rate=(2, 40))
        learner.train(30)
        states, actions, exact = exact_q(env, learner.policy, learner.discount)
        errors.append(np.sqrt(np.mean((learner.q_values(states, actions) - exact) ** 2)))
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < errors[0] / 4


@pytest.mark.parametrize("shape", [(5, 5, 1), (3, 4, 2)])
def test_it_beats_the_best_aloha(shape):
    env = SharedRadios.grid(*shape)
    learner = ScalableActorCritic(env, sparse=True)
    learner.train(200)
    assert evaluate(env, learner.policy, 0.7, 500) > 1.1 * evaluate(env, best_aloha(env, 0.7, 100), 0.7, 500)


def test_a_users_environment_is_learned_saved_and_loaded(tmp_path):
    env = Echo()
    learner = ScalableActorCritic(env, [env.possible_agents], beta=1, episodes=16, actor_rate=10)
    learner.train(60)
    assert evaluate(env, learner.policy, 0.7, 100) > 0.9 * (1 + 0.7 + 0.49)

    learner.policy.save(tmp_path / "policy")
    loaded = LocalPolicy.load(tmp_path / "policy")
    np.testing.assert_array_equal(loaded.logits, learner.policy.logits)
    observations = {("left", 0): np.array([0, 1]), ("right", 1): np.array([1, 1])}
    assert loaded.act(observations, np.random.default_rng(0)) == {("left", 0): 6, ("right", 1): 5}


@pytest.mark.parametrize("content", [b"", b"not an archive", b"PK\x03\x04 cut short"])
def test_a_damaged_policy_is_refused(tmp_path, content):
    (tmp_path / "policy").write_bytes(content)
    with pytest.raises(InputError, match="not a saved policy"):
        LocalPolicy.load(tmp_path / "policy")


def test_tables_that_would_not_fit_are_refused_with_their_size():
    env = Spreading(Graph.grid(1, 3))
    with pytest.raises(InputError, match=r"kappa = 1 needs tables of 0.00154 MB"):  # 16 B × (16 + 64 + 16)
        ScalableActorCritic(env, kappa=1, episodes=1, steps=1, max_bytes=1000)
    with pytest.raises(InputError, match=r"kappa = 40 needs tables of at least .* GB .*sparse=True"):
        ScalableActorCritic(SharedRadios.grid(5, 5), kappa=40)
    with pytest.raises(InputError, match="beta = 2 needs tables"):
        ScalableActorCritic(SharedRadios.grid(5, 5), beta=2, sparse=True)


def test_the_example_writes_its_figure(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    importlib.import_module("networked_learning").main(tmp_path, seeds=1, iterations=5)
    assert "Best ALOHA" in (tmp_path / "networked_learning.csv").read_text(encoding="utf-8")
