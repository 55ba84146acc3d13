import math

import numpy as np
import pytest

from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings.catalog.controller import INNER_GAIN_NAMES

HALVED = {"controller.gain_scale": 0.5, "plant.gust": 0.3}


@pytest.mark.parametrize(("vehicle", "heading"), [("cf21_upgrade", 0), ("cf21_upgrade", 3.1), ("ideal", -2)])
def test_tuning_beats_the_unhalved_gains_within_the_margin(airborne, vehicle, heading):
    tuned = airborne({**HALVED, "plant.heading": heading}, vehicle)
    expert = airborne(
        {**HALVED, "plant.heading": heading, "controller.gain_scale": 1, "tuner.method": "fixed"}, vehicle
    )
    tuned.fly(8), expert.fly(8)
    assert tuned.fly(8).rms < 0.6 * expert.fly(8).rms
    assert tuned.pilot.tuner.update[UPDATE.peak_sensitivity].max() < 2.6
    assert not tuned.rollbacks


def test_gains_that_start_outside_the_margin_are_brought_inside(airborne):
    flight = airborne({"gains.position_z": 45, "gains.velocity_z": 6})
    flight.fly(0.5)
    assert flight.pilot.tuner.update[UPDATE.peak_sensitivity][3] > 4
    flight.fly(10)
    assert flight.pilot.tuner.update[UPDATE.peak_sensitivity].max() < 2.6


@pytest.mark.parametrize("sensing", ["realistic", "mocap", "lighthouse"])
def test_a_hover_in_still_air_moves_no_gain(airborne, sensing):
    flight = airborne({"plant.sensing": sensing}, path=airborne.still)
    assert Activity.UNEXCITED in flight.fly(15).activities
    assert flight.pilot.gains == flight.pilot.controller.start_gains


def test_a_hover_in_gusts_is_learned_from(airborne):
    errors = []
    for method in ("guarded", "fixed"):
        flight = airborne({"plant.gust": 1, "tuner.method": method}, path=airborne.still)
        flight.fly(10)
        errors.append(flight.fly(8).rms)
    assert errors[0] < 0.5 * errors[1]


def test_a_slow_rate_loop_is_tuned_for_and_named_as_the_limit(airborne):
    slow = {"plant.rate_pid": (8.5, 0, 0), "gains.attitude_xy": 600, "controller.gain_scale": 0.7}
    flight = airborne(slow)
    activities = flight.fly(30).activities
    assert Activity.SLOW_RATE_LOOP in activities
    assert Activity.CONVERGED not in activities
    assert flight.fly(4).rms < 0.03


def test_a_tuner_that_misses_records_blames_itself_and_not_the_link(airborne):
    flight = airborne()
    flight.fly(5)
    tuner = flight.pilot.tuner
    take = tuner.step
    tuner.step = lambda record: take(record) if record[RECORD.sequence] % 20 < 10 else None
    activities = flight.fly(3).activities
    assert Activity.STARVED in activities
    assert Activity.STALE not in activities


def test_the_stated_margin_is_kept_at_every_update(airborne):
    flight = airborne({**HALVED, "plant.gust": 1})
    flight.fly(7)  # Until then, the loop's estimate itself moves.
    peaks = []
    flight.fly(10, lambda state: peaks.append(flight.pilot.tuner.update[UPDATE.peak_sensitivity].max()))
    assert 2.2 < max(peaks) <= 2.55


@pytest.mark.parametrize("method", ["guarded", "mgaps", "difftune", "orpf"])
def test_pinned_and_untunable_gains_stay(airborne, method):
    flight = airborne(
        {**HALVED, "tuner.method": method, "tuner.pinned": "velocity_xy", "estimator.method": "none"}
    )
    flight.fly(7)
    start = flight.pilot.controller.start_gains
    same = {name for name, gain in flight.pilot.gains.items() if gain == start[name]}
    beyond_the_thesis = set() if method == "guarded" else set(INNER_GAIN_NAMES)
    assert same == {"velocity_xy", "attitude_z", "rate_xy", "rate_z"} | beyond_the_thesis


def test_a_gain_set_by_hand_is_the_new_starting_point(airborne):
    flight = airborne()
    flight.fly(8)
    flight.change({"gains.position_z": 5.0})
    assert Activity.OVERRULED in flight.fly(1.8).activities
    assert flight.pilot.gains["position_z"] == pytest.approx(5)
    flight.fly(5)
    assert flight.pilot.gains["position_z"] != pytest.approx(5)


def test_a_restarted_or_switched_tuner_goes_on_from_the_gains_in_force(airborne):
    flight = airborne()
    flight.fly(10)
    flight.pilot.tuner = Tuner(flight.config.without("plant"))
    log_gains = [flight.fly(1).steps.log_gains[2]]
    for method in ("mgaps", "fixed", "guarded"):
        flight.change({"tuner.method": method})
        log_gains.append(flight.fly(0.3).steps.log_gains[2])
    assert np.ptp(np.concatenate(log_gains)) < 0.1
    assert math.exp(log_gains[0][0]) > 8


@pytest.mark.parametrize(
    ("fault", "pause"),
    [
        ({"plant.gap_rate": 2}, Activity.STALE),
        ({"plant.position_offset": (0.2, 0, 0)}, Activity.JUMPED),
        ({"plant.payload": 0.022}, Activity.SATURATED),
        ({"plant.wind": (12, 0, 0), "safety.max_tilt": 0.4}, Activity.TILT_LIMITED),
    ],
)
def test_it_pauses_and_says_why(airborne, fault, pause):
    flight = airborne()
    flight.fly(6)
    flight.change(fault)
    assert pause in flight.fly(4).activities
    assert pause.sentence in [event.message for event in flight.pilot.events]


def test_a_growing_sensitivity_pauses_learning(airborne):
    flight = airborne()
    flight.fly(6)
    record, tuner, seen = flight.pilot.controller.record.copy(), flight.pilot.tuner, set()
    record[RECORD.wanted_log_gains][6] = math.log(12000)
    record[RECORD.epoch] += 1
    flight.change({"tuner.pinned": "attitude_xy"})
    for _ in range(600):
        record[[RECORD.sequence, RECORD.time]] += 1, 0.01
        tuner.step(record)
        seen.add(tuner.activity)
    assert Activity.DIVERGING in seen
    assert np.isfinite(tuner.update).all()


def test_missing_and_uneven_steps_still_tune(airborne):
    flight = airborne({**HALVED, "plant.loss": 0.15, "plant.stamp_jitter": 0.006, "plant.jitter": 0.002})
    flight.fly(12)
    assert flight.fly(8).rms < 0.01
    assert flight.pilot.gains["position_xy"] > 6
