"""The thesis's Figures 5.5 to 5.9: M-GAPS finds the optimal predictive policy, knowing no distribution.

    python examples/predictive_policy.py [FOLDER]

The system and forecasts are Example 4.3.2's, at ρ = 0.5. The policy is u = −K x + M v, and M starts at zero.
What it comes to save is the forecast's prediction power.
"""

import sys
from pathlib import Path

import casadi as ca
import numpy as np
from forecast_power import SYSTEM, THETAS, forecast_of, theory

import ocp_ros
from ocp_ros.flights.chart import GREY, Chart, Mark, Series
from ocp_ros.flights.figures import save_figure

RHO, RATE, STEPS = 0.5, 1e-4, 150_000

x, u, v, m = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("v", 2), ca.SX.sym("M", 2)
problem = ocp_ros.Problem(
    state=x,
    action=u,
    parameters=m,
    inputs=v,
    dynamics=SYSTEM.A @ x + SYSTEM.B @ u,
    policy=-SYSTEM.lqr.K @ x + ca.dot(m, v),
    cost=ca.sumsqr(x) + u**2,
    initial=0,
)


def run(w, forecasts, method, **options):
    def plant(t, x, u, rng):
        return x[0] + 0.1 * x[1] + w[t, 0], x[1] + 0.1 * u[0] + w[t, 1]

    robot = ocp_ros.Robot(problem, plant=plant, inputs=lambda t, x, rng: forecasts[t], steps=STEPS)
    return robot.run(robot.policy(method, **options))


def optimal(theta):
    """Return Proposition 4.3.1's M, from E[w | v] = ρ θᵀ v."""
    return -(SYSTEM.lqr.G @ SYSTEM.lqr.PE @ (RHO * theta.T))[0]


def main(folder="figures"):
    rng = np.random.default_rng(0)
    w = rng.normal(size=(STEPS, 2))
    without = run(w, np.zeros_like(w), "fixed").costs
    runs = {
        name: run(w, forecast_of(w, theta, RHO, rng), "mgaps", rate=RATE) for name, theta in THETAS.items()
    }
    t = np.arange(2000, STEPS, 500)

    def average(costs):
        return np.cumsum(costs)[t] / (t + 1)

    charts, savings = [], []
    for name, theta in THETAS.items():
        costs, learned, power = runs[name].costs, runs[name].parameters, theory(theta, RHO)
        series = [
            Series("M-GAPS", t / 1e3, average(costs)),
            Series("no forecast", t / 1e3, average(without), colour=GREY),
        ]
        best = Mark(np.trace(SYSTEM.lqr.P) - power, "")
        charts.append(
            Chart(
                f"{name}: cost, and the optimal", "thousand steps", "average so far", series, y_marks=[best]
            )
        )
        series = [Series(f"M[{i}]", np.arange(0, STEPS, 500) / 1e3, learned[::500, i]) for i in range(2)]
        marks = [Mark(value, "") for value in optimal(theta)]
        charts.append(
            Chart(f"{name}: policy, and the optimal", "thousand steps", "entry", series, y_marks=marks)
        )
        savings.append(Series(name, t / 1e3, average(without - costs)))
        saved, mean = (without - costs)[STEPS // 5 :].mean(), learned[STEPS // 5 :].mean(axis=0)
        print(f"{name}: M = {mean.round(2)}, against the optimal {optimal(theta).round(2)};", end=" ")
        print(f"it saves {saved:.2f} a step, against a power of {power:.2f}.")
    marks = [Mark(theory(theta, RHO), f"power of {name}") for name, theta in THETAS.items()]
    charts.append(Chart("Cost saved", "thousand steps", "average so far", savings, y_marks=marks))
    print(save_figure(charts, Path(folder, "predictive_policy.pdf"), columns=2))
    return without, runs


if __name__ == "__main__":
    main(*sys.argv[1:])
