"""Goals and streamed references on one real graph. Each test begins with the vehicle hovering at HOME."""

import math
import pathlib
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Quaternion, Transform, Vector3
from rclpy.duration import Duration
from std_srvs.srv import Empty
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.quadrotor.mission.goals import Outcome
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.trajectories.path import Path

HOME = (0.0, 0.0, 0.5)


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph("hover", start="wait", nodes=("sim", "controller"))


@pytest.fixture
def cf(graph):
    client = graph.client
    commander = client.commander
    if client.step().thrust == 0:
        client.until(lambda: commander.take_off(HOME[2], 1.0).wait().succeeded)
    assert commander.go_to(HOME, heading=0.0).wait().succeeded
    return client


def trajectory(*points, frame="", rotation=1.0):
    """Return a message of (time, x, y, z) points."""
    message = MultiDOFJointTrajectory()
    message.header.frame_id = frame
    for time, x, y, z in points:
        transform = Transform(translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(w=rotation))
        point = MultiDOFJointTrajectoryPoint(transforms=[transform])
        point.time_from_start = Duration(seconds=time).to_msg()
        message.points.append(point)
    return message


@pytest.fixture
def stream(cf):
    """Publishes on `reference`, reliably and once the controller is known to hear it."""
    publisher = cf.node.create_publisher(topics.REFERENCE.type, topics.REFERENCE.name, 1)
    heard = len(cf.events)
    name = f"probe_{heard}"
    probe = trajectory((0.0, 0.0, 0.0, 0.0), frame=name)
    cf.until(lambda: publisher.publish(probe) or any(name in event.message for event in cf.events[heard:]))
    yield publisher.publish
    cf.node.destroy_publisher(publisher)


def test_a_goal_is_awaited_pre_empted_or_refused_with_its_reason(cf):
    commander = cf.commander
    far = commander.go_to((1.0, 0.0, 0.5), duration=600)
    outside = commander.go_to((9.0, 0.0, 0.5)).progress
    assert outside.outcome is Outcome.REFUSED
    assert "too far along +x" in outside.message
    assert not far.progress.done
    assert commander.go_to((0.0, 0.2, 0.6), duration=1.5).wait().succeeded
    assert far.wait().outcome is Outcome.PREEMPTED
    assert commander.position == pytest.approx((0.0, 0.2, 0.6), abs=0.05)


def test_a_path_is_flown_and_a_loop_is_cancelled(cf):
    assert cf.commander.fly_path(Path([0, 1.5], [HOME, (0.3, 0.0, 0.5)])).wait().succeeded
    assert cf.commander.position == pytest.approx((0.3, 0.0, 0.5), abs=0.05)
    looping = cf.commander.fly_path("circle", laps=0, size=0.3)
    cf.commander.cancel()
    assert looping.wait().outcome is Outcome.PREEMPTED


def test_rviz_s_goal_keeps_the_height(cf):
    publisher = cf.node.create_publisher(topics.GOAL_POSE.type, topics.GOAL_POSE.name, topics.latched(1))
    goal = geometry.to_pose(0.0, (0.2, 0.0, 0.0), (0, 0, 0, 1))
    cf.until(lambda: publisher.publish(goal) or cf.step().target_position[0] > 1e-9 or cf.sleep(0.2))
    cf.until(lambda: math.dist(cf.step().position, (0.2, 0.0, 0.5)) < 0.03)


def test_a_landing_ends_the_running_goal(cf):
    running = cf.commander.go_to((1.0, 0.0, 0.5), duration=600)
    cf.request(Empty, "/all/land", Empty.Request())  # As a gamepad asks for it.
    assert running.wait().outcome is Outcome.PREEMPTED
    cf.until(lambda: cf.phase == "landed" and cf.step().thrust == 0)
    assert "on the ground" in cf.commander.go_to(HOME).progress.message


