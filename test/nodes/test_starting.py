"""A node that is slow to start says so, and is waited for."""

import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy")

from ocp_ros.nodes import topics
from ocp_ros.nodes.client import Client

SLOW_TUNER = """
import sys
from ocp_ros.nodes import base, tuner_node
base._SLOW_START = 0.0
base._STARTING_PERIOD = 0.02
make = tuner_node.Tuner
tuner_node.Tuner = lambda *arguments, **named: sys.stdin.readline() and make(*arguments, **named)
tuner_node.main()
"""


def test_a_compiling_node_says_so_and_a_client_s_patience_does_not_run_meanwhile(cleanup, monkeypatch):
    namespace = f"slow_{secrets.token_hex(3)}"
    command = [sys.executable, "-c", SLOW_TUNER, "--ros-args", "-r", f"__ns:=/{namespace}"]
    tuner = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, text=True))
    cleanup.callback(tuner.terminate)
    cleanup.callback(tuner.stdin.close)
    cf = cleanup.enter_context(Client(namespace))
    heard = []
    cf.listen(topics.STARTING, heard.append)
    cf.until(lambda: len(heard) > 1 and any(event.kind == "starting" for event in cf.events))
    assert (heard[0].name, heard[0].message[:19]) == ("tuner", "Compiling the tuner")
    with monkeypatch.context() as patch:  # For the client, each announcement takes a second.
        patch.setattr("ocp_ros.nodes.client.time", SimpleNamespace(monotonic=lambda: len(heard)))
        cf._starting_heard = first = len(heard)
        cf.until(lambda: len(heard) > first + 60, timeout=30)
    print(file=tuner.stdin, flush=True)
    assert cf.get("tuner", "tuner.method") == "guarded"
