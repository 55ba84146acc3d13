import json

import numpy as np
import pytest

from ocp_ros.cli.main import main
from ocp_ros.flights.forecast_data import read_data

SYSTEM = "A: [[1, 0.1], [0, 1]]\nB: [[0], [0.1]]\nQ: [[1, 0], [0, 1]]\nR: [[1]]\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    w, noise, junk = rng.normal(size=(3, 30_000, 2))
    table = np.hstack([w, 0.5 * w + 0.75**0.5 * noise, junk[:, :1]])
    np.savetxt(folder / "data.csv", table, "%.4f", ",", header="w0,w1,v0,v1,junk", comments="")
    (folder / "system.yaml").write_text(SYSTEM)
    return folder


def powers(capsys, *words):
    assert main(["prediction-power", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["forecasts"]


def test_each_forecast_gets_its_power_interval_and_error(folder, capsys):
    words = (
        "--system",
        folder / "system.yaml",
        "--disturbance",
        "W0, w1",
        "--forecast",
        "v*",
        "--forecast",
        "junk",
    )
    good, useless = powers(capsys, folder / "data.csv", *words)
    assert good["power_per_step"] == pytest.approx(1.002, rel=0.05)
    assert good["interval"][0] < 1.002 < good["interval"][1]
    assert (good["mse"], good["raw_mse"]) == pytest.approx((0.75, 1), rel=0.03)
    assert useless["interval"][0] == 0 <= useless["power_per_step"] < useless["interval"][1] < 0.01


def test_the_default_system_is_the_quadrotor(folder, capsys):
    assert (
        main(
            [
                "prediction-power",
                str(folder / "data.csv"),
                "--disturbance",
                "w0",
                "--forecast",
                "v0",
                "--forecast",
                "v1",
            ]
        )
        == 0
    )
    text = capsys.readouterr().out
    assert "the quadrotor at 100 Hz" in text
    assert "v1: no saving" in text
    assert "v0: no saving" not in text


def test_a_flight_shows_that_a_fan_repeats_from_lap_to_lap(ocp_json, capsys):
    _, flight = ocp_json("sim", "jet", "--duration", 40)
    (lap,) = powers(capsys, flight["out"], "--forecast", "previous_lap")
    assert 0.1 < lap["power_per_step"] / lap["cost_per_step"] < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--forecast", "v0"], "--disturbance COLUMNS"),
        (["--disturbance", "w0"], "--forecast COLUMNS"),
        (["--disturbance", "w0", "--forecast", "junc"], "did you mean 'junk'"),
        (["--disturbance", "w*,v*", "--forecast", "junk"], "not 4: give --system"),
        (["--disturbance", "w0", "--forecast", "junk", "--system", "system.yaml"], "the system takes 2"),
    ],
)
def test_bad_input_is_one_line(folder, capsys, monkeypatch, words, message):
    monkeypatch.chdir(folder)
    assert main(["prediction-power", "data.csv", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_wildcard_takes_numbered_columns_in_their_order(tmp_path):
    (path := tmp_path / "data.csv").write_text("w10,w2,w1,fy,fx\n10,2,1,4,5\n")
    assert read_data(path).columns("w*,f*").tolist() == [[1, 2, 10, 4, 5]]
