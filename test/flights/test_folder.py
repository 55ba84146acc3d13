from pathlib import Path

import numpy as np
import pytest

from ocp_ros.flights.folder import FlightWriter, finish, new_folder, save
from ocp_ros.flights.gains import load_gains
from ocp_ros.flights.metrics import best_gains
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
        "report.html",
    }
    assert load_gains(folder, log.settings)["gains.position_xy"] == best_gains(log)["position_xy"]
    np.testing.assert_array_equal(fly(load_scenario(folder / "settings.yaml")).steps, log.steps)


def test_a_trajectory_file_travels_with_the_settings(tmp_path, circling):
    (original := tmp_path / "mine.csv").write_text("pieces")
    save(circling(overrides={"trajectory.name": str(original)}), folder := new_folder(tmp_path, "flight"))
    original.unlink()
    moved = folder.rename(tmp_path / "moved")
    assert Path(load_scenario(moved / "settings.yaml")["trajectory.name"]).read_text() == "pieces"


def test_version_1_settings_open():
    assert load_scenario(Path(__file__).parent / "version1/settings.yaml")["controller.gain_slew"] == 2


def test_the_best_gains_so_far_are_on_disk_before_the_flight_ends(tmp_path, circling):
    log = circling([0.08, 0.02, 0.3, 0.5])
    writer = FlightWriter(tmp_path, log.settings)
    for steps in np.array_split(log.steps, 37):
        writer.add_steps(steps)
        writer.flush()
    assert load_gains(tmp_path, log.settings)["gains.position_xy"] == 8

    writer.note(crashed=True)
    writer.close()
    assert finish(tmp_path).crashed
    assert load_gains(tmp_path, log.settings)["gains.position_xy"] == 8
    assert "The vehicle crashed" in (tmp_path / "report.html").read_text()
