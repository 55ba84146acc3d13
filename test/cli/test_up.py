"""`ocp up`, run as a user runs it."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psutil
import pytest
from fixtures.emulator import wait_until
from fixtures.real_time import favoured

pytest.importorskip("rclpy")

from ocp_ros.cli.main import main
from ocp_ros.cli.up import parse, plan
from ocp_ros.flights.gains import save_gains
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.client import Client
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD

LOW = ("--set", "flight.height=0.8", "--set", "safety.timeout=2")  # And patient with a busy machine.


@pytest.fixture
def namespace():
    return f"up_{secrets.token_hex(3)}"


@pytest.fixture
def up(tmp_path, namespace):
    """Starts the command in a process group of its own, as a shell does. Checks that it leaves no process."""
    nodes = []

    def start(*words):
        command = [
            sys.executable,
            "-m",
            "ocp_ros",
            "up",
            "--json",
            "--out",
            tmp_path,
            "--namespace",
            namespace,
        ]
        process = subprocess.Popen([*command, *words], stdout=subprocess.PIPE, start_new_session=True)
        stack.callback(process.kill)
        client = stack.enter_context(Client(namespace))
        client.until(lambda: client.status.values.get("airborne") or process.poll() is not None)
        nodes.extend(psutil.Process(process.pid).children())
        return process, client

    with favoured(), ExitStack() as stack:
        yield start
    assert len(nodes) == 4
    wait_until(lambda: not any(map(is_alive, nodes)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def result(process):
    return json.loads(process.communicate(timeout=90)[0])


def test_a_flight_tunes_lands_and_leaves_its_folder(up, namespace, tmp_path, capsys):
    process, _ = up("detuned", "--duration", "4.2", "--use-sim-time", *LOW)
    assert main(["up", "--namespace", namespace, "--out", str(tmp_path)]) == 2
    assert "already runs" in capsys.readouterr().err
    summary = result(process)
    assert (process.returncode, summary["failure"], summary["crashed"]) == (0, None, False)
    assert summary["tracked_s"] == pytest.approx(4.2, abs=0.2)
    assert summary["lap_rms_error_m"] == [pytest.approx(summary["rms_error_m"], rel=0.2)]
    assert summary["rms_error_m"] < 0.05
    assert summary["gains"]["velocity_xy"] > 1.6  # It began at 1.5.
    # How well a busy machine keeps time is no test, but the figures must agree with each other.
    assert 100 * (1 - summary["missed_fraction"]) - 2 < summary["rate_hz"] < 101
    assert summary["latency_p50_ms"] < summary["latency_p99_ms"]
    (folder,) = tmp_path.iterdir()
    assert {path.name for path in folder.iterdir()} >= {
        "recording",
        "settings.yaml",
        "gains.yaml",
        "report.html",
    }
    steps = read_flight(folder).steps
    assert (steps[0, RECORD.phase], steps[-1, RECORD.phase]) == (Phase.IDLE, Phase.LANDED)
    assert steps[0, RECORD.time] < 100  # Simulated time starts at zero.


def test_ctrl_c_lands_and_a_second_one_cuts(up):
    process, client = up(*LOW, "--set", "flight.height=1.5")
    client.until(lambda: client.step().position[2] > 1.0)
    os.killpg(process.pid, signal.SIGINT)
    client.until(lambda: client.phase == "landing")
    landing_since = client.step().time
    client.until(lambda: client.step().time > landing_since + 0.2)  # Any sooner, it is an echo of the first.
    os.killpg(process.pid, signal.SIGINT)
    summary = result(process)
    assert (process.returncode, summary["crashed"]) == (1, True)
    assert read_flight(summary["out"]).steps[-1, RECORD.phase] == Phase.STOPPED


def test_the_nodes_land_and_leave_when_the_command_is_killed(up, tmp_path):
    process, client = up(*LOW)
    process.kill()
    client.until(lambda: list(tmp_path.glob("*/report.html")))
    log = read_flight(tmp_path)
    assert (log.crashed, log.steps[-1, RECORD.phase]) == (False, Phase.LANDED)


def test_a_crazyflie_does_not_fly_if_the_answer_is_no(emulate, tmp_path, namespace, monkeypatch, capsys):
    pytest.importorskip("cflib")
    emulator = emulate()
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True, readline=lambda: "no\n"))
    options = f"--uri {emulator.uri} --vehicle cf21_upgrade --namespace {namespace}"
    assert main(["up", "--out", str(tmp_path), *options.split()]) == 1
    assert "[y/N]" in capsys.readouterr().err
    assert emulator.cf.commander.received is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--set", "tuner.metod=fixed"], "tuner.method"),
        (["--trajectory", "missing.csv"], "missing.csv"),
        (["--params-file", "missing.yaml"], "missing.yaml"),
        (["--namespace", "my-drone"], "namespace"),
        (["--own-vehicle"], "--vehicle"),
        (["--own-vehicle", "--vehicle", "cf21"], "--yes"),
        (["--uri", "udp://127.0.0.1:1"], "--vehicle"),
        (["--uri", "udp://127.0.0.1:1", "--vehicle", "cf21"], "--yes"),
        (
            ["--uri", "udp://127.0.0.1:1", "--vehicle", "cf21", "--set", "tuner.method=mgaps"],
            "allow-unguarded",
        ),
    ],
)
def test_bad_input_starts_nothing(words, cause, tmp_path, namespace, capsys):
    if cause == "--yes":
        pytest.importorskip("cflib")
    assert main(["up", "--out", str(tmp_path), "--namespace", namespace, *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_refused_take_off_ends_with_its_reason_and_no_traceback(emulate, tmp_path, namespace):
    pytest.importorskip("cflib")
    options = f"--uri {emulate(positioning='mocap').uri} --vehicle cf21_upgrade --yes --namespace {namespace}"
    command = [sys.executable, "-m", "ocp_ros", "up", *options.split(), "--out", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert "give --mocap" in ended.stdout
    assert "Traceback" not in ended.stderr


def test_a_parameter_file_reaches_the_nodes(tmp_path, namespace):
    file = tmp_path / "mine.yaml"
    file.write_text("/cf/tuner:\n  ros__parameters:\n    use_sim_time: false\n    cost:\n      rate: 3\n")
    graph = plan(parse(["--params-file", str(file), "--out", str(tmp_path), "--namespace", namespace]))
    assert graph.members[1].parameters["cost.rate"] == 3.0


def test_saved_gains_in_a_parameter_file_must_be_this_vehicle_s(tmp_path, capsys):
    file = save_gains(tmp_path / "gains.yaml", {"position_xy": 5}, "cf21", "earlier")
    assert main(["up", "--params-file", str(file), "--out", str(tmp_path)]) == 2
    assert "cf21" in capsys.readouterr().err
