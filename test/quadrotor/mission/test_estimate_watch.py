"""Whole flights with a wrong estimate, judged by the true motion."""

import math
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Pose, State
from ocp_ros.quadrotor.mission import Phase
from ocp_sim.experiments.cases import draw_case
from ocp_sim.experiments.fault_campaign import ending_of, fly_case, fly_with
from ocp_sim.experiments.faults import KINDS, InjectedFault
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

ON_THE_LAP = 6.0  # s
SENSING = {
    "mocap": {"plant.sensing": "mocap"},
    "marker": {"plant.sensing": "mocap", "plant.markers": "single"},
    "lighthouse": {"plant.sensing": "lighthouse"},
    "flow": {"plant.sensing": "flow"},
    "clean": {"plant.sensing": "clean"},
}


def scenario(sensing, law="none", name="figure8"):
    settings = {"flight.duration": 5, "safety.space": (3, 3, 2.5), "onboard.controller": law}
    return load_scenario(name, overrides=settings | SENSING[sensing])


def fly(config, change, start=ON_THE_LAP):
    """Fly with `change(sample, first)` from `start` on. `first` is its type's first sample since."""
    first = {}

    def corrupt(sample):
        return sample if sample.time < start else change(sample, first.setdefault(type(sample), sample))

    simulation = Simulation(config, corrupt=corrupt)
    log = simulation.run()
    ending = ending_of(simulation, log)
    assert ending.breaches == []
    assert ending.failure is None or "Landed." not in [event.message for event in log.events]
    return ending


def frozen(sample, first):
    kept = {"velocity": first.velocity} if isinstance(sample, State) else {}
    return replace(sample, position=first.position, **kept)


def frozen_height(sample, first):
    still = {"velocity": (*sample.velocity[:2], 0.0)} if isinstance(sample, State) else {}
    return replace(sample, position=(*sample.position[:2], first.position[2]), **still)


def turned(degrees):
    cosine = math.cos(math.radians(degrees) / 2)
    sine = math.sin(math.radians(degrees) / 2)

    def change(sample, _):
        if sample.quaternion_xyzw is None:
            return sample
        x, y, z, w = sample.quaternion_xyzw
        return replace(
            sample, quaternion_xyzw=cosine * np.array([x, y, z, w]) + sine * np.array([-y, x, w, -z])
        )

    return change


@pytest.mark.parametrize("sensing", SENSING)
def test_a_sound_flight_raises_no_alarm(sensing):
    ending = fly_with(scenario(sensing), None)
    assert (ending.completed, ending.alarm) == (True, False)


@pytest.mark.parametrize("sensing", SENSING)
@pytest.mark.parametrize("change", [frozen_height, frozen])
def test_a_position_that_stays_on_the_floor_is_caught_within_a_metre(sensing, change):
    ending = fly(scenario(sensing), change, start=0.0)
    assert ending.alarm
    assert ending.past_top_m < 1.0 - 2.5


def campaign_flight(seed):
    config = load_scenario(overrides={"flight.duration": 8})
    return fly_case(config, draw_case(config, seed), list(KINDS))


def test_a_laden_vehicle_that_rises_unseen_is_brought_down_and_not_dropped():
    flight = campaign_flight(310745)
    assert (flight.fault.kind, flight.fault.start) == ("frozen_position", 0)
    assert flight.case.mass_ratio > 1.5
    assert flight.ending.breaches == []
    assert "stands still" in flight.ending.failure


def test_a_whole_state_that_freezes_on_the_floor_is_caught_however_still_its_gyro():
    def repeated(sample, first):
        return replace(first, time=sample.time, body_rates=(0.001, 0.0, 0.0))

    ending = fly(scenario("lighthouse"), repeated, start=0.5)
    assert ending.alarm
    assert ending.past_top_m < 0.1 - 2.5


def test_a_sample_that_is_repeated_for_a_moment_does_not_mislead_the_reckoning():
    flight = campaign_flight(310414)
    assert flight.fault.kind == "frozen_sample"
    assert flight.fault.end - flight.fault.start < 0.15
    assert flight.ending.breaches == []


@pytest.mark.parametrize("seed", range(3))
def test_a_fan_that_stops_is_no_fault_of_a_flow_deck(seed):
    fan = {
        "plant.fan": (2.5, 2.0, 0.0),
        "plant.fan_toggle": 12,
        "flight.duration": 24,
        "safety.space": (8, 8, 3),
    }
    assert not fly_with(scenario("flow").replace(fan), None, seed).alarm


@pytest.mark.parametrize("law", ["none", "lee", "mellinger"])
@pytest.mark.parametrize("sensing", ["mocap", "lighthouse", "flow"])
def test_a_position_that_freezes_on_the_lap_is_blamed(sensing, law):
    failure = fly(scenario(sensing, law), frozen).failure
    assert "stands still" in failure or "frozen" in failure


