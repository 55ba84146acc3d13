import json
import shutil
from pathlib import Path

import pytest

from ocp_ros.cli.main import main
from ocp_ros.flights.metrics import summarise

VERSION_1 = Path(__file__).parent.parent / "flights" / "version1"


def report(capsys, *words):
    assert main(["report", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_rebuilds_the_report_and_the_gains_from_the_recording_alone(saved_flight, tmp_path, capsys):
    log, folder = saved_flight
    copy = tmp_path / folder.name
    shutil.copytree(folder / "recording", copy / "recording")
    result = report(capsys, copy)
    assert result["rms_error_m"] == summarise(log)["rms_error_m"]
    assert Path(result["report"]).read_text() == (folder / "report.html").read_text()
    assert (copy / "gains.yaml").is_file()


def test_several_flights_with_their_tables_and_figures(saved_flight, tmp_path, capsys):
    result = report(capsys, saved_flight[1], VERSION_1, "--out", tmp_path, "--csv", "--figures", "PDF")
    assert len(result["flights"]) == 2
    assert "2 flights side by side" in (tmp_path / "comparison.html").read_text()
    assert len(list(tmp_path.glob("csv/*/steps.csv"))) == 2
    assert {"lap_error.pdf", "lap_error.csv"} <= {path.name for path in tmp_path.glob("figures/*")}


def test_a_whole_logbook_is_not_read_into_one_page(tmp_path, capsys):
    for number in range(51):
        (tmp_path / str(number) / "recording").mkdir(parents=True)
    assert main(["report", str(tmp_path)]) == 2
    assert "51 flights are too many" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["absent"], ["."], [str(VERSION_1), "--out", "file/report.html"]])
def test_bad_input_is_one_line(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(["report", *words]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
