from pathlib import Path

import numpy as np
import pytest
import yaml

from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.folder import new_folder, save, save_and_summarise
from ocp_ros.flights.gains import load_gains
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.settings import InputError
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def test_a_folder_is_never_used_twice(tmp_path):
    folders = {new_folder(tmp_path, "../a b/c?.yaml") for _ in range(5)}
    assert len(folders) == 5
    assert set(tmp_path.iterdir()) == folders


def test_a_place_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        new_folder(tmp_path / "file", "figure8")


def test_the_folder_holds_the_gains_and_the_settings_that_fly_it_again(saved_flight):
    log, folder = saved_flight
    assert {path.name for path in folder.iterdir()} == {
        "recording",
        "settings.yaml",
        "gains.yaml",
        "summary.json",
        "report.html",
    }
    assert load_gains(folder, log.settings)["gains.position_xy"] == decide(log).gains["position_xy"]
    np.testing.assert_array_equal(fly(load_scenario(folder / "settings.yaml")).steps, log.steps)


def test_a_trajectory_file_travels_with_the_settings(tmp_path, circling):
    (original := tmp_path / "mine.csv").write_text("pieces")
    save(circling(overrides={"trajectory.name": str(original)}), folder := new_folder(tmp_path, "flight"))
    original.unlink()
    moved = folder.rename(tmp_path / "moved")
    assert Path(load_scenario(moved / "settings.yaml")["trajectory.name"]).read_text() == "pieces"


def test_version_1_settings_open():
    assert load_scenario(Path(__file__).parent / "version1/settings.yaml")["controller.gain_slew"] == 2


def test_a_version_1_flight_on_a_file_replays_where_it_flew(tmp_path, trajectory_file):
    """It added the file's own coordinates to the hover point, where a file now starts at the vehicle."""
    Path(trajectory_file(sine_loop("circle", 8).shifted([0.3, 0, 0.2, 0]))).rename(
        tmp_path / "trajectory.csv"
    )
    settings = yaml.safe_load((Path(__file__).parent / "version1/settings.yaml").read_text())
    settings["trajectory"]["name"] = "trajectory.csv"
    settings["flight"] |= {"duration": 8, "auto_take_off": True}
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump(settings))
    log = fly(load_scenario(tmp_path / "settings.yaml"))
    assert log.target[log.tracking].mean(axis=0) == pytest.approx([0.3, 0, 1.4], abs=0.02)


def test_a_result_that_cannot_be_saved_is_still_told(tmp_path, circling):
    (tmp_path / "report.html").mkdir()
    summary = save_and_summarise(circling([0.02]), tmp_path)
    assert summary["rms_error_m"] == pytest.approx(0.02)
    assert summary["report"] is None and "not saved whole" in summary["failure"]
