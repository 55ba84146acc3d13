"""Two hosts, made of network namespaces that reach nothing else, on a link with delay and loss."""

import os
import subprocess
import sys

import numpy as np
import pytest
from fixtures.hosts import ADDRESSES

pytest.importorskip("rclpy")

from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.graph import describe
from ocp_ros.nodes.runner import Processes
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.scenarios import load_scenario

LISTEN = """
from ocp_ros.nodes.client import Client
with Client("cf", {seconds}, network=True) as cf:
    cf.until(lambda: cf.phase)
"""


class OnHosts(Processes):
    """The tuner runs on the far host, and the rest on the near one."""

    def __init__(self, graph, hosts):
        super().__init__(graph)
        self.hosts = hosts

    def command(self, member):
        return [*(self.hosts.far if member.name == "tuner" else self.hosts.near), *super().command(member)]


def hears(host, seconds, **environment):
    command = [*host, sys.executable, "-c", LISTEN.format(seconds=seconds)]
    return not subprocess.run(command, env=os.environ | environment, capture_output=True).returncode


def test_a_tuner_on_another_host_improves_the_gains(hosts, tmp_path):
    config = load_scenario(
        "detuned", overrides={"flight.duration": 8.2, "flight.height": 0.8, "safety.timeout": 2}
    )
    with OnHosts(describe(config, tmp_path, network=True, sim={"speed": 2.0}), hosts) as processes:
        processes.start()
        assert processes.running["controller"].wait(120) == 0
    log = read_flight(tmp_path)
    assert not log.crashed
    assert not any("Going on without" in event.message for event in log.events)
    assert summarise(log)["gains"]["position_xy"] > 1.3 * np.exp(log.steps[0, RECORD.log_gains][2])


@pytest.mark.parametrize("network", [False, True])
def test_a_sourced_ros_does_not_open_a_lone_node_and_only_our_option_does(hosts, network):
    command = [sys.executable, "-m", "ocp_ros.nodes.controller_node", "--ros-args", "-r", "__ns:=/cf"]
    sourced = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    with subprocess.Popen([*hosts.near, *command, *["-p", "network:=true"] * network], env=sourced) as node:
        try:
            assert hears(hosts.near, 60)
            assert hears(hosts.far, 60 if network else 3, ROS_STATIC_PEERS=ADDRESSES["near"]) == network
        finally:
            node.terminate()
