"""The generic tuner node, beside the example's controller and beside the test's own publisher."""

import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy")

EXAMPLES = Path(__file__).parents[2] / "examples"
NODE = [sys.executable, "-m", "ocp_ros.nodes.robot_tuner", "--ros-args"]


@pytest.fixture
def tuner():
    """A running tuner of the wheeled robot, and a node in its namespace with what it has published."""
    from rclpy.executors import SingleThreadedExecutor
    from std_msgs.msg import Float64MultiArray

    from ocp_ros.nodes.robot_topics import PARAMETERS, STEPS

    namespace, context = f"/test_{secrets.token_hex(3)}", rclpy.Context()
    words = ["-p", f"robot:={EXAMPLES / 'wheeled_robot.py'}", "-r", f"__ns:={namespace}"]
    with subprocess.Popen([*NODE, *words]) as process:
        try:
            rclpy.init(context=context)
            node = rclpy.create_node("test", namespace=namespace, context=context)
            executor = SingleThreadedExecutor(context=context)
            executor.add_node(node)
            node.heard, publisher = [], node.create_publisher(STEPS.type, STEPS.name, STEPS.qos)
            node.create_subscription(
                PARAMETERS.type, PARAMETERS.name, lambda m: node.heard.append(m.data), PARAMETERS.qos
            )
            node.send = lambda rows: publisher.publish(Float64MultiArray(data=np.ravel(rows).tolist()))

            def until(condition):
                deadline = time.monotonic() + 180
                while not condition():
                    assert time.monotonic() < deadline
                    assert process.poll() is None
                    executor.spin_once(0.05)

            node.until = until
            until(lambda: publisher.get_subscription_count() and node.count_publishers(PARAMETERS.name))
            yield node
            node.destroy_node()
        finally:
            context.try_shutdown()
            process.terminate()
    assert process.returncode == 0


def test_the_wheeled_robot_improves_over_ros(tuner):
    remap = ["--ros-args", "-r", f"__ns:={tuner.get_namespace()}"]
    command = [sys.executable, EXAMPLES / "wheeled_robot_node.py", "100", "25", *remap]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as controller:
        try:  # The controller waits for neither discovery nor the tuner, so the laps that it takes vary.
            errors = (float(re.search(r"([\d.]+) cm", lap)[1]) for lap in controller.stdout)
            first = next(errors)
            assert any(error < first / 3 for error in errors)
        finally:
            controller.kill()


def test_it_starts_from_the_controllers_parameters_and_survives_bad_rows(tuner, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from wheeled_robot import figure_8, robot

    from ocp_ros import make_tuner

    gains, expected = [3.0, 6.0, 4.0], make_tuner(robot.problem)
    states = robot.run(robot.policy("fixed"), schedule=lambda t: gains, steps=1500).states
    expected.reset(gains)
    for t, state in enumerate(states):
        expected.step_with(gains, state, figure_8(t))
    assert expected.parameters.tolist() != gains
    tuner.send([1.0, 2.0])
    tuner.send(np.full(14, np.nan))
    tuner.send([[t, *state, *figure_8(t), *gains] for t, state in enumerate(states)])
    tuner.until(lambda: tuner.heard)
    np.testing.assert_allclose(tuner.heard[-1], expected.parameters)


def test_a_missing_file_is_one_line():
    ended = subprocess.run([*NODE, "-p", "robot:=absent.py"], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (2, "absent.py is not a file\n")
