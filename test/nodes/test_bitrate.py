"""The bitrate node, beside the test's own publishers."""

import secrets
import subprocess
import sys
import time

import pytest

rclpy = pytest.importorskip("rclpy")

NODE = [sys.executable, "-m", "ocp_ros.nodes.bitrate", "--ros-args"]
SETTINGS = ["bitrates:=[300000,750000,3000000]", "interval:=0.05", "max_buffer:=0.5", "timeout:=1.0"]


def test_the_bitrate_follows_the_link_and_falls_when_the_inputs_stop():
    from rclpy.executors import SingleThreadedExecutor
    from std_msgs.msg import Float64

    from ocp_ros.nodes.bitrate import BITRATE, BUFFER, THROUGHPUT

    namespace = f"/test_{secrets.token_hex(3)}"
    context = rclpy.Context()
    words = [word for setting in SETTINGS for word in ("-p", setting)]
    with subprocess.Popen([*NODE, *words, "-r", f"__ns:={namespace}"]) as process:
        try:
            rclpy.init(context=context)
            node = rclpy.create_node("test", namespace=namespace, context=context)
            executor = SingleThreadedExecutor(context=context)
            executor.add_node(node)
            heard = []
            node.create_subscription(Float64, BITRATE.name, lambda m: heard.append(m.data), BITRATE.qos)
            publishers = [
                node.create_publisher(Float64, each.name, each.qos) for each in (THROUGHPUT, BUFFER)
            ]

            def send_until(bitrate, *values):
                heard.clear()
                deadline = time.monotonic() + 60
                while bitrate not in heard:
                    assert time.monotonic() < deadline
                    assert process.poll() is None
                    for publisher, value in zip(publishers, values, strict=False):
                        publisher.publish(Float64(data=value))
                    executor.spin_once(0.02)

            send_until(300e3)
            send_until(3e6, 20e6, 0.45)
            send_until(300e3, float("nan"), -1.0)  # Neither counts as heard.
            node.destroy_node()
        finally:
            context.try_shutdown()
            process.terminate()
    assert process.returncode == 0


def test_a_bad_ladder_is_one_line():
    ended = subprocess.run([*NODE, "-p", "bitrates:=[2,1]"], capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert ended.stderr == "the bitrates must be above 0, and rise from each to the next\n"
