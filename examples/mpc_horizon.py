"""MPC's dynamic regret falls exponentially with its horizon (thesis section 3.2).

    python examples/mpc_horizon.py [FOLDER]

An inverted pendulum with limits on its torque and speed tracks a moving target in a wind, while its mass
changes. The predictions are exact, so all the regret comes from looking only so far ahead.
"""

import sys
from pathlib import Path

import casadi as ca
import numpy as np

import ocp_ros
from ocp_ros.flights.chart import GREY, Chart, Series
from ocp_ros.flights.figures import save_figure

DT = 0.1  # s

x, torque = ca.SX.sym("x", 2), ca.SX.sym("torque")
target, wind, mass = ca.SX.sym("target"), ca.SX.sym("wind"), ca.SX.sym("mass")
problem = ocp_ros.ControlProblem(
    state=x,
    action=torque,
    inputs=ca.vertcat(target, wind, mass),
    dynamics=x + DT * ca.vertcat(x[1], 4 * ca.sin(x[0]) + (torque + wind) / mass),
    cost=(x[0] - target) ** 2 + 0.05 * x[1] ** 2 + 0.01 * torque**2,
    terminal_cost=5 * (x[0] - target) ** 2 + 0.5 * x[1] ** 2,
    constraints=ca.vertcat(x[1] - 0.8, -x[1] - 0.8),
    lower=-3.5,
    upper=3.5,
)
time = DT * np.arange(121)
inputs = np.column_stack(
    [0.5 * np.sign(np.sin(time + 0.05)), 0.5 * np.sin(3 * time), 1 + 0.3 * np.sin(time / 2)]
)


def main(folder="figures"):
    study = ocp_ros.horizon_study(problem, start=[0, 0], inputs=inputs, horizons=range(2, 23, 2))
    k, line = study.horizons, study.scale * study.decay**study.horizons
    series = [
        Series("MPC", k, study.regret, "points"),
        Series(f"× {study.decay:.2f} a step", k, line, "dashed", GREY),
    ]
    chart = Chart("Against the offline optimum", "horizon (steps)", "dynamic regret", series, log_y=True)
    print(f"Each further step of horizon multiplies the regret by {study.decay:.2f}.")
    print(f"A horizon of {study.horizon_for(0.01)} comes within 1% of the optimal cost.")
    print(save_figure(chart, Path(folder, "mpc_horizon.pdf")))
    return study


if __name__ == "__main__":
    main(*sys.argv[1:])