@pytest.mark.parametrize("degrees", [60, 180])
@pytest.mark.parametrize("sensing", ["mocap", "lighthouse"])
def test_a_wrong_heading_stays_in_the_fence(sensing, degrees):
    assert fly(scenario(sensing), turned(degrees), start=0.0).past_side_m < 0.5


@pytest.mark.parametrize("heading", [math.radians(60), math.pi])
def test_a_single_marker_flies_with_its_nose_anywhere(heading):
    assert fly_with(scenario("marker").replace({"plant.heading": heading}), None, seed=3).completed


@pytest.mark.parametrize("sensing", ["clean", "lighthouse"])
@pytest.mark.parametrize("degrees", [90, 180])
def test_a_reported_attitude_that_flips_is_named(sensing, degrees):
    assert "attitude" in fly(scenario(sensing), turned(degrees)).failure


def test_a_tracked_orientation_that_flips_is_named():
    def flipped(sample, first):
        return turned(180)(sample, first) if isinstance(sample, Pose) else sample

    assert "uneven pattern of markers" in fly(scenario("mocap"), flipped).failure


@pytest.mark.parametrize("sensing", ["mocap", "lighthouse", "clean"])
def test_a_drift_that_the_velocity_shares_is_caught_as_it_starts(sensing):
    def drifting(sample, first):
        speed = np.array([0.4, 0.0, 0.0])
        shared = {"velocity": sample.velocity + speed} if isinstance(sample, State) else {}
        return replace(sample, position=sample.position + speed * (sample.time - first.time), **shared)

    ending = fly(scenario(sensing, name="hover"), drifting)
    assert ending.alarm
    assert ending.past_side_m < 0


@pytest.mark.parametrize(
    ("field", "change", "blamed"),
    [
        ("body_rates", lambda rates: np.add(rates, (0.6, 0.0, 0.0)), "The gyro"),
        ("specific_force", lambda force: np.divide(force, 9.81), "The accelerometer"),
    ],
)
def test_a_wrong_inertial_sensor_is_blamed_and_not_the_position(field, change, blamed):
    ending = fly(
        scenario("lighthouse"), lambda state, _: replace(state, **{field: change(getattr(state, field))})
    )
    assert ending.failure.startswith(blamed)


@pytest.mark.parametrize("sensing", ["clean", "lighthouse"])
@pytest.mark.parametrize("factor", [0.1, -1.0])
def test_an_accelerometer_that_fails_at_a_stroke_does_not_convict_the_velocity(sensing, factor):
    def failed(state, _):
        return replace(state, specific_force=np.multiply(state.specific_force, factor))

    assert fly(scenario(sensing), failed).failure.startswith("The accelerometer")


def test_stamps_in_milliseconds_land_the_vehicle():
    def in_milliseconds(state, first):
        return replace(state, time=first.time + 1000 * (state.time - first.time))

    assert "give them in s" in fly(scenario("clean"), in_milliseconds).failure


def test_every_kind_of_fault_ends_near_the_fence_and_nearly_all_land_softly():
    config = scenario("mocap")
    breaches = {kind: fly_with(config, InjectedFault(kind, "both", ON_THE_LAP)).breaches for kind in KINDS}
    failed = {kind: found for kind, found in breaches.items() if found}
    assert all(found == ["hard_landing"] for found in failed.values()), failed
    assert len(failed) <= 2, failed


@pytest.mark.parametrize("sensing", ["mocap", "lighthouse"])
def test_a_load_that_falls_off_is_no_fault_of_the_sensing(sensing):
    config = scenario(sensing).replace({"plant.payload": 0.015, "plant.payload_drop": 7.0})
    assert fly_with(config, None).completed


def test_a_body_that_moves_on_the_floor_is_refused_before_the_motors_start():
    def sliding(sample):
        return replace(sample, position=np.add(sample.position, (0.15 * sample.time, 0, 0)))

    simulation = Simulation(scenario("mocap"), corrupt=sliding)
    assert "body moves at 0.1" in simulation.run().failure
    assert simulation.flight.phase is Phase.STOPPED


def test_a_frozen_velocity_is_caught_though_the_position_has_noise_on_it():
    flight = campaign_flight(410855)
    assert (flight.fault.kind, flight.case.overrides["plant.sensing"]) == ("frozen_position", "flow")
    assert flight.ending.breaches == []


def test_a_link_that_dies_just_after_the_weighing_does_not_make_the_descent_climb():
    flight = campaign_flight(410670)
    assert flight.fault.kind == "dropout"
    assert flight.ending.past_top_m < -1.0


def test_a_blinded_lighthouse_is_given_up_within_two_and_a_quarter_seconds():
    config = scenario("lighthouse")
    simulation = Simulation(config)
    simulation.advance(3.0)
    simulation.plant.configure(config.replace({"plant.occlusion_rate": 5.0, "plant.occlusion": 1e3}))
    simulation.advance(2.25)
    assert "lost its positioning" in simulation.flight.failure
