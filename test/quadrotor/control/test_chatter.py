"""The force estimate slows down when it makes the rates chatter, and only then."""

import numpy as np

from ocp_ros.flights.metrics import summarise
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.experiments.cases import draw_case
from ocp_sim.experiments.entrants import HELD_FIXED
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def tuned_over_fixed(seed):
    config = load_scenario(overrides={"flight.duration": 20})
    config = config.replace(draw_case(config, seed).overrides)
    assert config["plant.string"] > 0.2
    assert config["plant.payload"] > 0.015
    tuned = summarise(fly(config, seed))
    fixed = summarise(fly(config.replace(HELD_FIXED), seed))
    return tuned["rms_error_m"] / fixed["rms_error_m"]


def test_a_heavy_load_on_a_string_does_not_make_tuned_gains_ring():
    """With the estimate at its full bandwidth, tuning at least doubles the error of each of these."""
    ratios = [tuned_over_fixed(seed) for seed in (200144, 200333, 200614, 200651, 201224)]
    assert np.median(ratios) < 1.5


def test_a_load_on_a_short_string_is_still_followed():
    load = {"plant.payload": 0.012, "plant.string": 0.06, "plant.noise": 2.5, "plant.sensing": "flow"}
    log = fly(load_scenario("payload", overrides=load | {"flight.duration": 12}))
    sideways = log.steps[log.tracking, RECORD.force_bandwidth][:, 0]
    assert log.failure is None
    assert np.percentile(sideways, 10) > 10  # rad/s: near the load's own frequency.


def test_gusts_under_motion_capture_are_followed_at_nearly_the_full_bandwidth():
    log = fly(load_scenario("gusts", overrides={"flight.duration": 12}))
    sideways = log.steps[log.tracking, RECORD.force_bandwidth][:, 0]
    assert np.median(sideways) > 48  # rad/s, of 60.
