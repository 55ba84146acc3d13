import io
import json
from pathlib import Path

import pytest

from ocp_ros.cli.main import main


def tune(capsys, out, *words):
    status = main(["tune", *words, "--out", str(out), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_in_simulation_better_gains_are_saved_within_a_minute_in_a_small_space(capsys, tmp_path):
    status, result = tune(capsys, tmp_path, "--space", "1.5x1.5x1.5", "--set", "plant.payload=0.015")
    assert status == 0 and result["better"] and result["airborne_s"] < 60
    assert result["after_rms_error_m"] < result["before_rms_error_m"]
    assert Path(result["saved"]).is_file()


def test_a_flight_that_ends_early_fails_and_saves_no_gains(capsys, tmp_path):
    status, result = tune(capsys, tmp_path, "--set", "plant.endurance=20", "--set", "plant.battery_reserve=0")
    assert status == 1 and "battery" in result["failure"]
    assert result["saved"] is None and not list(tmp_path.glob("*/gains.yaml"))


@pytest.mark.parametrize(("payload", "failure"), [("30", "remove 7 g"), ("0", "Not flown.")])
def test_a_failed_preflight_or_a_no_spins_nothing(emulate, capsys, tmp_path, monkeypatch, payload, failure):
    pytest.importorskip("cflib")
    pytest.importorskip("rclpy")
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO("n\n"))
    monkeypatch.setattr(terminal, "isatty", lambda: True, raising=False)
    emulator = emulate()
    options = ["--vehicle", "cf21_upgrade", "--payload", payload, "--namespace", f"no_{payload}"]
    status, result = tune(capsys, tmp_path, emulator.uri, *options)
    assert status == 1 and failure in result["failure"]
    assert emulator.cf.commander.received is None and not list(tmp_path.iterdir())
