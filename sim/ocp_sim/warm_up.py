"""Compile a default flight's kernels ahead of time: `python -m ocp_sim.warm_up`."""

from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

if __name__ == "__main__":
    config = load_scenario()
    Simulation(config)
    Tuner(config.without("plant"), prepare=True)
