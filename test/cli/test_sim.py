import subprocess
import sys
from pathlib import Path

import pytest

from ocp_ros.cli.main import main
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario


def test_a_flight_gives_its_result_and_a_folder_that_flies_it_again(ocp_json):
    status, flight = ocp_json("sim", "detuned", "--duration", 9, "--seed", 7)
    assert status == 0 and not flight["crashed"]
    first, second = flight["lap_rms_error_m"]
    assert second < flight["rms_error_m"] < first
    assert (Path(flight["out"]) / "report.html").is_file()

    _, again = ocp_json("sim", Path(flight["out"]) / "settings.yaml")
    assert again["rms_error_m"] == flight["rms_error_m"] and again["out"] != flight["out"]
    _, tuned = ocp_json("sim", "detuned", "--duration", 4, "--gains", flight["out"])
    assert tuned["rms_error_m"] < first


def test_a_crazyswarm_file_is_flown(ocp_json, shared_data):
    status, flight = ocp_json(
        "sim", "--trajectory", shared_data / "crazyswarm2/figure8.csv", "--duration", 16
    )
    assert status == 0 and len(flight["lap_rms_error_m"]) == 2 and flight["rms_error_m"] < 0.02


def test_a_failed_flight_exits_1_with_its_cause(ocp_json):
    status, flight = ocp_json("sim", "--set", "plant.payload=0.04")
    assert status == 1 and flight["failure"] and flight["rms_error_m"] is None


def test_ctrl_c_saves_the_flight_so_far(ocp_json, monkeypatch):
    advance = Simulation.advance

    def interrupted(simulation, seconds):
        if simulation.plant.time > 14:
            raise KeyboardInterrupt
        advance(simulation, seconds)

    monkeypatch.setattr(Simulation, "advance", interrupted)
    status, flight = ocp_json("sim", "detuned")
    assert (status, flight["failure"], len(flight["lap_rms_error_m"])) == (1, "Interrupted.", 2)
    halved = load_scenario()["gains.velocity_xy"] / 2
    assert flight["gains"]["velocity_xy"] > 1.5 * halved
    assert (Path(flight["out"]) / "gains.yaml").is_file()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["detund"], "did you mean 'detuned'"),
        (["--vehicle", "cf22"], "cf21"),
        (["--set", "tuner.metod=fixed"], "did you mean 'tuner.method'"),
        (["--set", "plant.delay=nan"], "finite"),
        (["--set", "plant.delay"], "NAME=VALUE"),
        (["--duration", "0"], "above 0"),
        (["--duration", "-3"], "outside its range"),
        (["--seed", "1.5"], "whole number"),
        (["--payload", "heavy"], "must be a number"),
        (["--space", "3x3"], "needs 3 numbers"),
        (["--trajectory", "absent.csv"], "absent.csv"),
        (["--gains", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_is_one_line_and_nothing_is_written(capsys, tmp_path, words, cause):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["sim", *words, "--out", str(tmp_path)]))
    out, err = capsys.readouterr()
    assert cause in err and err.count("\n") == 1
    assert not out and not list(tmp_path.iterdir())


def test_it_needs_no_ros_and_no_heavy_library(tmp_path):
    code = "import sys; from ocp_ros.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", code, "sim", "--duration", "1", "--out", tmp_path]
    printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert "RMS" in printed and not {"rclpy", "matplotlib", "scipy", "joblib"} & set(printed)


def test_a_vehicle_with_no_gain_to_tune_still_gets_its_report(ocp_json):
    status, flight = ocp_json("sim", "--duration", 1, "--set", "nominal.tunable=")
    assert status == 0 and "Distance from the target" in Path(flight["report"]).read_text()
