"""`--crazyswarm FILE --all` on Crazyflies: two emulators that share a radio."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from fixtures.emulator import publish_poses

pytest.importorskip("cflib")
pytest.importorskip("rclpy")

from ocp_ros.cli.fleet_hardware import HardwareFleet
from ocp_ros.cli.main import main
from ocp_ros.cli.up import parse
from ocp_ros.nodes.client import Client


def options(tmp_path, *uris):
    robots = {f"cf{n}": {"uri": uri, "initial_position": [n, 0, 0]} for n, uri in enumerate(uris, 1)}
    (file := tmp_path / "crazyflies.yaml").write_text(yaml.safe_dump({"robots": robots}))
    rest = f"--all --vehicle cf21_upgrade --space 9x3x2 --trajectory hover --out {tmp_path}/out"
    return ["--crazyswarm", str(file), *rest.split()]


def test_two_on_one_radio_are_checked_and_flown_on_broadcast_poses(emulate, cleanup, tmp_path):
    node = cleanup.enter_context(Client("cameras")).node
    emulators = [
        emulate(settings={"plant.start": (n, 0, 0)}, positioning="mocap", radio_id=n) for n in (1, 2)
    ]
    for n, emulator in enumerate(emulators, 1):
        publish_poses(emulator, node, f"/markers/cf{n}")
        cleanup.callback(setattr, emulator, "on_pose", None)
    words = options(tmp_path, *(f"{each.uri}?radio=0&id={n}" for n, each in enumerate(emulators, 1)))
    words += [
        "--mocap",
        "/markers/{name}",
        "--duration",
        "0.5",
        "--set",
        "flight.height=0.5",
        "--yes",
        "--json",
    ]
    command = [sys.executable, "-m", "ocp_ros", "up", *words]
    process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    cleanup.callback(process.send_signal, signal.SIGQUIT)
    result = json.loads(process.communicate(timeout=240)[0])
    assert (process.returncode, result["failure"], result["crashed"]) == (0, None, False)
    assert result["min_separation_m"] == pytest.approx(1, abs=0.2)
    assert list(result["vehicles"]) == ["cf1", "cf2"]
    assert Path(result["report"]).is_file()
    for emulator in emulators:
        assert emulator.highest == pytest.approx(0.5, abs=0.15)
        assert not emulator.crashed
        assert any(data.startswith(b"\x6d\x09") for data in emulator.received)


def test_a_check_names_the_robot_that_is_not_ready(emulate, tmp_path, capsys):
    good = emulate(settings={"plant.start": (1, 0, 0)})
    flat = emulate(settings={"plant.start": (2, 0, 0), "plant.battery": 0.2})
    assert main(["check", *options(tmp_path, good.uri, flat.uri), "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert {name: each["ok"] for name, each in result["vehicles"].items()} == {"cf1": True, "cf2": False}
    assert "charge or change it" in result["checks"][1]["message"]


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("/poses", ("/poses", "cf2")),
        ("/vrpn/{name}/pose", ("/vrpn/cf2/pose", "")),
        ("marker", ("marker", "")),
    ],
)
def test_no_two_robots_are_given_one_pose(tmp_path, topic, expected):
    words = options(tmp_path, "radio://0/80/2M/E7E7E7E701", "radio://0/80/2M/E7E7E7E702")
    config = HardwareFleet(parse([*words, "--mocap", topic]), {}).roster.configs["cf2"]
    assert (config["crazyflie.mocap"], config["crazyflie.body"]) == expected


@pytest.mark.parametrize(
    ("count", "more", "cause"),
    [
        (6, "--yes", "room for 5 vehicles"),
        (2, "", "add --yes"),
        (2, "--yes --robot cf1", "--robot is for one vehicle"),
        (2, "--yes --namespace lab", "leave out --namespace"),
        (2, "--yes --set tuner.method=mgaps", "allow-unguarded"),
    ],
)
def test_bad_input_is_refused_before_any_link_is_opened(tmp_path, capsys, monkeypatch, count, more, cause):
    monkeypatch.setattr("cflib.crtp.get_link_driver", lambda *_: pytest.fail("a link was opened"))
    words = options(tmp_path, *(f"radio://0/80/2M/E7E7E7E70{n}" for n in range(count)))
    assert main(["up", *words, *more.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
