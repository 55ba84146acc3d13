import csv

import numpy as np
import pytest
from matplotlib.image import imread

from ocp_ros.flights.chart import Chart, Series
from ocp_ros.flights.figures import save_figure


@pytest.mark.parametrize(("suffix", "magic"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_figure_comes_with_its_data(tmp_path, suffix, magic):
    x = np.arange(1, 4)
    series = [Series("=1+1", x, x / 8, band=(x / 16, x / 4)), Series("$\\bad$", x, -x, "bars")]
    path = save_figure([Chart("Cost", "lap", "m", series)] * 2, tmp_path / f"cost.{suffix}")
    assert path.read_bytes().startswith(magic)
    rows = list(csv.DictReader((tmp_path / "cost.csv").read_text().splitlines()))
    assert [rows[1][name] for name in ("series", "x", "y", "low", "high")] == [
        "'=1+1",
        "2",
        "0.25",
        "0.125",
        "0.5",
    ]
    assert [rows[5][name] for name in ("series", "y", "low")] == ["$\\bad$", "-3", ""]


def test_long_names_stay_inside_the_figure(tmp_path):
    x = np.arange(3)
    name = "2. figure8, cf21_upgrade, guarded, kalman"
    chart = Chart(f"{name}, and a second time", "lap", "m", [Series(f"{n} {name}", x, x) for n in "abc"])
    picture = imread(save_figure(chart, tmp_path / "long.png"))
    assert (picture[:, [0, 1, -2, -1]] == 1).all()
