"""The Scalable Actor Critic on shared radios and on a spreading network (thesis Figures 6.2, 6.3 and 6.5).

    python examples/networked_learning.py [FOLDER]

Each seed draws a network of its own. A last figure shows what truncating Q loses, on a line of seven agents.
"""

import sys
import time
from pathlib import Path

import numpy as np

from ocp_ros.flights.chart import GREY, Chart, Series
from ocp_ros.flights.figures import save_figure
from ocp_ros.networked.graph import Graph
from ocp_ros.networked.learning.actor_critic import ScalableActorCritic
from ocp_ros.networked.learning.episodes import evaluate
from ocp_ros.networked.learning.exact import truncation_errors
from ocp_ros.networked.learning.policy import LocalPolicy
from ocp_ros.networked.learning.shared_radios import SharedRadios, best_aloha
from ocp_ros.networked.learning.spreading import Spreading

DISCOUNT = 0.7  # γ, as in section 6.4 of the thesis.
EVALUATION_SEED = 1  # ALOHA is tuned on the episodes of seed 0.


def radios(rows, columns, users, seed):
    env = SharedRadios.grid(rows, columns, users, seed)
    learner = ScalableActorCritic(env, kappa=1, discount=DISCOUNT, sparse=True, seed=seed)
    return learner, best_aloha(env, DISCOUNT)


def spreading(seed):
    env = Spreading(Graph.grid(5, 5), seed)
    learner = ScalableActorCritic(
        env, kappa=1, beta=1, discount=DISCOUNT, episodes=256, actor_rate=1, critic_rate=(10, 40), seed=seed
    )
    always_protect = LocalPolicy.uniform(env, env.graph)
    always_protect.set_logits(always_protect.logits + np.array([-np.inf, 0.0]))
    return learner, always_protect


def learning_curve(title, baseline_name, make, seeds, iterations):
    """Train on each seed, print the results, and return their chart."""
    curves = []
    learned = []
    baselines = []
    seconds = []
    for seed in range(seeds):
        learner, baseline = make(seed)
        start = time.process_time()
        curves.append(learner.train(iterations))
        seconds.append(time.process_time() - start)
        learned.append(evaluate(learner.env, learner.policy, DISCOUNT, seed=EVALUATION_SEED))
        baselines.append(evaluate(learner.env, baseline, DISCOUNT, seed=EVALUATION_SEED))
    curves = np.array(curves)
    margins = np.subtract(learned, baselines)
    print(
        f"{title}: from {curves[:, 0].mean():.2f} to {np.mean(learned):.2f} in {max(seconds):.1f} s. "
        f"{baseline_name}: {np.mean(baselines):.2f}. Margins: {margins.min():+.2f} to {margins.max():+.2f}."
    )
    band = (curves.min(axis=0), curves.max(axis=0))
    series = [
        Series("Scalable Actor Critic", np.arange(iterations), curves.mean(axis=0), band=band),
        Series(baseline_name, [0, iterations - 1], [np.mean(baselines)] * 2, "dashed", GREY),
    ]
    return Chart(title, "iteration", "discounted reward per agent", series)


def truncation():
    env = Spreading(Graph.grid(1, 7))
    errors = truncation_errors(env, LocalPolicy.uniform(env, env.graph), DISCOUNT)
    print("The truncated Q's largest error, from κ = 0:", ", ".join(f"{error:.2f}" for error in errors))
    series = [Series("exact", range(len(errors) - 1), errors[:-1], "points")]  # The last κ truncates nothing.
    return Chart("Truncating Q", "κ (hops)", "largest error", series, log_y=True)


def main(folder="figures", seeds=5, iterations=500):
    cases = [
        ("5 × 5 cells, 1 user each", "Best ALOHA", lambda seed: radios(5, 5, 1, seed)),
        ("3 × 4 cells, 2 users each", "Best ALOHA", lambda seed: radios(3, 4, 2, seed)),
        ("Spreading on 5 × 5", "Always protect", spreading),
    ]
    charts = [learning_curve(*case, seeds, iterations) for case in cases]
    print(save_figure([*charts, truncation()], Path(folder, "networked_learning.pdf")))


if __name__ == "__main__":
    main(*sys.argv[1:2])
