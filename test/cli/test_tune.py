import io
from pathlib import Path

import numpy as np
import pytest

from ocp_ros.cli.main import main
from ocp_ros.cli.tuning_outcome import tuning_outcome
from ocp_ros.flights.folder import save_and_summarise
from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.flights.recording import read_flight
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES


def test_in_simulation_better_gains_are_saved_within_a_minute_in_a_small_space(ocp_json):
    status, result = ocp_json("tune", "--space", "1.5x1.5x1.5", "--set", "plant.payload=0.015")
    assert status == 0 and result["better"] and result["airborne_s"] < 60
    assert result["after_rms_error_m"] < result["before_rms_error_m"]
    assert Path(result["saved"]).is_file()


def test_a_flight_that_ends_early_fails_and_saves_no_gains(ocp_json, tmp_path):
    status, result = ocp_json("tune", "--set", "plant.endurance=20", "--set", "plant.battery_reserve=0")
    assert status == 1 and "battery" in result["failure"]
    assert result["saved"] is None and not list(tmp_path.glob("*/gains.yaml"))


@pytest.mark.parametrize(
    ("command", "payload", "failure"),
    [("tune", "30", "remove 7 g"), ("tune", "0", "Not flown."), ("up --uri", "1", "Not flown.")],
)
def test_a_failed_preflight_or_a_no_spins_nothing(
    emulate, ocp_json, tmp_path, monkeypatch, command, payload, failure
):
    pytest.importorskip("cflib")
    pytest.importorskip("rclpy")
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("n\n"))
    monkeypatch.setattr(terminal, "isatty", lambda: True, raising=False)
    emulator = emulate()
    options = ["--vehicle", "cf21_upgrade", "--payload", payload, "--namespace", f"no_{payload}"]
    status, result = ocp_json(*command.split(), emulator.uri, *options)
    assert status == 1 and failure in result["failure"]
    assert result.keys() >= {"crashed", "rms_error_m", "lap_rms_error_m", "gains", "out", "rate_hz"}
    assert emulator.cf.commander.received is None and not list(tmp_path.iterdir())


def test_it_compares_on_the_users_own_path_where_that_is_placed(ocp_json, tmp_path_factory):
    angle = np.linspace(0, 2 * np.pi, 25)
    waypoints = np.column_stack(
        [np.linspace(0, 5, 25), 0.5 + 0.4 * np.cos(angle), 0.3 * np.sin(angle), 0 * angle + 0.8]
    )
    path = tmp_path_factory.mktemp("paths") / "ellipse.csv"
    np.savetxt(path, waypoints, delimiter=",", header="t,x,y,z", comments="")
    status, result = ocp_json("tune", "--trajectory", path, "--set", "trajectory.origin=world")
    log = read_flight(result["out"])
    assert status == 0 and result["before_rms_error_m"] < 0.05
    for phase in (Phase.BEFORE, Phase.AFTER):
        target = log.target[log.steps[:, RECORD.phase] == phase]
        assert target.min(axis=0) == pytest.approx([0.1, -0.3, 0.8], abs=0.02)
        assert target.max(axis=0) == pytest.approx([0.9, 0.3, 0.8], abs=0.02)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--trajectory hover", "hardly moves"),
        ("--trajectory circle --set trajectory.period=100 --set trajectory.size=2.4", "at most 90 s"),
        ("--set tuner.method=fixed", "gains are held"),
        ("--duration 20", "its own duration"),
    ],
)
def test_a_tuning_that_cannot_work_is_refused_before_it_flies(tmp_path, capsys, words, cause):
    assert main(["tune", *words.split(), "--space", "9x9x3", "--out", str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_gains_that_cannot_move_are_not_called_better(ocp_json):
    status, result = ocp_json("tune", "--set", f"tuner.pinned={','.join(GAIN_NAMES)}")
    assert (status, result["outcome"], result["better"], result["saved"]) == (0, "unchanged", False, None)


@pytest.mark.parametrize("trouble", ["oscillated", "inaccurate"])
def test_a_rejected_result_fails_and_leaves_nothing_to_load_or_export(
    tuning_log, roll_back, tmp_path, trouble
):
    if trouble == "oscillated":
        log = roll_back(tuning_log(overrides={"onboard.controller": "lee"}), -50)
    else:
        log = tuning_log((0.6, 0.6), (0.18, 0.18), overrides={"onboard.controller": "lee"})
    result = tuning_outcome(save_and_summarise(log, tmp_path))
    assert (result.ok, result.data["outcome"]) == (False, trouble)
    assert not (tmp_path / "gains.yaml").exists()
    with pytest.raises(InputError, match="not accepted"):
        proven_parameters(read_flight(tmp_path))


def test_the_next_flight_starts_from_the_last_accepted_gains_with_no_file_name(ocp_json):
    _, first = ocp_json("sim", "detuned", "--name", "alpha", "--duration", 12)
    _, second = ocp_json("sim", "--name", "alpha", "--gains", "last", "--duration", 1)
    assert second["notes"][0] == f"Starting from the gains of {first['out']}."
    assert read_flight(second["out"]).settings["gains.position_xy"] == first["gains"]["position_xy"]
