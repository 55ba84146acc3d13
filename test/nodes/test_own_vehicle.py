"""Vehicles that are neither the simulator nor a Crazyflie: on a `Backend`, and on plain topics."""

import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import Imu

from ocp_ros import State, load_config
from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.nodes.wire import MeasurementWire
from ocp_ros.quadrotor.records import RECORD

EXAMPLES = Path(__file__).parents[2] / "examples"
PROFILE = EXAMPLES / "hummingbird.yaml"


@pytest.mark.real_time
def test_the_example_bridge_flies_and_its_watchdog_lands_it(start_graph, cleanup):
    pytest.importorskip("rotorpy")
    namespace = f"own_{secrets.token_hex(3)}"
    ros = ["--ros-args", "-r", f"__ns:=/{namespace}", "-p", f"vehicle:={PROFILE}"]
    bridge = cleanup.enter_context(
        subprocess.Popen([sys.executable, EXAMPLES / "hummingbird_bridge.py", *ros])
    )
    cleanup.callback(bridge.send_signal, signal.SIGQUIT)
    config = load_config(PROFILE, {"flight.height": 0.6, "trajectory.name": "hover"})
    graph = start_graph(
        config=config, own_vehicle=True, namespace=namespace, start="wait", nodes=("controller", "tuner")
    )
    cf = graph.client

    cf.until(lambda: "thrust: the thrust is 3.06 times the weight" in cf.call("check")[1])
    ok, reason = cf.set("tuner", {"tuner.method": "mgaps"})
    assert not ok
    assert "allow-unguarded" in reason
    assert cf.commander.take_off(0.6).wait().succeeded
    assert cf.commander.go_to((0.5, 0.0, 0.6), heading=1.0).wait().succeeded
    assert cf.commander.position == pytest.approx((0.5, 0.0, 0.6), abs=0.03)

    sinking = []
    cf.listen(topics.STATE, lambda message: sinking.append(-message.twist.twist.linear.z))
    graph.processes.running["controller"].kill()
    cf.until(lambda: "controller is silent" in cf.vehicle.values.get("fault", ""))
    cf.until(lambda: not cf.vehicle.values["flying"])
    assert cf.next(topics.STATE).pose.pose.position.z < 0.01
    assert max(sinking) < 1.5
    assert not cf.vehicle.values["crashed"]


def test_plain_topics_are_answered_and_count_as_a_real_vehicle_until_they_say_otherwise(start_graph):
    config = load_config(PROFILE, {"tuner.method": "mgaps"})
    cf = start_graph(config=config, own_vehicle=True, start="wait", nodes=["controller"]).client
    publishers = {
        topic.name: cf.node.create_publisher(topic.type, topic.name, 1)
        for topic in (topics.IMU, topics.STATE, topics.MOCAP, topics.VEHICLE)
    }
    stamps = [100.0]

    def stand():
        stamps.append(stamps[-1] + 0.01)
        imu = Imu()
        imu.header.stamp = messages.to_stamp(stamps[-1])
        imu.linear_acceleration.z = 9.8
        publishers["imu"].publish(imu)
        publishers["mocap_pose"].publish(geometry.to_pose(0.0, (1, 2, 0.001), (0, 0, 0, 1)))
        publishers["odom"].publish(geometry.to_odometry(State(0.0, (1, 2, 0)), stamps[-1], "whatever"))

    cf.node.create_timer(0.01, stand)
    cf.until(lambda: (cf.step().specific_force[2], cf.step().pose_position[2]) == (9.8, 0.001))
    command = topics.COMMAND_FIELDS.split(cf.next(topics.COMMAND).data)
    assert command.thrust == 0
    assert min(abs(command.stamp - stamp) for stamp in stamps) < 1e-6
    assert "allow-unguarded" in cf.call("take_off")[1]

    simulated = Report(OK, "Ready", {"simulated": True}).to_message("bridge", "")
    cf.until(lambda: publishers["vehicle"].publish(simulated) or cf.call("take_off")[0])


def test_states_that_come_again_as_tables_after_odom_are_no_jump_of_the_clock(start_graph):
    graph = start_graph(config=load_config(PROFILE), own_vehicle=True, start="wait", nodes=["controller"])
    cf = graph.client
    odometry = cf.node.create_publisher(topics.STATE.type, topics.STATE.name, 1)
    tables = cf.node.create_publisher(topics.MEASUREMENTS.type, topics.MEASUREMENTS.name, 1)
    times = []
    cf.listen(topics.STEPS, lambda message: times.extend(messages.rows(message, RECORD)[:, RECORD.time]))
    states = [State(100 + k / 100, (0, 0, 0)) for k in range(61)]
    cf.until(lambda: odometry.publish(geometry.to_odometry(states[50], states[50].time, "")) or times)
    backlog = MeasurementWire("").encode(states, now=100.6)
    cf.until(lambda: tables.publish(backlog) or len(times) > 1)
    assert times[:2] == pytest.approx([100.5, 100.51])
