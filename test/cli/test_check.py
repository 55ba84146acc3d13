import json
import os
import signal
import threading

import pytest
from fixtures.emulator import make_emulator, publish_poses, wait_until

from ocp_ros.cli.main import main

pytest.importorskip("cflib")


def check(capsys, *words):
    status = main(["check", *words, "--json"])
    result = json.loads(capsys.readouterr().out)
    return status, {item["name"]: item for item in result["checks"]}


def test_a_good_vehicle_passes_and_is_left_as_it_was(emulate, capsys):
    emulator = emulate("cf21_brushless", positioning="flow")
    found = dict(emulator.cf.parameters)
    status, checks = check(capsys, emulator.uri, "--vehicle", "cf21_brushless")
    assert status == 0
    assert {"link", "firmware", "filter", "estimate", "level", "battery", "thrust", "trajectory"} <= set(
        checks
    )
    assert emulator.cf.parameters == found
    assert not any(
        data[0] >> 4 in (3, 6, 7, 9) for data in emulator.received
    )  # No setpoint, arming or watchdog.


def test_failures_exit_1_and_say_what_to_do(emulate, capsys):
    status, checks = check(capsys, emulate(protocol=6).uri, "--vehicle", "cf21", "--space", "1x1x1")
    assert status == 1
    assert "update the firmware" in checks["link"]["message"]
    assert "enlarge safety.space" in checks["trajectory"]["message"]


@pytest.mark.real_time
def test_motion_capture_is_forwarded(emulate, capsys, monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setattr("ocp_ros.nodes.motion_capture._DISCOVERY_TIME", 60)
    from ocp_ros.nodes.client import Client

    with Client() as client, make_emulator(positioning="mocap") as emulator:
        publish_poses(emulator, client.node, "/check_pose")
        status, checks = check(capsys, emulator.uri, "--vehicle", "cf21_upgrade", "--mocap", "/check_pose")
    assert (status, checks["positioning"]["message"]) == (0, "motion capture, poses")


def test_sigterm_stops_the_motors_and_restores_the_modes(emulate):
    found = dict((emulator := emulate()).cf.parameters)

    def terminate():
        wait_until(lambda: max(emulator.cf.motors) > 0)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=terminate).start()
    assert main(["check", emulator.uri, "--vehicle", "cf21", "--motors", "--yes"]) == 130
    assert max(emulator.cf.motors) == 0 and emulator.cf.parameters == found


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("check", "needs --vehicle"),
        ("tune --yes", "needs --vehicle"),
        ("check --vehicle ideal", "not a Crazyflie's"),
        ("check --vehicle cf21 --body cf1", "add --mocap"),
        ("check --vehicle cf21 --motors", "add --yes"),
        ("check --vehicle cf21 --namespace 7", "a letter first"),
        ("tune --vehicle cf21", "add --yes"),
        ("tune --vehicle cf21 --yes --set tuner.method=mgaps", "--allow-unguarded"),
        ("tune --vehicle cf21 --yes --duration 5", "duration"),
    ],
)
def test_bad_input_is_refused_before_the_vehicle_hears_anything(emulate, capsys, words, cause):
    emulator = emulate()
    command, *options = words.split()
    assert main([command, emulator.uri, *options]) == 2
    assert cause in capsys.readouterr().err
    assert not emulator.received
