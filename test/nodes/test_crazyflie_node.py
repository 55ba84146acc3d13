"""The real graph, in its own processes, flying the emulator through real cflib."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from fixtures.emulator import config_for, publish_poses, wait_until

pytest.importorskip("cflib")
pytest.importorskip("rclpy")

from geometry_msgs.msg import Point, Pose
from std_srvs.srv import Empty, Trigger

from ocp_ros.nodes.client import Client
from ocp_ros.nodes.motion_capture import pick
from ocp_ros.nodes.topics import STATE

ALONE = {"wait_for": ("vehicle",)}  # With no tuner and no recorder.


@pytest.fixture
def fly(start_graph):
    def start(emulator, settings=None, start="take_off"):
        config = config_for(emulator, settings)
        return start_graph(
            config=config, hardware={}, controller=ALONE, start=start, nodes=("controller", "crazyflie")
        )

    return start


def hovering(graph):
    graph.client.until(lambda: graph.client.phase == "trajectory")


def exits(graph):
    wait_until(lambda: len(graph.processes.statuses()) == 2)
    return graph.processes.statuses()


def test_services_fly_twice_on_motion_capture_and_ctrl_c_lands(fly, emulate, cleanup):
    emulator = emulate(
        "cf21_brushless",
        {"plant.start": (1, 2, 0), "plant.heading": 2.5, "plant.crash_speed": 5},
        positioning="mocap",
    )
    found = dict(emulator.cf.parameters)
    graph = fly(emulator, {"crazyflie.mocap": "pose_in"}, start="wait")
    client = graph.client
    client.until(lambda: client.phase == "idle")
    client.until(lambda: "no pose is arriving on pose_in" in client.call("take_off")[1])
    assert max(emulator.cf.motors) == 0

    publish_poses(emulator, client.node, "pose_in")
    cleanup.callback(setattr, emulator, "on_pose", None)
    client.until(lambda: client.vehicle.values.get("mocap_age", 1) < 0.1)
    assert client.call("take_off") == (True, "Taking off.")
    client.until(lambda: client.vehicle.values["flying"])
    assert client.call("stop")[0]
    client.until(lambda: client.phase == "stopped" and max(emulator.cf.motors) == 0)
    client.until(lambda: not client.vehicle.values["flying"])

    assert client.call("take_off") == (True, "Taking off.")
    hovering(graph)
    stamp = client.next(STATE).header.stamp
    assert 0 < time.time() - stamp.sec - 1e-9 * stamp.nanosec < 60  # ROS time, and not its uptime.
    client.until(lambda: client.vehicle.values["armed"])
    figures = client.vehicle.values
    assert 3.7 < figures["battery_v"] < 4.2
    assert (figures["sensing"], figures["simulated"], figures["emulated"]) == ("mocap", False, True)
    step = client.step()
    assert step.pose_position == pytest.approx(emulator.position, abs=0.1)
    assert step.specific_force[2] == pytest.approx(9.81, abs=2)
    assert emulator.position == pytest.approx([1, 2, 0.5], abs=0.15)

    graph.processes.send(signal.SIGINT)
    assert exits(graph) == {"controller": 0, "crazyflie": 0}
    assert emulator.position[2] < 0.03
    assert not emulator.crashed
    assert emulator.cf.parameters == found


def test_an_emergency_locks_the_vehicle_with_no_controller(emulate, start_graph):
    emulator = emulate(protocol=8)
    client = start_graph(config=config_for(emulator), hardware={}, nodes=["crazyflie"]).client
    client.request(Empty, "emergency", Empty.Request())
    wait_until(lambda: emulator.cf.supervisor.stop_requested)


def test_checks_follow_live_settings_and_a_stop_calls_off_every_waiting_take_off(emulate, fly):
    emulator = emulate("cf21_brushless", {"plant.battery": 0.2})
    client = fly(emulator, start="wait").client
    client.until(lambda: client.phase == "idle")
    assert client.get("crazyflie", "crazyflie.uri") == emulator.uri
    client.until(lambda: "charge or change it" in client.call("check")[1])
    assert client.set("controller", {"safety.take_off_battery": 3.2, "trajectory.name": "line"})[0]
    ok, message = client.call("check")
    assert ok and "line is inside the fence" in message

    take_off = client.node.create_client(Trigger, "take_off")
    client.until(take_off.service_is_ready)
    emulator.inject("positioning")  # Which keeps the checks busy, once the estimate is in doubt.
    emulator.inject("reboot")
    client.until(lambda: client.vehicle.message != "Ready")
    client.until(lambda: client.vehicle.message == "Ready")
    answers = [take_off.call_async(Trigger.Request()) for _ in range(2)]  # A double click.
    client.until(lambda: answers[1].done() and len(emulator.cf.logs.blocks) > 2)  # The checks have begun.
    assert client.call("stop")[0]
    emulator.inject("positioning", 0)
    client.until(lambda: all(answer.done() for answer in answers))
    assert "called off" in answers[0].result().message
    assert "being prepared" in answers[1].result().message
    assert "ready" in client.call("check")[1]  # Which waits its turn behind the take-off's checks.
    assert emulator.highest < 0.02
    assert not emulator.cf.supervisor.armed


def test_an_error_in_the_node_is_followed_by_a_descent(emulate, start_graph, monkeypatch):
    faulty = (
        "from ocp_ros.nodes.crazyflie_node import CrazyflieNode as Node, main; drain = Node.drain\n"
        "def fail(node, events):\n"
        "    if any(s.position[2] > 0.9 for s in node.backend.connection.feed.states):\n"
        "        Node.drain = drain; 1 / 0\n"
        "    drain(node, events)\n"
        "Node.drain = fail; main()"
    )
    graph = start_graph(
        config=config_for(emulator := emulate(), {"flight.height": 1.0}),
        hardware={},
        controller=ALONE,
        nodes=["controller"],
    )
    command = graph.processes.command
    monkeypatch.setattr(graph.processes, "command", lambda m: [sys.executable, "-c", faulty, *command(m)[3:]])
    graph.processes.start("crazyflie")
    assert wait_until(lambda: graph.processes.statuses().get("crazyflie"), 90) == 1
    assert emulator.highest > 0.85
    assert emulator.position[2] < 0.03
    assert not emulator.crashed


def test_a_body_is_picked_by_name_and_a_lost_one_names_the_others():
    forwarded = []
    mocap = SimpleNamespace(forward=lambda *pose: forwarded.append(pose))
    bodies = [SimpleNamespace(name=f"cf{n}", pose=Pose(position=Point(x=float(n)))) for n in (1, 2)]
    pick(SimpleNamespace(poses=bodies), "cf2", mocap)
    pick(SimpleNamespace(poses=bodies[:1]), "cf2", mocap)
    assert forwarded == [((2, 0, 0), (0, 0, 0, 1))]
    assert mocap.bodies == ["cf1"]


def test_ocp_tune_flies_on_motion_capture(emulate, cleanup, tmp_path):
    emulator = emulate(settings={"plant.payload": 0.015}, positioning="mocap")
    namespace = f"tune_{emulator.uri[-5:]}"
    publish_poses(emulator, cleanup.enter_context(Client(namespace)).node, "pose_in")
    cleanup.callback(setattr, emulator, "on_pose", None)
    options = f"--vehicle cf21_upgrade --mocap pose_in --space 3x3x2 --json --namespace {namespace}"
    command = [sys.executable, "-m", "ocp_ros", "tune", emulator.uri, *options.split(), "--out", tmp_path]
    keyboard, terminal = os.openpty()
    cleanup.callback(os.close, keyboard)
    cleanup.callback(os.close, terminal)
    os.write(keyboard, b"yes\n")
    process = cleanup.enter_context(subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE))
    cleanup.callback(process.send_signal, signal.SIGQUIT)
    result = json.loads(process.communicate(timeout=240)[0])
    assert (process.returncode, result["failure"], emulator.crashed) == (0, None, False)
    assert result["after_rms_error_m"] < 0.02
    assert result["airborne_s"] < 60
    assert emulator.highest < 2
    assert Path(result["out"], "gains.yaml").exists() == result["better"]
