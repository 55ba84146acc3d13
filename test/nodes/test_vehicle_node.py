"""Who may fly a vehicle, and when a graph starts."""

import glob
import os
from collections import defaultdict
from dataclasses import replace
from unittest import mock

import pytest

pytest.importorskip("rclpy")

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.vehicle_node import VehicleNode


def test_two_graphs_in_one_namespace_fly_only_their_own_vehicles(start_graph):
    first = start_graph("hover", nodes=("sim",), start="wait")
    second = start_graph("hover", nodes=("sim", "controller"), start="wait", namespace=first.namespace)
    ours = second.processes.graph.members[0].parameters["graph"]
    theirs = first.processes.graph.members[0].parameters["graph"]
    flying = defaultdict(list)
    cf = first.client
    both = replace(topics.VEHICLE, qos=topics.reliable(100))  # In a queue of one, each pushes the other out.
    cf.listen(both, lambda m: flying[m.hardware_id].append(Report.from_message(m).values["flying"]))
    cf.until(lambda: flying[ours] and flying[theirs] and cf.call("take_off")[0])
    cf.until(lambda: any(flying[ours]) and cf.step().position[2] > 0.2)
    heard = len(flying[theirs])
    cf.until(lambda: len(flying[theirs]) > heard + 2)
    assert not any(flying[theirs])


def test_a_take_off_that_two_controllers_would_hear_is_refused(start_graph):
    cf = start_graph(nodes=("sim", "controller"), start="wait").client
    twin = cf.node.create_publisher(topics.STATUS.type, topics.STATUS.name, topics.STATUS.qos)
    cf.node.create_timer(
        0.07, lambda: twin.publish(Report(messages.OK, "Idle").to_message("controller", "other"))
    )
    cf.until(lambda: "Another graph" in cf.status.message)
    ok, message = cf.call("take_off")
    assert not ok
    assert "Another graph" in message


def test_a_late_node_is_waited_for_and_the_system_s_clock_may_jump(start_graph, tmp_path, monkeypatch):
    if not (libraries := glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")):  # noqa: PTH207
        pytest.skip("needs libfaketime")
    (offset := tmp_path / "offset").write_text("+0")
    fake = {
        "LD_PRELOAD": libraries[0],
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_CACHE_DURATION": "1",
    }
    monkeypatch.setattr(os, "environ", os.environ | fake | {"FAKETIME_DONT_FAKE_MONOTONIC": "1"})
    graph = start_graph("hover", nodes=("controller", "recorder", "sim"))
    cf = graph.client
    cf.until(lambda: cf.vehicle.values and cf.phase)
    first = cf.step().time
    cf.until(lambda: cf.step().time > first + 1)
    assert cf.phase == "idle"
    graph.processes.start("tuner")
    cf.until(lambda: cf.status.values["airborne"])
    for jump in ("-3600", "+3600"):
        before = cf.step().time
        offset.write_text(jump)
        cf.until(lambda: abs(cf.step().time - before) > 5)  # noqa: B023  The library has looked again.
        assert 0 < cf.step().time - before < 60
    cf.until(lambda: cf.phase == "trajectory")
    assert cf.step().position[2] > 0.5
    assert not cf.status.values["failure"]


@pytest.mark.parametrize(
    ("status", "fault", "well"),
    [({}, "", True), ({"dropped": True}, "", False), ({"failure": "Why."}, "", False), ({}, "Why.", False)],
)
def test_a_flight_ended_well_only_with_no_fault_and_no_dropped_result(status, fault, well):
    node = mock.Mock(**{"gate.fault": fault})
    report = Report(messages.OK, "Landed", {"phase": "landed", "failure": None, "dropped": False} | status)
    VehicleNode._on_status(node, report.to_message("controller", ""))
    node.gate.backend.conclude.assert_called_once_with(well=well)
