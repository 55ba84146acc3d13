"""The blind descent, on a navigator that is fed by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Command, State, load_config
from ocp_ros.quadrotor.estimation.integrity.layouts import RECKONED, TRUST, Aid, Footing, RateSource
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission.descent import Descent

DT = 0.01
HOVER = 9.81
VEHICLE = (HOVER, 0.4, 0.0)
HOVERING = State(0.0, (0.0, 0.0, 1.0), specific_force=(0.0, 0.0, HOVER))


def step(navigator, report):
    navigator.step(DT, HOVERING, report, Command(HOVER), VEHICLE, Footing.FLYING)


@pytest.fixture
def navigator():
    """Has hovered for a few steps, of which the first had no report, as in any flight."""
    navigator = Navigator(load_config("cf21_upgrade"))
    navigator.trust[TRUST.hover] = HOVER
    for report in [None, *[HOVERING] * 10]:
        step(navigator, report)
    return navigator


@pytest.mark.parametrize("aid", Aid)
@pytest.mark.parametrize("rate_source", RateSource)
@pytest.mark.parametrize("field", [None, "position", "velocity", "quaternion_xyzw", "body_rates"])
def test_going_back_to_the_start_gives_a_reckoning_whatever_a_report_lacks(
    navigator, aid, rate_source, field
):
    lacking = {field: np.full(len(getattr(HOVERING, field)), math.nan)} if field else {}
    step(navigator, replace(HOVERING, **lacking))
    step(navigator, HOVERING)
    navigator.trust[TRUST.aid] = aid
    navigator.trust[TRUST.rate_source] = rate_source
    navigator.replay(0)
    assert navigator.reckoned[RECKONED.position] == pytest.approx(HOVERING.position, abs=0.01)
    assert np.isfinite(navigator.reckoned).all()


def test_with_no_reckoning_the_vehicle_is_levelled_sinks_and_stops(navigator):
    navigator.reckoned[:] = math.nan
    descent = Descent(navigator, 0.0, None, Command(16.0), most_thrust=17.0)
    commands = [descent.step(DT, HOVER, 0.0) for _ in range(1000) if not descent.done]
    assert descent.done
    assert all(0.8 * HOVER < command.thrust < HOVER and command.tilt == (0, 0) for command in commands)


@pytest.mark.parametrize("found_wrong", [False, True])
def test_a_floor_that_only_a_discredited_source_showed_does_not_stop_the_motors(navigator, found_wrong):
    descent = Descent(navigator, 0.0, None, Command(HOVER), most_thrust=17.0)
    navigator.trust[TRUST.aid] = Aid.REPORTS
    step(navigator, replace(HOVERING, position=(0.0, 0.0, 0.0)))
    descent.step(DT, HOVER, 0.0)
    if found_wrong:
        navigator.trust[TRUST.aid] = Aid.NONE
        navigator.replay(5)
    for _ in range(50):
        descent.step(DT, HOVER, 0.0)
    assert descent.done != found_wrong
