"""The thesis's Figure 5.4: M-GAPS and follow-the-leader tune MPC's confidence in a prediction that improves.

    python examples/confidence.py [FOLDER]

x⁺ = 2x + u + w, at a cost of x² + u². The disturbance is a sine. Its predictions are very noisy for 100
steps, and then 100 times better. The sizes and the learning rate are those of the authors' experiment.
"""

import sys
from pathlib import Path

import numpy as np

import ocp_ros
from ocp_ros.flights.chart import Chart, Mark
from ocp_ros.flights.figures import save_figure
from ocp_ros.flights.robot_charts import spread
from ocp_ros.predictive.follow_leader import FollowTheLeader

STEPS, IMPROVES, NOISE, SEEDS = 400, 100, 2.0, 40
SYSTEM = ocp_ros.LinearSystem(A=2, B=1, Q=1, R=1)
RATE = 0.4 / (SYSTEM.lqr.P.item() * NOISE * np.sqrt(STEPS))
CONTROLLERS = {
    "M-GAPS": lambda: ocp_ros.ConfidenceMPC(SYSTEM, 5, shared=True, method="mgaps", rate=RATE),
    "follow the leader": lambda: FollowTheLeader(SYSTEM, 30),
}


def run(controller, seed):
    """Return each step's confidence and cost."""
    rng, t = np.random.default_rng(seed), np.arange(STEPS + 30)
    w = np.sin(2 * np.pi * (10 ** rng.uniform(-2, -1) * t + rng.uniform()))
    predicted = w + NOISE * np.where(t < IMPROVES, 1, 0.01) * rng.uniform(-1, 1, t.size)
    x, rows = 0.0, []
    for now in range(STEPS):
        u = controller.step(x, predicted[now:]).item()
        rows.append((controller.confidences.item(), x**2 + u**2))
        x = 2 * x + u + w[now]
    return np.transpose(rows)


def main(folder="figures"):
    runs = {
        name: np.array([run(make(), seed) for seed in range(SEEDS)]) for name, make in CONTROLLERS.items()
    }
    steps, marks = np.arange(STEPS), [Mark(IMPROVES, "predictions improve")]
    charts = [
        Chart(
            title,
            "step",
            label,
            [spread(name, steps, each[:, row], points) for name, each in runs.items()],
            x_marks=marks,
        )
        for row, (title, label, points) in enumerate(
            [("Confidence", "λ", STEPS), ("Cost", "cost per step", 40)]
        )
    ]
    for name, each in runs.items():
        confidence, cost = each[:, :, -100:].mean(axis=(0, 2))
        print(f"{name}: confidence {confidence:.2f} and cost {cost:.3f} over the last 100 steps")
    print(save_figure(charts, Path(folder, "confidence.pdf")))
    return runs


if __name__ == "__main__":
    main(*sys.argv[1:])
