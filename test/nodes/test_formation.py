"""A formation whose two vehicles each run a graph and a planner of their own."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
from fixtures.real_time import favoured

pytest.importorskip("rclpy")

from ocp_ros import load_config
from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes.graph import Member, describe
from ocp_ros.nodes.remote_fleet import RemoteFleet
from ocp_ros.nodes.runner import Processes
from ocp_ros.quadrotor.mission import TakeOff
from ocp_sim.scenarios import load_scenario

HOMES = {"near": (0.0, -0.75, 0.0), "far": (0.0, 0.75, 0.0)}
# A busy machine may hold a node up for longer than a real flight could bear. That is not what is tested.
SETTINGS = {"safety.timeout": 10.0, "safety.space": (20.0, 6.0, 2.5), "flight.height": 0.5}
LEADER = """
import json, sys
from ocp_ros import Path, load_config
from ocp_ros.fleet import tasks
from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes import topics
from ocp_ros.nodes.client import Client
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.remote_fleet import RemoteFleet

homes, settings, network = json.loads(sys.argv[1])
heard = {}

def on_diagnostics(message):
    for status in message.status:
        if others := Report.from_message(status).values.get("heard"):
            heard[status.name.strip("/").split("/")[0]] = others

roster = Roster(homes, load_config("cf21_upgrade", settings))
with Client("all", network=network) as listener, RemoteFleet(roster, 1000, network) as fleet:
    listener.listen(topics.DIAGNOSTICS, on_diagnostics)
    members = fleet.coordinator.members.values()
    there_and_back = Path([0, 10, 20], [[0, 0, 0.5], [4, 0, 0.5], [0, 0, 0.5]])
    ticket = fleet.start(tasks.Formation("line", there_and_back, spacing=2.0, duration=1000))
    while not ticket.progress.done and (len(heard) < 2 or min(m.fix.position[0] for m in members) < 0.5):
        fleet.sleep(0.1)
        listener.sleep(0.0)
    places = {each.name: each.seen.target.tolist() for each in members}
    outcome = ticket.progress.outcome.value
print(json.dumps([outcome, heard, places, fleet.coordinator.states, fleet.coordinator.outcome()["events"]]))
"""


class OnHost(Processes):
    def __init__(self, graph, host):
        super().__init__(graph)
        self.host = host

    def command(self, member):
        return [*self.host, *super().command(member)]


def start_vehicle(stack, folder, name, host=()):
    """Start a simulated vehicle's graph and planner, until `stack` closes. `host` is a command's prefix."""
    config = load_scenario(
        "hover", overrides=SETTINGS | {"plant.start": HOMES[name], "plant.sensing": "clean"}
    )
    graph = describe(
        config, folder, start="wait", once=False, namespace=name, network=bool(host), tuner=False
    )
    planner = Member("formation", "ocp_ros.nodes.formation", {"safety.timeout": SETTINGS["safety.timeout"]})
    members = [member for member in graph.members if member.name != "recorder"]
    processes = stack.enter_context(OnHost(replace(graph, members=(*members, planner)), host))
    stack.callback(processes.send, signal.SIGQUIT)
    processes.start()
    return processes


def fly(folder, hosts):
    """Return what the leader saw. `hosts` has each vehicle's command prefix."""
    network = any(hosts.values())
    with favoured(), ExitStack() as stack:
        for name in HOMES:
            start_vehicle(stack, folder, name, hosts[name])
        command = [*hosts["near"], sys.executable, "-c", LEADER, json.dumps([HOMES, SETTINGS, network])]
        leader = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert leader.returncode == 0, leader.stderr
    return json.loads(leader.stdout)


def check(outcome, heard, places, states, events):
    assert outcome == "running"
    assert heard == {"near": "far", "far": "near"}
    assert places["far"][1] - places["near"][1] == pytest.approx(2.0, abs=0.2)
    assert states == {"near": "landed", "far": "landed"}, events


def test_separate_graphs_hear_each_others_plans_and_carry_their_shape_along(tmp_path):
    check(*fly(tmp_path, {"near": [], "far": []}))


@pytest.mark.real_time
def test_they_do_so_on_two_hosts_through_delay_and_loss(hosts, tmp_path):
    check(*fly(tmp_path, vars(hosts)))


def test_the_leader_does_not_wait_for_ever_on_a_standing_vehicle_whose_graph_has_gone(tmp_path):
    with ExitStack() as stack:
        processes = start_vehicle(stack, tmp_path, "near")
        roster = Roster({"near": HOMES["near"]}, load_config("cf21_upgrade", SETTINGS))
        fleet = stack.enter_context(RemoteFleet(roster, 300))
        member = fleet.coordinator.members["near"]
        processes.running["controller"].kill()
        processes.running["controller"].wait()
        member.patience = 0.1
        progress = member.start(TakeOff(0.5))
        fleet._client.until(lambda: member.dropped)
        assert not progress.succeeded
    assert fleet.coordinator.states == {"near": "failed"}
