"""Fly a vehicle of your own, whose bridge you start. Nothing spins until the take_off service is called."""

from ocp_ros.cli.launching import launch_description


def generate_launch_description():
    return launch_description(
        "--own-vehicle",
        "--wait",
        vehicle=(None, "The vehicle's profile, a YAML file"),
        allow_unguarded=("false", "Allow the tuners mgaps, difftune and orpf, which can crash"),
    )
