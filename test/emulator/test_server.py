import json
import math
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from fixtures.emulator import wait_until

from ocp_ros.cli.main import main
from ocp_ros.settings import InputError
from ocp_sim.emulator import Emulator, Fault, RadioShare
from ocp_sim.scenarios import load_scenario


@pytest.mark.real_time
def test_unmodified_cflib_connects_to_the_command_logs_and_sets_parameters(cleanup):
    crtp = pytest.importorskip("cflib.crtp")
    from cflib.crazyflie import Crazyflie
    from cflib.crazyflie.log import LogConfig

    command = [sys.executable, "-m", "ocp_ros", "emulate", "--port", "0", "--duration", "600", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = cleanup.enter_context(subprocess.Popen(command, text=True, **pipes))
    cleanup.callback(process.kill)
    uri = process.stderr.readline().partition(" at ")[2].partition(". ")[0]
    assert uri.startswith("udp://127.0.0.1:")

    if not crtp.CLASSES:
        crtp.init_drivers()
    cf = Crazyflie()
    connected = []
    rows = []
    cf.fully_connected.add_callback(connected.append)
    cf.open_link(uri)
    try:
        wait_until(lambda: connected)
        block = LogConfig("battery", 10)
        block.add_variable("pm.vbat")
        block.data_received_cb.add_callback(lambda time, values, block: rows.append(values))
        cf.log.add_config(block)
        block.start()
        cf.param.set_value("pid_rate.roll_kp", 100)
        wait_until(lambda: rows and cf.param.get_value("pid_rate.roll_kp") == "100.0")
        assert rows[0] == {"pm.vbat": pytest.approx(4.2)}
        wait_until(lambda: cf.supervisor.can_fly)
    finally:
        cf.close_link()
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate(timeout=100)[0])["crashed"] is False
    assert process.returncode == 0


def test_a_port_in_use_is_bad_input(capsys):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        assert main(["emulate", "--port", str(taken.getsockname()[1])]) == 2
    assert "already in use" in capsys.readouterr().err


def test_a_fault_is_read_or_refused():
    assert Fault.parse(" Link@5+.3") == Fault("link", 5, 0.3)
    assert Fault.parse("battery@2.5") == Fault("battery", 2.5, math.inf)
    for text, cause in [("link", "NAME@START"), ("link@nan", "NAME@START"), ("lnk@1", "did you mean 'link'")]:
        with pytest.raises(InputError, match=cause):
            Fault.parse(text)


def test_two_kinds_of_positioning_are_refused(capsys):
    assert main(["emulate", "--port", "0", "--positioning", "flow", "--mocap", "/poses"]) == 2
    assert "flow and mocap" in capsys.readouterr().err


def test_the_command_publishes_poses_where_the_vehicle_stands(cleanup):
    rclpy = pytest.importorskip("rclpy")
    from geometry_msgs.msg import PoseStamped

    from ocp_ros.nodes import topics

    topic = f"/poses_{os.getpid()}"
    words = ["emulate", "--port", "0", "--duration", "600", "--mocap", topic, "--set", "plant.start=1,2,0"]
    process = cleanup.enter_context(subprocess.Popen([sys.executable, "-m", "ocp_ros", *words]))
    cleanup.callback(process.terminate)
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    cleanup.callback(rclpy.shutdown, context=context)
    node = rclpy.create_node("listener", context=context)
    executor = rclpy.executors.SingleThreadedExecutor(context=context)
    executor.add_node(node)
    poses = []
    node.create_subscription(PoseStamped, topic, poses.append, topics.newest())
    wait_until(lambda: executor.spin_once(0.05) or poses, timeout=100)
    position = poses[0].pose.position
    assert (position.x, position.y, position.z) == pytest.approx((1, 2, 0), abs=0.002)
    assert poses[0].pose.orientation.w == pytest.approx(1, abs=0.001)


def echo_times(cleanup, count, share=None, **plant):
    """Send this many echoes at once to an emulator that is stepped by hand. Return when each came back."""
    config = load_scenario(overrides={"plant": plant})
    emulator = cleanup.enter_context(closing(Emulator(config, share=share)))
    client = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    client.connect(("127.0.0.1", int(emulator.uri.rpartition(":")[2])))
    for number in range(count):
        client.send(bytes([0xFC, number]))
    times = []
    while len(times) < count and emulator.cf.vehicle.time < 10:
        emulator.advance()
        while select.select([client], [], [], 0)[0]:
            assert client.recv(32) == bytes([0xFC, len(times)])
            times.append(emulator.cf.vehicle.time)
    return times


def test_a_shared_radio_answers_at_the_rate_of_its_share(cleanup):
    assert max(echo_times(cleanup, 30)) == pytest.approx(0.026, abs=0.003)
    assert np.diff(echo_times(cleanup, 30, RadioShare(vehicles=10))) == pytest.approx([0.01] * 29, abs=0.003)
