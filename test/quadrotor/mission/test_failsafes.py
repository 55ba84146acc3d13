import math
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.signals import Reference


def rolled(degrees):
    half = math.radians(degrees) / 2
    return lambda state: replace(state, quaternion_xyzw=(math.sin(half), 0, 0, math.cos(half)))


def spinning(step):
    return lambda *arguments: replace(step(*arguments), body_rates=np.array([15.0, 0.0, 0.0]))


def test_leaving_the_fence_lands_inside_it(rig):
    flown = rig("hover", safety__space=(1.2, 1.2, 2.5), estimator__method="none").cruising()
    flown.set(plant__wind=(7, 0, 0))
    flown.until(Phase.EXIT, within=3).set(plant__wind=(0, 0, 0))
    assert "left the fence" in flown.flight.failure and flown.down() < 0.7
    assert abs(flown.plant.truth.position[0]) < 0.6


def test_a_steep_tilt_lands(rig):
    flown = rig("hover", safety__max_tilt=0.3).cruising()
    flown.set(plant__wind=(10, 0, 0))
    flown.until(Phase.EXIT, within=3).set(plant__wind=(0, 0, 0))
    assert "tilted by" in flown.flight.failure
    assert flown.down() < 0.8


def test_turning_over_cuts_the_motors(rig):
    flown = rig("hover").cruising()
    flown.flight.controller.step = spinning(flown.flight.controller.step)
    flown.until(Phase.STOPPED, within=1).fly(0.02)
    assert "turned over" in flown.told("failsafe")
    assert flown.applied[-1].thrust == 0


def test_an_attitude_that_flips_against_the_gyro_does_not_drop_the_vehicle(rig):
    flown = rig().cruising()
    flown.tamper = rolled(170)
    flown.fly(1).flight.land()
    assert flown.fly(7).impact() < 1.0


def test_braking_that_does_not_work_gives_way_to_a_descent(rig):
    flown = rig("hover", safety__space=(1.5, 1.5, 2.5)).cruising()
    step = flown.flight.controller.step

    def misled(state, reference, mode):
        return step(state, replace(reference, position=(state.position[0] + 0.3, 0.0, 1.2)), mode)

    flown.flight.controller.step = misled
    assert flown.down() < 1.2
    assert "left the fence" in flown.flight.failure
    assert "Braking did not work" in flown.told("failsafe")
    assert np.array(flown.truths)[:, 0].max() < 0.75 + 1.0


def test_a_descent_that_is_blown_out_of_the_fence_is_cut(rig):
    flown = rig("hover", flight__height=4.0, safety__space=(2, 2, 5)).cruising()
    flown.flight.report_vehicle(fault="The link is lost.")
    flown.plant.push((0.3, 0, 0))
    flown.until(Phase.STOPPED, within=4)
    assert "still leaving the fence" in flown.told("failsafe")


@pytest.mark.parametrize("field", ["position", "velocity", "acceleration", "heading", "heading_rate"])
@pytest.mark.parametrize("value", [1e200, math.nan])
def test_an_absurd_reference_leaves_the_vehicle_flying(rig, field, value):
    flown = rig("hover").cruising(0.2)
    absurd = replace(Reference((0, 0, 1.2)), **{field: value if "heading" in field else (value,) * 3})
    flown.fly(0.6, lambda: flown.flight.follow(absurd, flown.plant.time))
    assert flown.flight.failure is None
    assert flown.plant.truth.position == pytest.approx([0, 0, 1.2], abs=0.1)


def test_tipping_over_at_take_off_cuts_the_motors(rig):
    flown = rig().until(Phase.TAKE_OFF).fly(0.3)
    flown.tamper = rolled(40)
    assert flown.fly(0.02).flight.phase is Phase.STOPPED and flown.applied[-1].thrust == 0


def test_a_large_tracking_error_lands_on_the_last_good_gains(rig):
    flown = rig(safety__max_error=0.3, estimator__method="none").cruising()
    good = flown.flight.controller.good_gains
    flown.flight.controller.set_gains({"position_xy": 1.0})
    flown.set(plant__wind=(0, 2, 0))
    flown.until(Phase.EXIT, within=4)
    assert "from its target" in flown.flight.failure and flown.down() < 0.7
    assert flown.flight.controller.gains == pytest.approx(good)


def test_a_low_battery_lands_but_a_dip_does_not(rig):
    flown = rig().cruising()
    for volts, seconds in ((2.8, 0.6), (3.5, 0.1), (2.8, 0.6), (math.nan, 2), (0.0, 2)):
        flown.fly(seconds, lambda volts=volts: flown.flight.report_vehicle(battery_v=volts))
    assert flown.flight.failure is None
    flown.fly(1.1, lambda: flown.flight.report_vehicle(battery_v=2.9))
    assert "battery is low, at 2.90 V" in flown.flight.failure and flown.down() < 0.6
    assert "charge or change it" in flown.flight.take_off()[1]


