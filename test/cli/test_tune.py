import io
from pathlib import Path

import pytest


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
