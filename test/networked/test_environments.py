"""The two networks that the Scalable Actor Critic learns on."""

import numpy as np
import pytest

pytest.importorskip("pettingzoo")

from pettingzoo.test import parallel_api_test, parallel_seed_test

from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.episodes import evaluate
from ocp_ros.networked.learning.exact import exact_q, truncation_errors
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.shared_radios import SharedRadios, aloha
from ocp_ros.networked.learning.spreading import RandomLinks, Spreading


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [lambda: SharedRadios.grid(2, 2, 2), lambda: Spreading(Graph.grid(2, 3))])
def test_pettingzoos_own_tests_pass(make):
    env = make()
    env.max_cycles = 20
    parallel_api_test(env, num_cycles=30)
    parallel_seed_test(make, num_cycles=30)


@pytest.mark.parametrize(
    ("states", "actions", "rewards", "following"),
    [
        ([3, 3], [1, 0], [1, 0], [1, 1]),  # The urgent packet gets through, and the other user's expires.
        ([3, 3], [2, 0], [1, 0], [0, 1]),
        ([3, 3], [1, 1], [0, 0], [1, 1]),  # A collision.
        ([3, 2], [1, 1], [1, 0], [1, 1]),  # Sending a packet that is not there collides with nothing.
        ([3, 3], [1, 4], [1, 0], [1, 1]),  # The second access point never works.
    ],
)
def test_a_step_of_the_radios(states, actions, rewards, following):
    env = SharedRadios([[0], [0, 1]], success=[1.0, 0.0], arrival=0.0)
    result = env.transition(np.c_[states], np.c_[actions], np.random.default_rng(0))
    assert [column[:, 0].tolist() for column in result] == [following, rewards]


def test_aloha_sends_the_urgent_packet_in_proportion_to_merit():
    policy = aloha(SharedRadios([[0, 1], [1]], success=[0.3, 0.2]), idle_chance=0.2)
    assert policy.probabilities[0] == pytest.approx([1, 0, 0, 0, 0])
    assert policy.probabilities[2] == pytest.approx([0.2, 0, 0, 0.6, 0.2])
    assert policy.probabilities[3] == pytest.approx([0.2, 0.6, 0.2, 0, 0])


def test_a_links_chance_halves_with_each_hop():
    first, second, _ = RandomLinks(Graph.grid(1, 5)).draw(20_000, np.random.default_rng(0))
    counts = np.zeros((5, 5))
    np.add.at(counts, (first, second), 1)
    hops = np.abs(np.subtract.outer(range(5), range(5)))
    np.testing.assert_allclose(counts / 20_000, np.triu(0.5**hops, 1), atol=0.012)


def test_the_spreading_follows_its_exact_chances():
    env = Spreading(Graph.grid(2, 3))
    states = np.c_[[1, 0, 0, 1, 0, 1]]
    actions = np.c_[[0, 1, 0, 1, 0, 0]]
    following, _ = env.transition(
        states.repeat(20_000, 1), actions.repeat(20_000, 1), np.random.default_rng(0)
    )
    assert following.mean(axis=1) == pytest.approx(env.chance_infected_next(states, actions)[:, 0], abs=0.012)


def test_the_exact_q_gives_the_simulated_reward():
    env = Spreading(Graph.grid(1, 4))
    policy = LocalPolicy.uniform(env, env.graph)
    states, _, q = exact_q(env, policy, 0.7)
    chances = np.where(states, 0.3, 0.7).prod(axis=0) / 2**4
    assert evaluate(env, policy, 0.7, episodes=10_000) == pytest.approx((q @ chances).mean(), rel=0.02)


def test_the_truncation_error_falls_with_kappa():
    env = Spreading(Graph.grid(1, 6))
    errors = np.array(truncation_errors(env, LocalPolicy.uniform(env, env.graph), 0.7))
    assert (errors[1:] < 0.75 * errors[:-1]).all()
    assert errors[-1] == 0
