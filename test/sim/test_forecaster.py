import numpy as np
import pytest

from ocp_sim.forecaster import forecast
from ocp_sim.plant import Plant


@pytest.fixture
def issued(bench_config):
    def at_two_seconds(kind, **plant):
        plant = Plant(bench_config(start=(0, 0, 0), gust=1, payload=0.011, forecast=kind, **plant))
        for _ in range(200):
            plant.step(None)
        return plant, forecast(plant, origin=100)

    return at_two_seconds


def test_a_good_forecast_comes_true(issued):
    plant, told = issued("good")
    for _ in range(50):
        plant.step(None)
    expected = [np.interp(100 + plant.time - 0.005, told.times, axis) for axis in told.accelerations.T]
    assert plant.wind_force / 0.05 == pytest.approx(expected, abs=0.002)


def test_bad_forecasts(issued):
    good, useless = (issued(kind)[1] for kind in ("good", "useless"))
    assert issued("none")[1] is None
    assert issued("reversed")[1].accelerations == pytest.approx(-good.accelerations)
    assert issued("late")[1].times[-1] < 102
    assert np.abs(useless.accelerations - good.accelerations).max() > 0.2
    assert (issued("good", forecast_spoiled=(1, 3))[1].accelerations == useless.accelerations).all()
    assert (issued("good", forecast_spoiled=(1, 2))[1].accelerations == good.accelerations).all()
