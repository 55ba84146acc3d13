import runpy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from ocp_ros.flights.laps import rms

pytest.importorskip("rotorpy")
example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "rotorpy_flight.py"))


@pytest.mark.parametrize("time", [0.5, 2.5, 5.0])
def test_the_references_derivatives_are_its_own(time):
    before, now, after = (example["figure_eight"](time + dt, 4) for dt in (-1e-5, 0, 1e-5))
    orders = ("position", "velocity", "acceleration", "jerk")
    for lower, higher in pairwise(orders):
        slope = np.subtract(getattr(after, lower), getattr(before, lower)) / 2e-5
        assert slope == pytest.approx(getattr(now, higher), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "seconds", "factor"), [("detuned", 6, 15), ("payload", 6, 15), ("wind", 12, 5)]
)
def test_the_default_beats_published_mgaps_in_rotorpy(name, seconds, factor):
    published, default = (
        example["fly"](settings, seconds, **example["EXPERIMENTS"][name])
        for settings in (example["PUBLISHED_MGAPS"], {})
    )
    assert len(published) == len(default) == 100 * seconds
    assert rms(published) > factor * rms(default)
