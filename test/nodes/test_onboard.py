"""The real graph on the firmware's controllers: the simulator's, and the emulator's in a Crazyswarm2 lab."""

import json
import signal
import subprocess
import sys

import pytest
import yaml
from fixtures.emulator import wait_until
from fixtures.graph import PATIENT

pytest.importorskip("cflib")
pytest.importorskip("rclpy")

from std_srvs.srv import Empty

from ocp_ros.cli.main import main
from ocp_ros.nodes.client import Client


def test_a_simulated_graph_tunes_lee(start_graph):
    overrides = {"onboard.controller": "lee", "plant.sensing": "clean", "trajectory.period": 6}
    client = start_graph("figure8", overrides=overrides).client
    client.until(lambda: client.phase == "trajectory")
    client.until(lambda: client.gains()["velocity_xy"] > 6)


def test_a_labs_file_gives_the_address_and_gains_and_its_red_button_stops_the_flight(
    emulate, cleanup, tmp_path
):
    emulator = emulate()
    table = emulator.cf.parameters
    table["ctrlMel.kp_z"] = 1.0
    found = dict(table)
    robot = {
        "uri": emulator.uri,
        "firmware_params": {"ctrlMel": {"kp_xy": 0.3}, "pid_rate": {"roll_kp": 200}},
    }
    lab = tmp_path / "crazyflies.yaml"
    lab.write_text(yaml.safe_dump({"robots": {"cf7": robot}}))
    namespace = f"lab_{emulator.uri[-5:]}"
    options = f"--robot cf7 --onboard mellinger --vehicle cf21_upgrade --duration 60 --namespace {namespace}"
    # Only the button may end the flight, and only a saved value may change a parameter.
    settings = PATIENT | {"crazyflie.watchdog": False, "tuner.paused": True, "onboard.filter_noise": 4}
    words = ["up", "--crazyswarm", lab, *options.split(), "--yes", "--json", "--out", tmp_path]
    words += [f"--set={name}={value}" for name, value in settings.items()]
    command = [sys.executable, "-m", "ocp_ros", *words]
    process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    cleanup.callback(process.send_signal, signal.SIGQUIT)
    client = cleanup.enter_context(Client(namespace))
    wait_until(lambda: max(emulator.cf.motors) > 0 and table["kalman.pNAcc_xy"] == 4, 120)
    per_count = table["ctrlMel.massThrust"] / found["ctrlMel.massThrust"]
    assert table["ctrlMel.kp_xy"] * per_count == pytest.approx(0.3, rel=1e-3)
    assert table["ctrlMel.kp_z"] * per_count == pytest.approx(1.0, rel=1e-3)
    assert table["pid_rate.roll_kp"] == 200
    assert table["stabilizer.controller"] == 2

    client.request(Empty, "/all/emergency", Empty.Request())
    wait_until(lambda: emulator.cf.supervisor.stop_requested and max(emulator.cf.motors) == 0)
    result = json.loads(process.communicate(timeout=120)[0])
    assert process.returncode == 1
    assert "Emergency stop" in result["failure"]
    assert table == pytest.approx(found)
    assert main(["export", result["out"]]) == 2


def test_a_silent_address_is_named_in_the_result(emulate, ocp_json, tmp_path):
    emulator = emulate()
    emulator.inject("link")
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
