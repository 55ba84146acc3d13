import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ocp_sim.outside.cases import CASES
from ocp_sim.outside.flight import autopilot, fly
from ocp_sim.rivals.mpc import MpcTuning, NonlinearMpc

# It is only ever loaded in a process of its own, since it refuses to load after SciPy.
needs_crazyflow = pytest.mark.skipif(not importlib.util.find_spec("crazyflow"), reason="needs crazyflow")


def python(*words, folder, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def test_the_wind_has_its_steps_and_its_gusts():
    winds = np.array([CASES["hover"].wind(seed) for seed in range(8)])
    assert winds[:, 700:1200, 1].mean() - winds[:, 1300:1800, 1].mean() == pytest.approx(3, abs=0.6)
    assert winds[:, 300:, [0, 2]].std(axis=(0, 1)) == pytest.approx([1, 0.5], rel=0.15)
    assert not CASES["fast"].wind(0).any()


def test_we_and_the_rival_fly_corners_in_rotorpy():
    vehicle = pytest.importorskip("ocp_sim.outside.rotorpy_vehicle").RotorPyVehicle()
    for pilot in (autopilot(vehicle), NonlinearMpc(vehicle.actuation, MpcTuning())):
        assert 0.001 < fly(vehicle, pilot, CASES["zigzag"], seed=0, duration=6).rms_error_m < 0.012


def test_flying_loads_no_scipy_so_crazyflow_can_still_be_imported(tmp_path):
    program = (
        "import sys, ocp_ros, ocp_sim.benchmarks.outside; ocp_ros.Autopilot(); print('scipy' in sys.modules)"
    )
    assert python("-c", program, folder=tmp_path).strip() == "False"


@needs_crazyflow
def test_the_example_tracks_to_millimetres_in_crazyflow(tmp_path):
    printed = python(Path(__file__).parents[3] / "examples" / "crazyflow_flight.py", 10, folder=tmp_path)
    assert float(re.search(r"second half: ([\d.]+) mm", printed)[1]) < 8


@needs_crazyflow
def test_the_benchmark_flies_us_and_the_rival_in_crazyflow(tmp_path):
    chosen = {"OCP_BENCH_SIMULATORS": "crazyflow", "OCP_BENCH_CASES": "payload", "OCP_BENCH_SEEDS": "0"}
    result = json.loads(python("-m", "ocp_ros", "bench", "outside", "--json", folder=tmp_path, **chosen))
    flown = result["crazyflow"]["payload"]
    assert max(flown["ours"]["rms_error_m"], flown["mpc"]["rms_error_m"]) < 0.002
    assert not list(tmp_path.iterdir())
