from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import load_config
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.mission.lift_off import LiftOff
from ocp_ros.quadrotor.signals import Mode

SLOW = {"plant__motor_lag": 0.145, "plant__delay": 0.04, "plant__sensing": "realistic"}


@pytest.mark.parametrize(
    ("scale", "payload", "settings"),
    [(0.7, 0, {}), (1.3, 0, {}), (1, 0.0234, {}), (0.7, 0, SLOW), (1.3, 0, SLOW), (1, 0.0234, SLOW)],
)
def test_take_off_weighs_the_vehicle_and_reaches_the_hover_point(rig, scale, payload, settings):
    flown = rig("hover", plant__thrust_scale=scale, plant__payload=payload, **settings).cruising(0.5)
    seeded = flown.column("thrust_scale")[np.argmax(flown.column("mode") == Mode.AIRBORNE)]
    assert seeded == pytest.approx(scale * 0.039 / (0.039 + payload), rel=0.12 if settings else 0.04)
    assert np.array(flown.truths)[:, 2].max() < 1.35
    assert flown.fly(0.5 if settings else 0).plant.truth.position == pytest.approx([0, 0, 1.2], abs=0.05)


@pytest.mark.parametrize(("climb", "given_up_after"), [(0.0, 0.9), (0.1, 1.8)])
def test_a_ramp_is_not_given_up_just_as_the_vehicle_begins_to_rise(climb, given_up_after):
    ramp = LiftOff(load_config("cf21_upgrade"))
    thrusts = []
    while not ramp.exhausted:
        thrusts.append(ramp.step(0.01, height=0.01, climb=climb))
    assert 0.01 * thrusts.count(max(thrusts)) == pytest.approx(given_up_after, abs=0.02)


def test_a_twitch_of_the_height_estimate_is_no_lift_off(rig):
    flown = rig("hover").until(Phase.TAKE_OFF).fly(0.05)
    flown.tamper = lambda state: replace(state, position=(0, 0, 0.06), velocity=(0, 0, 0.1))
    flown.fly(0.1).tamper = lambda state: state
    flown.cruising(0.5)
    seeded = flown.column("thrust_scale")[np.argmax(flown.column("mode") == Mode.AIRBORNE)]
    assert seeded == pytest.approx(1, rel=0.04)


def test_a_vehicle_far_lighter_than_announced_still_lifts_off(rig):
    flown = rig("hover", nominal__payload=0.02, plant__payload=0, plant__thrust_scale=1.3).cruising(0.5)
    assert np.array(flown.truths)[:, 2].max() < 1.35 and flown.flight.failure is None


@pytest.mark.parametrize("ending", ["land", "silence"])
def test_ground_effect_upsets_neither_the_take_off_nor_the_way_down(rig, ending):
    flown = rig("hover", "cf21")

    def cushion(state):
        flown.set(plant__thrust_scale=round(1 + 0.25 * np.exp(-flown.plant.truth.position[2] / 0.06), 2))
        return state

    flown.tamper = cushion
    assert flown.cruising(1).plant.truth.position == pytest.approx([0, 0, 1.2], abs=0.05)
    flown.controller_alive = ending == "land" and flown.flight.land()[0]
    assert flown.fly(5).impact() < 1 and flown.flight.failure is None


def test_it_gives_up_on_a_weight_that_it_cannot_lift(rig):
    flown = rig(plant__payload=0.04).until(Phase.LANDED, within=3.5).fly(0.5)
    assert "did not lift off" in flown.flight.failure
    assert flown.applied[-1].thrust == 0 and np.array(flown.truths)[:, 2].max() == 0


def test_it_lands_again_when_it_can_barely_lift(rig):
    flown = rig(plant__payload=0.0273)
    flown.until(Phase.LANDED, within=30)
    assert "remove" in flown.flight.failure and not flown.plant.crashed
    assert not (flown.column("lap") >= 0).any()


def test_thrust_that_goes_into_an_oscillation_is_not_blamed_on_the_payload(rig, monkeypatch):
    flown = rig("hover").until(Phase.HOVER)
    flown.flight.plan_for(1.0)
    monkeypatch.setattr(type(flown.flight.controller), "safe_start", {"position_xy": 1.0})
    assert "lower gains" in flown.fly(0.5).flight.failure


def test_a_height_that_wanders_up_on_the_floor_is_no_lift_off(rig):
    flown = rig("hover", plant__payload=0.02).until(Phase.TAKE_OFF).fly(0.3)
    began = flown.plant.time

    def wander(state):
        rise = min(0.07 * (state.time - began), 0.05)
        climb = state.velocity[2] + 0.07 * (rise < 0.05)
        return replace(state, position=np.add(state.position, (0, 0, rise)), velocity=(0, 0, climb))

    flown.tamper = wander
    while flown.plant.grounded:
        assert flown.fly(0.01).column("mode")[-1] == Mode.GROUNDED
    assert flown.cruising(0.1).flight.failure is None


def test_a_tilted_marker_frame_does_not_wind_up_the_rate_loop_on_the_floor(rig):
    flown = rig("hover", plant__sensing="mocap", plant__marker_tilt=0.05, plant__payload=0.02)
    flown.until(Phase.TAKE_OFF).fly(0.9)
    assert flown.plant.grounded
    asked = np.mean([command.body_rates for command in flown.applied[-30:]], axis=0)
    assert np.hypot(*asked[:2]) < 0.05
