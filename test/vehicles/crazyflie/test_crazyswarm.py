import shutil
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.errors import LinkError

LAB = """\
fileversion: 3
robots:
  cf231:
    enabled: true
    uri: radio://0/80/2M/E7E7E7E7E7
    type: heavy
    firmware_params:
      ctrlMel: {kp_xy: 0.6}
  cf5:
    enabled: false
    uri: radio://0/80/2M/E7E7E7E705
    type: heavy
    firmware_params:
      # kalman:
robot_types:
  heavy:
    firmware_params:
      ctrlMel: {kp_xy: 0.5, kd_xy: 0.25}
all:
  firmware_params:
    stabilizer: {controller: 2}
    ctrlMel.kd_xy: 0.3
    locSrv:
      extPosStdDev: 1e-3
"""


def read(tmp_path, text=LAB, name=None):
    (path := tmp_path / "crazyflies.yaml").write_text(text)
    return crazyswarm.read_robot(path, name)


def test_a_robots_parameters_go_over_its_types_and_everyones(tmp_path):
    robot = read(tmp_path)
    assert (robot.name, robot.uri) == ("cf231", "radio://0/80/2M/E7E7E7E7E7")
    shared = {"stabilizer.controller": 2, "locSrv.extPosStdDev": 0.001, "ctrlMel.kd_xy": 0.25}
    assert robot.parameters == shared | {"ctrlMel.kp_xy": 0.6}
    assert read(tmp_path, name="cf5").parameters == shared | {"ctrlMel.kp_xy": 0.5}


@pytest.mark.parametrize(
    ("old", "new", "name", "message"),
    [
        ("", "", "cf23", "no robot 'cf23', only cf231, cf5"),
        ("enabled: false", "enabled: true", None, "choose one of its robots"),
        ("robots:", "drones:", None, "no `robots`"),
        ("uri: radio://0/80/2M/E7E7E7E7E7", "", None, "has no uri"),
        ("0/80/2M/E7E7E7E7E7", "80", None, "not a Crazyflie address"),
        ("  heavy:", "  light:", None, "robot_types lacks"),
        ("0.6", "high", None, "kp_xy must be a number"),
        ("0.6", ".nan", None, "kp_xy must be finite"),
        ("{kp_xy: 0.6}", "0.6", None, "ctrlMel must hold"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, name, message):
    with pytest.raises(InputError, match=f"crazyflies.yaml: .*{message}"):
        read(tmp_path, LAB.replace(old, new), name)


@given(
    st.dictionaries(st.from_regex(r"ctrl[A-Z]\.k_[a-z]{1,3}", fullmatch=True), st.floats(0, 1e9), min_size=1)
)
def test_parameters_survive_the_setting_and_the_block(parameters):
    assert crazyswarm.from_text(crazyswarm.to_text(parameters)) == parameters
    groups = yaml.safe_load(crazyswarm.firmware_params(parameters))["firmware_params"]
    assert {
        f"{group}.{name}": value for group in groups for name, value in groups[group].items()
    } == parameters


def test_what_would_fight_a_flight_is_never_written():
    text = "motorPowerSet.enable=1 stabilizer.stop=1 stabilizer.controller=2 kalman.resetEstimation=1"
    text += " system.arm=1 health.startPropTest=1 health.startBatTest=1"
    assert crazyswarm.from_text(f"{text} ring.effect=6") == {"ring.effect": 6}


def test_the_labs_parameters_hold_while_connected(emulate, bridge_to):
    table = (emulator := emulate()).cf.parameters
    bridge_to(emulator, {"crazyflie.parameters": "pid_rate.roll_kp=200 absent.name=1"})
    assert table["pid_rate.roll_kp"] == 200


def test_a_parameter_that_cannot_be_written_leaves_the_others_as_they_were(emulate, bridge_to):
    found = dict((emulator := emulate()).cf.parameters)
    with pytest.raises(LinkError, match=r"stabilizer\.estimator = 2\.5 does not fit"):
        bridge_to(emulator, {"crazyflie.parameters": "pid_rate.roll_kp=200 stabilizer.estimator=2.5"})
    assert emulator.cf.parameters == found


def test_a_running_server_is_named_as_the_cause(emulate, bridge_to, tmp_path, cleanup):
    (emulator := emulate()).inject("link")
    server = subprocess.Popen([shutil.copy(shutil.which("sleep"), tmp_path / "crazyflie_server"), "60"])
    cleanup.callback(server.wait)
    cleanup.callback(server.terminate)
    with pytest.raises(LinkError, match=r"a Crazyswarm2 server \(process \d+\) is running"):
        bridge_to(emulator, {"crazyflie.connect_timeout": 0.5})


def fleet(tmp_path, **changes):
    """Read a file of two robots, the second of which has `changes`, and a third that is not enabled."""
    first = {"uri": "radio://0/80/2M/E7E7E7E7E7", "initial_position": [0, 0, 0]}
    second = {"uri": "radio://0/80/2M/E7E7E7E702", "initial_position": [1, 0.5, 0]} | changes
    robots = {"cf1": first, second.pop("name", "cf2"): second, "spare": first | {"enabled": "false"}}
    (path := tmp_path / "crazyflies.yaml").write_text(yaml.safe_dump({"robots": robots}, sort_keys=False))
    return crazyswarm.read_robots(path)


def test_a_fleet_is_the_enabled_robots_at_their_places(tmp_path):
    places = {robot.name: robot.initial_position for robot in fleet(tmp_path)}
    assert places == {"cf1": (0, 0, 0), "cf2": (1, 0.5, 0)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"uri": "radio://1/80"}, "cf1 and cf2 have one address"),
        ({"initial_position": [0.05, 0, 0.4]}, "cf1 and cf2 stand at one place"),
        ({"initial_position": None}, "cf2 has no initial_position"),
        ({"initial_position": [1, 2]}, "cf2.initial_position"),
        ({"name": "../cf2"}, "cannot be called"),
        ({"name": "all"}, "cannot be called"),
    ],
)
def test_a_fleet_that_cannot_be_told_apart_is_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        fleet(tmp_path, **changes)
