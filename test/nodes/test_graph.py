"""The one description of the graph, which the launch files and `ocp up` translate."""

import os
from importlib.util import find_spec

import pytest

from ocp_ros.nodes.graph import check_namespace, claim, describe
from ocp_ros.settings import InputError, load_config
from ocp_sim.scenarios import load_scenario


def test_only_the_simulator_and_the_recorder_are_told_the_truth(tmp_path):
    members = describe(load_scenario("payload"), tmp_path).members
    assert {m.name for m in members if "plant.payload" in m.parameters} == {"sim", "recorder"}
    assert {m.name for m in members if m.essential} == {"sim", "controller"}
    assert all(find_spec(member.module) for member in members)


def test_a_crazyflie_takes_the_simulator_s_place(tmp_path):
    members = describe(load_config(), tmp_path, hardware={}).members
    assert [member.name for member in members] == ["controller", "tuner", "crazyflie", "recorder"]
    assert all(find_spec(member.module) for member in members)


def test_a_vehicle_of_one_s_own_has_no_node_and_is_not_waited_for_by_name(tmp_path):
    members = describe(load_config(), tmp_path, own_vehicle=True).members
    assert [member.name for member in members] == ["controller", "tuner", "recorder"]
    assert members[0].parameters["wait_for"] == ("tuner", "recorder")


def test_each_run_has_a_name_of_its_own(tmp_path):
    names = [{m.parameters["graph"] for m in describe(load_config(), tmp_path).members} for _ in range(2)]
    assert len(names[0]) == len(names[1]) == 1
    assert names[0] != names[1]


@pytest.mark.parametrize(("network", "reach"), [(False, "LOCALHOST"), (True, "SUBNET")])
def test_the_graph_stays_on_this_machine_unless_asked(tmp_path, network, reach):
    assert (
        describe(load_config(), tmp_path, network=network).environment["ROS_AUTOMATIC_DISCOVERY_RANGE"]
        == reach
    )


@pytest.mark.parametrize(("typed", "meant"), [("cf1", "/cf1"), ("/lab/cf1/", "/lab/cf1"), ("/", "/")])
def test_namespaces_are_made_absolute(typed, meant):
    assert check_namespace(typed) == meant


@pytest.mark.parametrize("typed", ["1cf", "cf-1", "a//b", "größe", "x" * 300])
def test_a_namespace_that_ros_would_refuse_is_refused_first(typed):
    with pytest.raises(InputError, match="namespace"):
        check_namespace(typed)


def test_a_namespace_is_claimed_once():
    claim(f"claimed_{os.getpid()}")
    with pytest.raises(InputError, match="already runs"):
        claim(f"/claimed_{os.getpid()}/")