@pytest.mark.parametrize("jump", [(1.0, 0, 0), (0, 0, 0.8), (0, -3, -2.0)])
def test_a_jump_of_the_estimate_lands_without_chasing_it(rig, jump):
    flown = rig("hover").cruising()
    flown.set(plant__position_offset=jump)
    assert flown.down() < 0.6 and "jumped" in flown.flight.failure
    assert np.abs(np.array(flown.truths)[:, :2]).max() < 0.15 and np.array(flown.truths)[:, 2].max() < 1.3


def test_an_estimate_that_keeps_jumping_is_given_up(rig):
    flown = rig("hover").cruising()
    noise = np.random.default_rng(0)
    flown.tamper = lambda state: replace(state, position=state.position + noise.normal(size=3))
    flown.until(Phase.BLIND_DESCENT, within=0.2)
    assert flown.down() < 1.2


def test_lost_motion_capture_descends_without_the_position(rig):
    flown = rig().cruising()
    flown.flight.report_vehicle(mocap_age=0.2)
    assert flown.flight.failure is None
    flown.flight.report_vehicle(mocap_age=0.5)
    flown.fly(0.01).tamper = lambda state: replace(state, position=(0, 0, 0.0), velocity=(5, 5, -5))
    assert flown.down() < 1.2 and "Motion capture" in flown.flight.failure
    assert np.hypot(*flown.plant.truth.position[:2]) < 1.5
    flown.tamper = lambda state: state
    assert "motion capture" in flown.fly(0.3).flight.take_off()[1]


SPOILED = {
    "lost": lambda state: None,
    "position": lambda state: replace(state, position=(math.nan, 0, 1)),
    "rates": lambda state: replace(state, body_rates=(0, math.inf, 0)),
    "attitude": lambda state: replace(state, quaternion_xyzw=(0, 0, 0, 0)),
    "time": lambda state: replace(state, time=math.nan),
}


@pytest.mark.parametrize("spoil", SPOILED.values(), ids=SPOILED)
def test_bad_states_never_reach_the_motors_and_end_the_flight_only_if_they_last(rig, spoil):
    flown = rig().cruising()
    flown.tamper = spoil
    flown.fly(0.12).tamper = lambda state: state
    assert len({command.thrust for command in flown.applied[-11:]}) == 1
    assert flown.fly(2).flight.failure is None
    assert math.dist(flown.column("position")[-1], flown.column("target_position")[-1]) < 0.05
    flown.tamper = spoil
    assert flown.down() < 1.5 and "No usable state" in flown.flight.failure
    assert np.isfinite([[command.thrust, *command.body_rates] for command in flown.applied]).all()


def test_old_states_are_not_answered(rig):
    flown = rig().cruising()
    flown.extra_age = 0.25
    sequence = flown.column("sequence")[-1]
    assert flown.down() < 1.0 and "No usable state" in flown.flight.failure
    assert flown.column("sequence")[-1] == sequence and not flown.flight.take_off()[0]


def test_a_state_that_repeats_is_stale(rig):
    flown = rig("hover").cruising()
    frozen = flown.plant.truth
    flown.tamper = lambda state: frozen
    assert flown.down() < 1.2 and "No usable state" in flown.flight.failure


def test_radio_gaps_of_100_ms_do_not_end_a_flight(rig):
    link = {"plant__gap_rate": 0.5, "plant__loss": 0.05, "plant__delay": 0.04, "plant__stamp_jitter": 0.006}
    flown = rig(flight__duration=20, plant__sensing="realistic", **link)
    assert flown.down(within=35) < 0.7
    assert (np.diff(flown.column("time")) > 0.09).sum() > 5
    assert flown.flight.failure is None and flown.watchdog.failure is None


def test_a_dead_tuner_leaves_the_vehicle_flying_on_its_last_gains(rig):
    flown = rig("detuned", tuner=True).cruising(6)
    flown.tuner = None
    gains = flown.fly(1).flight.controller.gains
    assert not flown.told("tuner") and gains != flown.flight.controller.start_gains
    assert "silent" in flown.fly(3).told("tuner")
    assert flown.flight.phase is Phase.TRAJECTORY and flown.flight.controller.gains == gains


def test_the_emergency_stop_cuts_at_once_even_with_no_state(rig):
    flown = rig().cruising()
    flown.tamper = lambda state: None
    flown.fly(0.6).flight.stop()
    assert flown.flight.phase is Phase.STOPPED and flown.fly(0.02).applied[-1].thrust == 0


def test_the_emergency_stop_is_a_failure_and_stays_off(rig):
    flown = rig().cruising()
    assert flown.flight.stop()[0] and flown.flight.failure == "Emergency stop."
    assert not any(command.thrust for command in flown.fly(3).applied[-299:])


def test_a_fault_at_the_vehicle_ends_the_flight_with_its_text(rig):
    flown = rig().cruising()
    flown.flight.report_vehicle(fault="The firmware cut the motors.")
    assert flown.down() < 1.0 and flown.flight.failure == "The firmware cut the motors."
