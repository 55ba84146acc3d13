"""Fly every enabled robot of a crazyflies.yaml. Nothing spins until /all/take_off or /all/tune is called."""

from ocp_ros.cli.launching import launch_description


def generate_launch_description():
    return launch_description(
        "--all",
        "--wait",
        without=("namespace", "remote_tuner"),
        crazyswarm=(None, "The fleet's crazyflies.yaml"),
        scenario=("", "Simulate the robots in this scenario, such as hover, and use no radio"),
        vehicle=("", "cf21, cf21_upgrade, cf21_brushless, or a YAML file, for robots that name none"),
        mocap=("", "Topic of motion-capture poses: /poses, or one with {name} in it"),
        allow_unguarded=("false", "Allow the tuners mgaps, difftune and orpf, which can crash"),
    )
