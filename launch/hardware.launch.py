"""Fly a Crazyflie. Nothing spins until the take_off service is called, and then it hovers."""

from ocp_ros.cli.launching import launch_description


def generate_launch_description():
    return launch_description(
        "--wait",
        uri=(None, "The Crazyflie's address, such as radio://0/80/2M/E7E7E7E7E7"),
        vehicle=(None, "cf21, cf21_upgrade, cf21_brushless, or a YAML file"),
        mocap=("", "Topic of motion-capture poses to forward to the Crazyflie"),
        body=("", "The vehicle's name, if that topic is a NamedPoseArray"),
        allow_unguarded=("false", "Allow the tuners mgaps, difftune and orpf, which can crash"),
    )
