"""Prediction power is not accuracy: the thesis's Examples 4.3.2 and 4.B.1, with Figures 4.2 to 4.4.

    python examples/forecast_power.py [FOLDER]

In 4.3.2, two forecasts have the same error but save different costs. In 4.B.1, two save the same cost but
have different errors. The folder also gets 4.3.2's data and system, for `ocp prediction-power`.
"""

import sys
from pathlib import Path

import numpy as np
import yaml

import ocp_ros
from ocp_ros.flights.chart import GREY, Chart, Series
from ocp_ros.flights.figures import save_figure
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.predictive.power import closed_form_power, conditional_covariance

MATRICES = {"A": [[1, 0.1], [0, 1]], "B": [[0], [0.1]], "Q": [[1, 0], [0, 1]], "R": [[1]]}
SYSTEM = ocp_ros.LinearSystem(**MATRICES)
THETAS = {"V(I)": np.eye(2), "V(θ)": np.array([[1, 0.8], [0, 0.6]])}
ROWS = 80_000


def forecast_of(w, theta, rho, rng):
    """Return V(θ) = ρ θ W + ε, whose covariance is the identity, as W's is."""
    noise = np.linalg.cholesky(np.eye(2) - rho**2 * theta @ theta.T)
    return rho * w @ theta.T + rng.normal(size=w.shape) @ noise.T


def theory(theta, rho):
    return closed_form_power(SYSTEM, rho**2 * theta.T @ theta)


def same_error(rng):
    """Example 4.3.2. Return the measured powers for each ρ, and the charts."""
    rhos, w = np.linspace(0, 0.7, 8), rng.normal(size=(ROWS, 2))
    powers, errors, savings = {}, [], []
    for name, theta in THETAS.items():
        found = [ocp_ros.series_power(SYSTEM, w, forecast_of(w, theta, rho, rng), memory=4) for rho in rhos]
        powers[name], band = found, np.transpose([power.interval for power in found])
        errors.append(Series(name, rhos, [power.mse for power in found], "points"))
        savings.append(
            Series(name, rhos, [power.power_per_step for power in found], "points", band=tuple(band))
        )
        savings.append(
            Series(f"{name}, Theorem 4.3.1", rhos, [theory(theta, rho) for rho in rhos], "dashed", GREY)
        )
    return powers, [
        Chart("4.3.2: the same error", "ρ", "mean-square error", errors),
        Chart("4.3.2: different power", "ρ", "cost saved per step", savings),
    ]


def same_power(rng, runs=20_000, steps=10):
    """Example 4.B.1, by Algorithms 4 and 5. Return each forecast's power and error by step, and charts."""
    system = ocp_ros.LinearSystem(A=1, B=1, Q=1, R=1)
    p, f = system.lqr.P.item(), system.lqr.F.item()
    first, second, third = rng.normal(size=(3, runs, steps + 1))
    w = (first + second + third)[:, :-1]
    forecasts = {
        "V(1)": np.stack([second[:, :-1], first[:, 1:]], axis=2),
        "V(2)": (p * (first + second)[:, :-1] + f * p * first[:, 1:])[:, :, None],
    }
    # The first and last steps are left out: one has no history, and the other no future.
    powers = {name: ocp_ros.prediction_power(system, w, v, memory=4)[1:-1] for name, v in forecasts.items()}
    errors = {name: [_error(w, v, t) for t in range(1, steps - 1)] for name, v in forecasts.items()}
    t = np.arange(1, steps - 1)
    return (
        powers,
        errors,
        [
            Chart(title, "step", label, [Series(name, t, each, "points") for name, each in values.items()])
            for title, label, values in (
                ("4.B.1: different error", "mean-square error", errors),
                ("4.B.1: the same power", "cost saved", powers),
            )
        ],
    )


def _error(w, v, t):
    history = np.hstack([w[:, :t], v[:, : t + 1].reshape(len(w), -1)])
    return conditional_covariance([history], w[:, t : t + 1]).item()


def main(folder="figures"):
    rng = np.random.default_rng(0)
    by_rho, charts = same_error(rng)
    powers, errors, more = same_power(rng)
    for name, theta in THETAS.items():
        power = by_rho[name][5]
        print(f"4.3.2, ρ = 0.5, {name}: MSE {power.mse:.3f}, power {power.power_per_step:.3f}", end=" ")
        print(f"(Theorem 4.3.1: {theory(theta, 0.5):.3f})")
    for name in powers:
        print(f"4.B.1, {name}: MSE {np.mean(errors[name]):.3f}, power {powers[name].mean():.3f}")
    print(save_figure(charts + more, Path(folder, "forecast_power.pdf"), columns=2))

    w = rng.normal(size=(ROWS, 2))
    table = np.hstack([w, *(forecast_of(w, theta, 0.5, rng) for theta in THETAS.values())])
    write_csv(Path(folder, "forecasts.csv"), ("w0", "w1", "a0", "a1", "b0", "b1"), table.round(5).tolist())
    Path(folder, "system.yaml").write_text(
        yaml.safe_dump({"version": 1, **MATRICES}, default_flow_style=None)
    )
    return by_rho, powers, errors


if __name__ == "__main__":
    main(*sys.argv[1:])
