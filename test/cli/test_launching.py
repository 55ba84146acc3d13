"""The launch files and the stock tools, wherever `ros2` is on the PATH."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from fixtures.real_time import favoured

if not shutil.which("ros2"):
    pytest.skip("needs the ros2 command", allow_module_level=True)

from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.client import Client
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD

LAUNCH = Path(__file__).parents[2] / "launch"
ROS2 = (sys.executable, shutil.which("ros2"))  # On this interpreter, which has the dependencies.


def ros2(*words):
    return subprocess.run([*ROS2, *words], capture_output=True, text=True, timeout=90)


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Starts a launch file, by its package if that is in the ament index."""
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    namespace = f"launch_{secrets.token_hex(3)}"
    indexed = not ros2("pkg", "prefix", "ocp_ros").returncode

    def start(file, *arguments):
        where = ["ocp_ros", file] if indexed and isinstance(file, str) else [LAUNCH / file]
        command = [*ROS2, "launch", *where, f"namespace:={namespace}", f"out:={tmp_path}/out", *arguments]
        process = subprocess.Popen(command, start_new_session=True)
        stack.callback(process.wait, 90)
        stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGQUIT))
        return process, stack.enter_context(Client(namespace)), f"/{namespace}"

    with favoured(), ExitStack() as stack:
        yield start


def test_the_simulation_flies_and_obeys_stock_tools(launch, tmp_path):
    process, cf, namespace = launch("sim.launch.py", "scenario:=detuned", "duration:=0")
    cf.until(lambda: cf.phase == "trajectory")
    set_gain = (
        "param",
        "set",
        "--no-daemon",
        "--spin-time",
        "3",
        f"{namespace}/controller",
        "gains.position_z",
    )
    assert "successful" in ros2(*set_gain, "6").stdout
    refused = ros2(*set_gain, "6000")
    assert "outside its range" in refused.stdout + refused.stderr
    assert "success=True" in ros2("service", "call", f"{namespace}/land", "std_srvs/srv/Trigger").stdout
    cf.until(lambda: cf.phase == "landed")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(90) == 0
    summary = summarise(read_flight(tmp_path / "out"))
    assert (summary["crashed"], summary["failure"]) == (False, None)
    assert summary["rms_error_m"] < 0.05


def test_a_launch_with_a_duration_ends_by_itself(launch, tmp_path):
    process, _, _ = launch("sim.launch.py", "duration:=1", "trajectory:=hover", "vehicle:=cf21")
    assert process.wait(120) == 0
    assert len(list(tmp_path.glob("out/*/report.html"))) == 1


def test_a_crazyflie_waits_then_hovers_and_ctrl_c_lands_it(launch, emulate, tmp_path):
    pytest.importorskip("cflib")
    found = dict((emulator := emulate()).cf.parameters)
    process, cf, namespace = launch("hardware.launch.py", f"uri:={emulator.uri}", "vehicle:=cf21_upgrade")
    cf.until(lambda: cf.phase == "idle" and cf.vehicle.message == "Ready")
    assert emulator.cf.commander.received is None
    assert "success=True" in ros2("service", "call", f"{namespace}/take_off", "std_srvs/srv/Trigger").stdout
    cf.until(lambda: cf.phase == "trajectory")
    assert cf.step().position == pytest.approx([0, 0, 1.2], abs=0.15)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(90) == 0
    log = read_flight(tmp_path / "out")
    assert (log.failure, log.steps[-1, RECORD.phase]) == (None, Phase.LANDED)
    assert not (log.crashed or emulator.crashed) and emulator.cf.parameters == found


def test_a_second_ctrl_c_cuts_a_crazyflie(launch, emulate, tmp_path):
    pytest.importorskip("cflib")
    process, cf, _ = launch(
        "hardware.launch.py", f"uri:={(emulator := emulate()).uri}", "vehicle:=cf21_upgrade"
    )
    cf.until(lambda: cf.phase == "idle" and cf.vehicle.message == "Ready")
    assert cf.call("take_off")[0]
    cf.until(lambda: cf.phase == "trajectory")
    os.killpg(process.pid, signal.SIGINT)
    cf.until(lambda: emulator.position[2] < 1.1)  # By now a second is no echo of the first.
    os.killpg(process.pid, signal.SIGINT)
    process.wait(90)
    assert read_flight(tmp_path / "out").crashed and emulator.crashed


def test_the_end_of_one_vehicle_s_graph_leaves_another_in_the_same_launch_flying(launch, tmp_path):
    other = f"grounded_{secrets.token_hex(3)}"
    (tmp_path / "both.launch.xml").write_text(f"""<launch>
      <group><include file="{LAUNCH}/sim.launch.py">
        <arg name="namespace" value="{other}"/><arg name="wait" value="true"/>
      </include></group>
      <include file="{LAUNCH}/sim.launch.py">
        <arg name="scenario" value="hover"/><arg name="duration" value="0"/>
      </include>
    </launch>""")
    process, cf, _ = launch(tmp_path / "both.launch.xml")
    cf.until(lambda: cf.phase == "trajectory")
    grounded = [
        node for node in psutil.Process(process.pid).children() if f"__ns:=/{other}" in node.cmdline()
    ]
    next(node for node in grounded if "ocp_sim.node" in node.cmdline()).terminate()
    cf.until(lambda: not any(node.is_running() for node in grounded))
    assert cf.step().phase == Phase.TRAJECTORY


def test_a_vehicle_of_one_s_own_gets_every_node_but_its_own(launch):
    process, cf, namespace = launch(
        "own_vehicle.launch.py", f"vehicle:={LAUNCH.parent}/examples/hummingbird.yaml"
    )
    cf.until(lambda: cf.status.message == "No states are arriving.")
    cf.until(lambda: {"controller", "tuner", "recorder"} <= set(cf.node.get_node_names()))
    assert not cf.node.count_publishers(f"{namespace}/vehicle")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(90) == 0


def test_bad_input_starts_nothing(launch, tmp_path, capfd):
    process, _, _ = launch("sim.launch.py", "scenario:=detunde")
    assert process.wait(60) != 0
    assert "did you mean 'detuned'" in "".join(capfd.readouterr())
    assert not (tmp_path / "out").exists()


def test_a_fleet_hovers_and_ctrl_c_lands_it_and_writes_one_report(launch, tmp_path):
    robots = {
        f"cf{n}": {"uri": f"radio://0/80/2M/E7E7E7E70{n}", "initial_position": [n, 0, 0]} for n in (1, 2)
    }
    (file := tmp_path / "crazyflies.yaml").write_text(json.dumps({"robots": robots}))
    process, _, _ = launch("fleet.launch.py", f"crazyswarm:={file}", "scenario:=hover", "space:=4x3x2")
    with Client("all") as fleet:
        fleet.until(lambda: fleet.phase == "idle" and fleet.call("take_off")[0])
        fleet.until(lambda: fleet.status.values["vehicle.cf2"] == "trajectory")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(90) == 0
    (folder,) = (tmp_path / "out").iterdir()
    assert (folder / "report.html").is_file()
    assert read_flight(folder / "cf1").steps[-1, RECORD.phase] == Phase.LANDED
