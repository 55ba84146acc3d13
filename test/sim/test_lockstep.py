from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import InputError, Pose
from ocp_ros.flights.metrics import summarise
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.experiments.entrants import HELD_FIXED, NO_ESTIMATOR, PUBLISHED, UNSCALED
from ocp_sim.lockstep import Simulation, fly
from ocp_sim.scenarios import load_scenario


def flown(scenario, overrides, vehicle=None):
    return summarise(fly(load_scenario(scenario, vehicle, overrides)))


@pytest.mark.parametrize("vehicle", ["ideal", "cf21", "cf21_upgrade", "cf21_brushless"])
def test_every_profile_takes_off_tracks_and_lands(vehicle):
    overrides = {"flight.duration": 12, "plant.heading": 2.5, "plant.sensing": "realistic"}
    log = fly(load_scenario("figure8", vehicle, overrides))
    summary = summarise(log)
    assert (summary["crashed"], summary["failure"]) == (False, None)
    assert summary["tracked_s"] == pytest.approx(12, abs=0.05)
    assert summary["rms_error_m"] < 0.05
    assert log.position[[0, -1], 2] == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize(("scenario", "least"), [("detuned", 0.17), ("payload", 0.216), ("fan", 0.326)])
def test_the_experiments_are_hard_with_no_tuner_and_no_estimator(scenario, least):
    summary = flown(scenario, HELD_FIXED | NO_ESTIMATOR)
    assert not summary["failure"] and summary["rms_error_m"] > least


def test_published_mgaps_nears_the_expert_on_the_ideal_vehicle():
    expert, halved, tuned = (
        flown("detuned", overrides | {"flight.duration": 20}, "ideal")["lap_rms_error_m"][-1]
        for overrides in (HELD_FIXED | NO_ESTIMATOR | UNSCALED, HELD_FIXED | NO_ESTIMATOR, PUBLISHED["mgaps"])
    )
    assert tuned < 1.25 * expert and halved > 1.7 * expert


def test_the_forecast_reaches_the_controller():
    def last_lap_error(forecast):
        """One lap's gusts differ widely, so this is the mean of several seeds."""
        config = load_scenario("gusts", overrides={"plant.forecast": forecast, "flight.duration": 18})
        return np.mean([summarise(fly(config, seed))["lap_rms_error_m"][-1] for seed in range(6)])

    # The force estimator alone takes out most of a gust.
    assert last_lap_error("good") < 0.65 * last_lap_error("none")


def test_a_seed_gives_one_flight():
    config = load_scenario("fan", overrides={"flight.duration": 4, "plant.sensing": "realistic"})
    first, again, other = (fly(config, seed).steps for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_errors_are_measured_against_the_truth():
    simulation = Simulation(config := load_scenario("hover", overrides={"flight.duration": 20}))
    simulation.advance(3)
    simulation.plant.configure(config.replace({"plant.position_offset": (0.1, 0, 0)}))
    assert summarise(simulation.run())["lap_rms_error_m"][-1] == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(
    ("fault", "crashed", "cause"),
    [({"thrust_scale": 0}, True, ""), ({"battery": 0}, False, "battery"), ({"loss": 1}, True, "state")],
)
def test_a_fault_ends_the_flight_and_is_reported(fault, crashed, cause):
    simulation = Simulation(config := load_scenario("hover"))
    simulation.advance(8)
    simulation.plant.configure(config.replace({"plant": fault}))
    log = simulation.run()
    assert log.crashed == crashed and cause in log.failure.lower()
    assert log.truth[-1, 0] < 25


def test_a_flight_that_never_starts_still_ends():
    log = fly(load_scenario(overrides={"plant.loss": 1}))
    assert "no fresh, finite state" in log.failure and not len(log.steps)


def test_each_step_is_recorded_once_though_stamps_run_backwards():
    log = fly(load_scenario(overrides={"flight.duration": 2, "plant.stamp_jitter": 0.015}))
    assert (np.diff(log.steps[:, RECORD.sequence]) > 0).all()


@pytest.mark.parametrize(("duration", "cause"), [(0, "above 0"), (30_000, "limit is 25000 s")])
def test_an_endless_or_huge_flight_is_refused(duration, cause):
    with pytest.raises(InputError, match=cause):
        Simulation(load_scenario(overrides={"flight.duration": duration}))


def test_short_stretches_give_the_same_flight_as_one_run():
    config = load_scenario(overrides={"flight.duration": 2})
    stepped = Simulation(config)
    for stretch in [0.01, 0.03, 0.07] * 30:
        stepped.advance(stretch)
    assert np.array_equal(stepped.run().truth, fly(config).truth)


def test_a_corrupted_pose_reaches_the_vehicles_own_filter():
    def shifted(sample):
        return (
            replace(sample, position=np.add(sample.position, (0.1, 0, 0))) if type(sample) is Pose else sample
        )

    simulation = Simulation(load_scenario(), corrupt=shifted, automatic=False)
    simulation.advance(3)
    assert simulation.plant.grounded
    assert simulation.plant.vehicle.estimate[:3] == pytest.approx([0.1, 0, 0], abs=0.015)


@pytest.mark.parametrize(("mass", "max_thrust"), [(0.015, 0.3), (0.5, 12), (2, 90), (8, 160)])
def test_a_profile_of_only_mass_and_thrust_flies(tmp_path, mass, max_thrust):
    profile = tmp_path / "mine.yaml"
    profile.write_text(f"nominal: {{mass: {mass}, max_thrust: {max_thrust}}}\n")
    summary = flown("figure8", {"flight.duration": 12.5, "plant.heading": 1}, profile)
    assert not summary["failure"] and summary["lap_rms_error_m"][-1] < 0.008


def test_a_lighthouse_that_stays_blind_ends_the_flight():
    simulation = Simulation(load_scenario("hover", overrides={"plant.sensing": "lighthouse"}))
    simulation.advance(6)
    simulation.plant.vehicle.estimator.occlusion.covered = True
    log = simulation.run()
    assert "positioning" in log.failure and not log.crashed
    assert log.truth[-1, 0] < 20
