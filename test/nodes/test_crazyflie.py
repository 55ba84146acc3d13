"""The real graph, in its own processes, flying the emulator through real cflib."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from fixtures.emulator import config_for, make_emulator, motion_capture, wait_until

pytest.importorskip("cflib")
pytest.importorskip("rclpy")

from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from std_srvs.srv import Empty, Trigger

from ocp_ros.nodes.motion_capture import pick
from ocp_ros.nodes.topics import STATE
from ocp_sim.emulator.supervisor import Stage

ALONE = {"wait_for": ("vehicle",)}  # With no tuner and no recorder.


@pytest.fixture(scope="module", autouse=True)
def tuning(request, tmp_path_factory):
    """A whole `ocp tune`, which flies while the other tests of this file run."""
    if not any(getattr(item, "function", None) is test_ocp_tune for item in request.session.items):
        yield None
        return
    with ExitStack() as stack:
        emulator = stack.enter_context(make_emulator(settings={"plant.payload": 0.015}))
        options = f"--vehicle cf21_upgrade --space 3x3x2 --yes --json --namespace tune_{emulator.uri[-5:]}"
        command = [sys.executable, "-m", "ocp_ros", "tune", emulator.uri, *options.split()]
        process = subprocess.Popen(
            [*command, "--out", tmp_path_factory.mktemp("tune")], stdout=subprocess.PIPE
        )
        stack.enter_context(process)
        stack.callback(process.send_signal, signal.SIGQUIT)
        yield emulator, process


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
    wait_until(lambda: len(graph.processes.statuses()) == 2, 30)
    return graph.processes.statuses()


def test_services_fly_twice_on_motion_capture_and_ctrl_c_lands(fly, emulate, cleanup):
    emulator = emulate(
        "cf21_brushless", {"plant.start": (1, 2, 0), "plant.heading": 2.5}, positioning="mocap"
    )
    found = dict(emulator.cf.parameters)
    graph = fly(emulator, {"crazyflie.mocap": "pose_in"}, start="wait")
    client = graph.client
    client.until(lambda: client.phase == "idle")
    assert client.call("stop")[0]  # Which discovers the service: the stop below must come while it is low.
    ok, why = client.call("take_off")
    assert not ok and "no pose is arriving on pose_in" in why
    assert max(emulator.cf.motors) == 0

    publisher = client.node.create_publisher(PoseStamped, "pose_in", 1)

    def publish(position, attitude):  # With no stamp, as some systems do.
        orientation = Quaternion(**dict(zip("xyzw", attitude, strict=True)))
        point = Point(**dict(zip("xyz", position, strict=True)))
        publisher.publish(PoseStamped(pose=Pose(position=point, orientation=orientation)))

    cleanup.enter_context(motion_capture(emulator, publish))
    client.until(lambda: client.vehicle.values.get("mocap_age", 1) < 0.1)
    assert client.call("take_off") == (True, "Taking off.")
    client.until(lambda: emulator.position[2] > 0.05)
    assert client.call("stop")[0]
    client.until(lambda: client.phase == "stopped" and max(emulator.cf.motors) == 0)

    assert client.call("take_off") == (True, "Taking off.")
    hovering(graph)
    stamp = client.next(STATE).header.stamp
    assert 0 < time.time() - stamp.sec - 1e-9 * stamp.nanosec < 1
    client.until(lambda: client.vehicle.values["armed"])
    figures = client.vehicle.values
    assert 3.7 < figures["battery_v"] < 4.2 and figures["round_trip_ms"] > 16 and figures["loss"] < 0.5
    assert emulator.position == pytest.approx([1, 2, 0.5], abs=0.15)

    graph.processes.send(signal.SIGINT)
    assert exits(graph) == {"controller": 0, "crazyflie": 0}
    assert emulator.position[2] == 0 and not emulator.crashed
    assert emulator.cf.parameters == found


def test_a_killed_controller_is_followed_by_a_descent_and_emergency_still_answers(emulate, fly):
    hovering(graph := fly(emulator := emulate(protocol=8)))
    graph.processes.running["controller"].kill()
    graph.client.until(lambda: "controller is silent" in graph.client.vehicle.values.get("fault", ""))
    wait_until(lambda: max(emulator.cf.motors) == 0)
    assert emulator.position[2] < 0.05 and not emulator.crashed
    graph.client.request(Empty, "emergency", Empty.Request())
    wait_until(lambda: emulator.cf.supervisor.stop_requested)


def test_checks_follow_live_settings_and_a_stop_calls_off_every_waiting_take_off(emulate, fly):
    emulator = emulate("cf21_brushless", {"plant.battery": 0.2})
    client = fly(emulator, start="wait").client
    client.until(lambda: client.phase == "idle")
    assert client.get("crazyflie", "crazyflie.uri") == emulator.uri
    assert "charge or change it" in client.call("check")[1]
    assert client.set("controller", {"safety.take_off_battery": 3.2, "trajectory.name": "line"})[0]
    ok, message = client.call("check")
    assert ok and "line is inside the fence" in message

    take_off = client.node.create_client(Trigger, "take_off")
    client.until(take_off.service_is_ready)
    emulator.inject("positioning")  # Which keeps the checks busy, once the estimate is in doubt.
    emulator.inject("reboot")
    client.until(lambda: not emulator.cf.logs.blocks)
    client.until(lambda: emulator.cf.logs.blocks)
    answers = [take_off.call_async(Trigger.Request()) for _ in range(2)]  # A double click.
    client.until(lambda: len(emulator.cf.logs.blocks) > 1)  # The checks have begun.
    assert client.call("stop")[0]
    emulator.inject("positioning", 0)
    client.until(lambda: all(answer.done() for answer in answers))
    assert all("called off" in answer.result().message for answer in answers)
    assert emulator.highest == 0 and not emulator.cf.supervisor.armed


def test_a_refused_automatic_take_off_ends_the_node_as_failed(emulate, fly):
    graph = fly(emulate(settings={"plant.battery": 0.2}))
    assert wait_until(graph.processes.statuses, 60) == {"crazyflie": 1}


def test_a_second_ctrl_c_cuts(emulate, fly):
    hovering(graph := fly(emulator := emulate(), {"flight.height": 1.2}))
    graph.processes.send(signal.SIGINT)
    graph.client.until(lambda: graph.client.phase != "trajectory")
    time.sleep(0.3)  # Any sooner, it would be taken for an echo of the first.
    graph.processes.send(signal.SIGINT)
    wait_until(lambda: max(emulator.cf.motors) == 0)
    assert emulator.position[2] > 0.5
    graph.client.until(lambda: graph.client.vehicle.values["crashed"])


def test_a_killed_node_leaves_the_firmwares_watchdog_to_stop_a_climb(emulate, fly):
    graph = fly(emulator := emulate())
    wait_until(lambda: emulator.position[2] > 0.1, 60)
    graph.processes.running["crazyflie"].kill()
    supervisor = emulator.cf.supervisor
    wait_until(lambda: supervisor.stage is Stage.LOCKED)
    assert supervisor._entered - supervisor.watchdog_fed <= 1080


def test_an_error_in_the_node_is_followed_by_a_descent(emulate, start_graph, monkeypatch):
    faulty = (
        "from ocp_ros.nodes.crazyflie import CrazyflieNode as Node, main; tick = Node._tick\n"
        "def fail(node):\n"
        "    if any(s.position[2] > 0.9 for s in node.bridge.connection.feed.states):\n"
        "        Node._tick = tick; 1 / 0\n"
        "    tick(node)\n"
        "Node._tick = fail; main()"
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
    assert emulator.highest > 0.85 and emulator.position[2] == 0 and not emulator.crashed


def test_a_body_is_picked_by_name_and_a_lost_one_names_the_others():
    forwarded = []
    mocap = SimpleNamespace(forward=lambda *pose: forwarded.append(pose))
    bodies = [SimpleNamespace(name=f"cf{n}", pose=Pose(position=Point(x=float(n)))) for n in (1, 2)]
    pick(SimpleNamespace(poses=bodies), "cf2", mocap)
    pick(SimpleNamespace(poses=bodies[:1]), "cf2", mocap)
    assert forwarded == [((2, 0, 0), (0, 0, 0, 1))]
    assert mocap.bodies == ["cf1"]


def test_ocp_tune(tuning):
    emulator, process = tuning
    result = json.loads(process.communicate(timeout=150)[0])
    assert (process.returncode, result["failure"], emulator.crashed) == (0, None, False)
    assert result["after_rms_error_m"] < 0.02
    assert result["airborne_s"] < 60 and emulator.highest < 2
    assert Path(result["out"], "gains.yaml").exists() == result["better"]
