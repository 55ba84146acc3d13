import math

import numpy as np
import pytest

from ocp_ros import Autopilot, InputError
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Forecast

GUSTS = {"plant.gust": 1.5}


def forecaster(flight, scale=1.0, shift=0.0):
    def send(state):
        if round(100 * state.time) % 10 == 0:
            times = state.time + np.arange(-0.2, 1, 0.04)
            flight.pilot.expect(Forecast(times, scale * flight.plant.wind.force(times + shift) / 0.039))

    return send


def settled(flight, each_step=None):
    flight.fly(10, each_step)
    return flight.fly(20, each_step)


def test_a_good_forecast_cuts_the_error_and_bad_ones_cost_little(airborne):
    without = settled(airborne(GUSTS)).rms
    for scale, shift, most in ((1, 0, 0.7), (-1, 0, 1.1), (1, 500, 1.1), (1, -0.5, 1.1)):
        flight = airborne(GUSTS)
        assert settled(flight, forecaster(flight, scale, shift)).rms < most * without


def test_confidence_follows_the_forecasts_quality(airborne):
    flight = airborne(GUSTS, path=airborne.still)
    trust = [
        flight.fly(15, forecaster(flight, shift=shift)).steps.confidence[0, -300:].mean()
        for shift in (0, 500, 0)
    ]
    assert trust[0] > 0.6 > 0.25 > trust[1]
    assert trust[2] > 0.6


def test_a_forecast_that_has_run_out_changes_nothing(airborne):
    plain, told = airborne(GUSTS), airborne(GUSTS)
    expired = Forecast([-9, -8], [[0, 0, 0], [5, 5, 5]])
    assert told.fly(5, lambda state: told.pilot.expect(expired)).rms == plain.fly(5).rms


def test_the_lap_forecaster_learns_a_fan_across_part_of_the_lap(airborne):
    errors = {}
    for source in ("none", "lap"):
        jet = {
            "plant.fan": (0, 3, 0),
            "plant.fan_radius": 0.3,
            "plant.fan_center": (0, 0, 2),
            "plant.panel": 0.012,
        }
        flight = airborne({**jet, "controller.forecast": source})
        record = flight.pilot.controller.record
        errors[source] = settled(flight, lambda _, r=record: np.put(r, RECORD.lap, r[RECORD.time] / 4)).rms
    assert errors["lap"] < 0.75 * errors["none"]


@pytest.mark.parametrize(
    "forecast",
    [
        Forecast([0], [[0, 0, 0]]),
        Forecast([1, 0], np.zeros((2, 3))),
        Forecast([0, 1], np.full((2, 3), math.nan)),
    ],
)
def test_a_malformed_forecast_is_refused(forecast):
    with pytest.raises(InputError, match="a forecast needs"):
        Autopilot().expect(forecast)
