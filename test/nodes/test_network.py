"""Two hosts, made of network namespaces that reach nothing else, on a link with delay and loss."""

import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.graph import describe
from ocp_ros.nodes.runner import Processes
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.scenarios import load_scenario

ADDRESSES = {"near": "192.0.2.1", "far": "192.0.2.2"}
LISTEN = """
from ocp_ros.nodes.client import Client
with Client("cf", {seconds}, network=True) as cf:
    cf.until(lambda: cf.phase)
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Each host's command prefix. Between them lie 20 ± 5 ms and 3% of loss, each way."""
    if not all(map(shutil.which, ("ip", "vde_switch", "wirefilter"))) or os.geteuid():
        pytest.skip("needs root, iproute2, vde-switch and vde-wirefilter")
    names = {host: f"ocp-{host}-{secrets.token_hex(3)}" for host in ADDRESSES}
    inside = {host: ["ip", "netns", "exec", name] for host, name in names.items()}
    with ExitStack() as stack:
        try:
            for host, name in names.items():
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
                ip(f"-n {name} link set lo up")
                ip(f"-n {name} tuntap add {host} mode tap")
                ip(f"-n {name} address add {ADDRESSES[host]}/24 dev {host}")
                ip(f"-n {name} link set {host} up")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make a network namespace here: {error.stderr.decode().strip()}")

        def serve(host, *command):
            process = subprocess.Popen(
                [*inside[host], *command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.terminate)

        hub = tmp_path_factory.mktemp("link") / "hub"
        serve("near", "vde_switch", "--hub", "--tap", "near", "--sock", hub)
        deadline = time.monotonic() + 20
        while not (hub / "ctl").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        serve("far", "wirefilter", "-v", f"{hub}:tap://far", "-d", "20+5", "-l", "3")
        yield SimpleNamespace(**inside)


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
    with OnHosts(describe(config, tmp_path, network=True), hosts) as processes:
        processes.start()
        assert processes.running["controller"].wait(120) == 0
    log = read_flight(tmp_path)
    assert not log.crashed
    assert not any("Going on without" in event.message for event in log.events)
    assert summarise(log)["gains"]["position_xy"] > 1.3 * np.exp(log.steps[0, RECORD.log_gains][2])


def test_by_default_another_host_cannot_reach_the_graph_even_by_its_address(hosts, tmp_path):
    graph = describe(load_scenario(), tmp_path, start="wait")
    with OnHosts(replace(graph, members=graph.members[:1]), hosts) as processes:
        processes.start()
        assert hears(hosts.near, 60)
        assert not hears(hosts.far, 3, ROS_STATIC_PEERS=ADDRESSES["near"])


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
