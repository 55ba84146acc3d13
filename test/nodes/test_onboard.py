"""The real graph on the firmware's controllers: the simulator's, and the emulator's in a Crazyswarm2 lab."""

import json
import signal
import subprocess
import sys

import pytest
import yaml
from fixtures.emulator import wait_until

pytest.importorskip("cflib")
pytest.importorskip("rclpy")

from std_srvs.srv import Empty

from ocp_ros.cli.main import main
from ocp_ros.nodes.client import Client


def test_a_simulated_graph_tunes_lee(start_graph):
    client = start_graph("figure8", overrides={"onboard.controller": "lee", "trajectory.period": 6}).client
    client.until(lambda: client.phase == "trajectory")
    client.until(lambda: client.gains()["velocity_xy"] > 6)


def test_a_labs_file_gives_the_address_and_gains_and_its_red_button_stops_the_flight(
    emulate, cleanup, tmp_path
):
    table = (emulator := emulate()).cf.parameters
    table["ctrlMel.kp_z"] = 1.0
    found = dict(table)
    robot = {
        "uri": emulator.uri,
        "firmware_params": {"ctrlMel": {"kp_xy": 0.3}, "pid_rate": {"roll_kp": 200}},
    }
    (lab := tmp_path / "crazyflies.yaml").write_text(yaml.safe_dump({"robots": {"cf7": robot}}))
    namespace = f"lab_{emulator.uri[-5:]}"
    options = f"--robot cf7 --onboard mellinger --vehicle cf21_upgrade --duration 60 --namespace {namespace}"
    command = [
        sys.executable,
        "-m",
        "ocp_ros",
        "up",
        "--crazyswarm",
        lab,
        *options.split(),
        "--yes",
        "--json",
    ]
    process = cleanup.enter_context(subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.PIPE))
    cleanup.callback(process.send_signal, signal.SIGQUIT)
    client = cleanup.enter_context(Client(namespace))
    wait_until(lambda: emulator.position[2] > 0.3, 90)
    per_count = table["ctrlMel.massThrust"] / found["ctrlMel.massThrust"]
    flown = [table["ctrlMel.kp_xy"] * per_count, table["ctrlMel.kp_z"] * per_count, table["pid_rate.roll_kp"]]
    assert flown == pytest.approx([0.3, 1.0, 200], rel=1e-3) and table["stabilizer.controller"] == 2

    client.request(Empty, "/all/emergency", Empty.Request())
    wait_until(lambda: emulator.cf.supervisor.stop_requested and max(emulator.cf.motors) == 0)
    result = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 1 and "Emergency stop" in result["failure"]
    assert table == pytest.approx(found)
    assert main(["export", result["out"]]) == 2


def test_a_silent_address_is_named_in_the_result(emulate, ocp_json, tmp_path):
    (emulator := emulate()).inject("link")
    options = f"--uri {emulator.uri} --vehicle cf21 --yes --set crazyflie.connect_timeout=0.5"
    status, result = ocp_json("up", *options.split(), "--namespace", f"off_{emulator.uri[-5:]}")
    assert status == 1 and f"no answer from {emulator.uri}" in result["failure"]
    assert not list(tmp_path.iterdir())


def test_a_vehicle_that_cannot_be_read_fails_in_one_line(emulate, capsys, tmp_path):
    uri = emulate(protocol=7).uri
    options = f"--uri {uri} --onboard lee --vehicle cf21_upgrade --yes --json --namespace old_{uri[-5:]}"
    assert main(["up", *options.split(), "--out", str(tmp_path)]) == 1
    assert "has no lee controller" in json.loads(capsys.readouterr().out)["failure"]
    assert not list(tmp_path.iterdir())
