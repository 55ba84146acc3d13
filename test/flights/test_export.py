import csv

import numpy as np
import pytest

from ocp_ros.flights.export import export_csv
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings.tables import read_table


def test_tables_keep_their_numbers(tmp_path, circling):
    log = circling(start=1.8e9)
    export_csv(log, tmp_path)
    steps = read_table(tmp_path / "steps.csv")
    assert len(steps) == RECORD.size
    np.testing.assert_allclose(steps["time"], log.steps[:, RECORD.time], rtol=0, atol=1e-6)
    np.testing.assert_allclose(steps["position_z"], log.steps[:, RECORD.position][:, 2])
    assert read_table(tmp_path / "laps.csv")["rms_error_m"] == pytest.approx([0.08, 0.04, 0.02])


@pytest.mark.parametrize(
    ("typed", "cell"),
    [("=SUM(A1)", "'=SUM(A1)"), ("\t@x", "'\t@x"), ("-5 g", "'-5 g"), ('a, "b"\nç', 'a, "b"\nç')],
)
def test_text_stays_text(tmp_path, circling, typed, cell):
    log = circling([0.1])
    log.events.append(Event(-1.5, "user", "note", typed))
    export_csv(log, tmp_path)
    with (tmp_path / "events.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file))[1] == ["-1.5", "user", "note", cell]
