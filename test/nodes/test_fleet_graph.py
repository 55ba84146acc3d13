"""A fleet's processes, and three simulated vehicles that fly in them."""

import signal
import sys
from dataclasses import replace

import pytest
from fixtures.graph import PATIENT
from fixtures.real_time import favoured

from ocp_ros import load_config
from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes.fleet_graph import describe_fleet
from ocp_sim.scenarios import load_scenario

HOMES = {"ant": (0, 0, 0), "bee": (1, 0, 0), "cricket": (0, 1, 0)}
# A controller that raises an error once it is asked for another gain.
FAULTY = """
from ocp_ros.nodes import fleet_controller, fleet_process
fleet_controller.FleetController.configure = lambda *_: 1 / 0
fleet_process.main()
"""


def test_each_radio_has_one_process_whose_end_is_not_the_fleet_s(tmp_path):
    uris = ("radio://0/80/2M/E7E7E7E701", "radio://1/90/2M/E7E7E7E702", "radio://0/80/2M/E7E7E7E703")
    configs = {
        name: load_config("cf21", {"crazyflie.uri": uri}) for name, uri in zip(HOMES, uris, strict=True)
    }
    members = {member.name: member for member in describe_fleet(Roster(HOMES, configs), tmp_path).members}
    assert set(members) == {"controllers", "tuners", "recorders", "radio_0", "radio_1"}
    assert list(members["radio_0"].nodes) == ["/ant/crazyflie", "/cricket/crazyflie"]
    assert [name for name, member in members.items() if member.essential] == ["controllers"]
    fences = {node.get("fence_base") for node in members["controllers"].nodes.values()}
    assert fences == {(0.5, 0.5, 0.0), None}


def test_the_others_fly_on_when_one_controller_fails_and_ctrl_c_lands_them_at_home(tmp_path, cleanup):
    pytest.importorskip("rclpy")
    from ocp_ros.nodes import geometry, services, topics
    from ocp_ros.nodes.client import Client
    from ocp_ros.nodes.messages import Report
    from ocp_ros.nodes.runner import Processes

    def order(name, **arguments):
        return services.reply_of(
            fleet.request(services.WithArguments, name, services.request_with(arguments))
        )

    def has_succeeded(task):
        return (fleet.status.values["task"], fleet.status.values["outcome"]) == (task, "succeeded")

    def latest(name, topic):
        return fleet.next(replace(topic, name=f"/{name}/{topic.name}"))

    def position(name):
        return geometry.xyz(latest(name, topics.STATE).pose.pose.position)

    config = load_scenario("hover", overrides=PATIENT | {"safety.space": (5, 5, 2)})
    roster = Roster(HOMES, {name: config.replace({"plant.start": home}) for name, home in HOMES.items()})
    graph = describe_fleet(roster, tmp_path, start="wait", once=False)
    cleanup.enter_context(favoured())
    processes = cleanup.enter_context(Processes(graph))
    cleanup.callback(processes.send, signal.SIGQUIT)
    processes.start("sim", "tuners", "recorders")
    command = processes.command
    processes.command = lambda member: [sys.executable, "-c", FAULTY, *command(member)[3:]]
    processes.start("controllers")
    fleet = cleanup.enter_context(Client("all"))

    fleet.until(lambda: fleet.phase == "idle" and order("hover", height=0.6)[0])
    fleet.until(lambda: has_succeeded(1))
    begun, reason = order("go_to", **{"positions.ant": (1.0, 0.05, 0.6)})
    assert not begun
    assert "ant and bee" in reason.lower()

    assert not fleet.set("/bee/controller", {"gains.position_xy": 5})[0]
    fleet.until(lambda: fleet.status.values["vehicle.bee"] == "failed")
    fleet.until(lambda: not Report.from_message(latest("bee", topics.VEHICLE)).values["flying"])
    assert not Report.from_message(latest("bee", topics.VEHICLE)).values["crashed"]
    fleet.until(lambda: order("go_to", offset=(-0.3, 0.0, 0.0))[0])
    fleet.until(lambda: has_succeeded(2))
    assert position("ant") == pytest.approx((-0.3, 0, 0.6), abs=0.1)
    assert fleet.status.values["min_separation_m"] > 0.9

    places = []
    fleet.listen(replace(topics.STATE, name="/cricket/odom"), places.append)
    fleet.until(lambda: places)
    processes.send(signal.SIGINT)
    fleet.until(lambda: len(processes.statuses()) == 4)
    assert geometry.xyz(places[-1].pose.pose.position) == pytest.approx(HOMES["cricket"], abs=0.1)
    assert processes.statuses() == {"controllers": 1, "tuners": 0, "recorders": 0, "sim": 0}
