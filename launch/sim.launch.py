"""Fly a simulated quadcopter while its gains are tuned."""

from ocp_ros.cli.launching import launch_description


def generate_launch_description():
    return launch_description(
        scenario=("figure8", "figure8, detuned, payload, fan, hover, or a YAML file"),
        vehicle=("", "ideal, cf21, cf21_upgrade, cf21_brushless, or a YAML file; by default the scenario's"),
        duration=("", "Seconds on the trajectory; 0, the default with the panel, flies until told to land"),
        seed=("0", "Seed of everything random"),
        wait=("false", "Wait for the take_off service, and stay up after landing"),
        use_sim_time=("false", "Run on the simulator's /clock"),
    )