def test_a_stop_fails_the_goal_and_a_reset_brings_the_wreck_back(cf):
    assert not cf.call("reset")[0]
    running = cf.commander.go_to((1.0, 0.0, 0.5), duration=600)
    assert cf.call("stop")[0]
    assert running.wait().outcome is Outcome.FAILED
    cf.until(lambda: cf.vehicle.values["crashed"])
    cf.until(lambda: "reset" in cf.call("take_off")[1])
    assert cf.call("reset")[0]
    cf.until(lambda: cf.commander.take_off(0.3, 1.0).wait().succeeded)
    assert not cf.vehicle.values["crashed"]


@pytest.mark.parametrize("count", [3, 201])
def test_every_point_of_a_streamed_trajectory_is_flown_at_its_time(cf, stream, count):
    times = np.linspace(0, 2, count)
    points = [
        (t, 0.3 * math.sin(math.pi * t / 2) ** 2, 0.2 * math.sin(math.pi * t / 4) ** 2, 0.5) for t in times
    ]
    steps = []
    subscription = cf.listen(topics.STEPS, lambda message: steps.extend(messages.rows(message, RECORD)))
    cf.until(lambda: steps)
    stream(trajectory(*points))
    cf.until(lambda: math.dist(steps[-1][RECORD.asked_position], (0.0, 0.2, 0.5)) < 0.005)
    cf.node.destroy_subscription(subscription)
    asked = np.array(steps)[:, RECORD.asked_position]
    time = np.array(steps)[:, RECORD.time]
    furthest = asked[:, 0].argmax()
    arrived = (np.linalg.norm(asked - (0.0, 0.2, 0.5), axis=1) < 0.005).argmax()
    assert asked[furthest, 0] == pytest.approx(0.3, abs=0.01)
    assert time[arrived] - time[furthest] == pytest.approx(0.92, abs=0.1)


def test_a_point_in_base_link_is_relative_to_the_vehicle(cf, stream):
    assert cf.commander.go_to((0.2, 0.0, 0.5), heading=math.pi / 2).wait().succeeded
    stream(trajectory((1.0, 0.3, 0.0, 0.0), frame="base_link"))
    cf.until(lambda: math.dist(cf.step().position, (0.2, 0.3, 0.5)) < 0.06)


def test_single_points_are_followed(cf, stream):
    cf.until(
        lambda: (
            stream(trajectory((0.0, 0.3, 0.0, 0.7))) or math.dist(cf.step().position, (0.3, 0, 0.7)) < 0.05
        )
    )


def test_a_reference_that_cannot_be_understood_is_refused_and_the_hover_goes_on(cf, stream):
    for message, cause in [
        (trajectory((0.0, 1.0, 0.0, 0.5), frame="map"), "'map'"),
        (trajectory((0.0, 1.0, 0.0, 0.5), rotation=1e200), "unit quaternion"),
        (trajectory((0.0, 1e200, 0.0, 0.5)), "not finite"),
        (trajectory((1.0, 1.0, 0.0, 0.5), (0.5, 0.0, 0.0, 0.5)), "times"),
    ]:
        cf.until(lambda: stream(message) or any(cause in event.message for event in cf.events))  # noqa: B023
    assert cf.step().position == pytest.approx(HOME, abs=0.05)


def test_an_example_script_flies_the_graph_as_it_does_a_simulation(cf, graph):
    assert cf.commander.land().wait().succeeded
    example = pathlib.Path(__file__).parents[2] / "examples" / "figure8.py"
    steps = []
    subscription = cf.listen(topics.STEPS, lambda message: steps.extend(messages.rows(message, RECORD)))
    cf.until(lambda: cf.call("check")[0] and steps)
    with subprocess.Popen([sys.executable, example, graph.namespace]) as script:
        cf.until(lambda: script.poll() is not None, timeout=120)
    cf.node.destroy_subscription(subscription)
    assert script.returncode == 0
    assert np.ptp(np.array(steps)[:, RECORD.position][:, 0]) > 1
    cf.until(lambda: cf.phase == "landed")
    assert cf.status.values["failure"] is None
