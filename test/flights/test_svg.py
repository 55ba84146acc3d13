from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.flights.chart import Chart, Mark, Series
from ocp_ros.flights.svg import Axis, draw

VALUES = st.lists(st.floats(-1e9, 1e9, width=32) | st.sampled_from([np.nan, np.inf, 0.0]), max_size=8)


@given(VALUES, st.booleans())
def test_an_axis_holds_its_values_and_has_a_few_ticks(values, log):
    axis = Axis.around(np.array(values), 250, 10, log, 0.08)
    pixels = axis.pixels(np.array(values))
    assert all(9.99 <= pixel <= 250.01 for pixel in pixels[np.isfinite(pixels)])
    assert 1 <= len(axis.ticks(30)) <= 12


@given(VALUES, st.sampled_from(["line", "points", "bars"]), st.booleans())
def test_any_numbers_give_well_formed_svg(values, style, log):
    x = np.arange(len(values))
    series = [Series("<a>", x, values, style), Series("b", x, values, shade=x, band=(values, values))]
    text = draw(Chart("<t>", "&", '"', series, log_y=log, x_marks=[Mark(0, "</svg>")]), 400, 300)
    paths = [element.get("d") for element in ElementTree.fromstring(text).iter("path")]
    assert not any("nan" in path or "inf" in path for path in paths)


def test_a_square_is_drawn_square_and_nan_breaks_its_line():
    series = Series("", np.array([0, 1, np.nan, 1, 1]), np.array([0, 0, np.nan, 0, 1]))
    root = ElementTree.fromstring(draw(Chart("", "", "", [series], equal=True), 600, 300))
    across, up = (np.array(run.split(), float) for run in root.findall("path")[-1].get("d").split("M")[1:])
    assert across[2] - across[0] == pytest.approx(up[1] - up[3], abs=0.2)
