import numpy as np
import pytest
from fixtures.onboard import onboard_config, tuning_flight
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws import LAWS
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard
from ocp_ros.vehicles.crazyflie.onboard.setpoints import first_parameters
from ocp_ros.vehicles.crazyflie.onboard.writes import LARGEST_RATIO, next_leg

NAMES = ("mass", "position", "velocity", "attitude", "rate")
SETS = st.fixed_dictionaries(dict.fromkeys(NAMES, st.floats(0.1, 100)))


def walk(held, wanted):
    """Yield what the vehicle holds after each write."""
    held = dict(held)
    while leg := next_leg(held, wanted):
        for name, value in leg:
            held[name] = value
            yield dict(held)


@given(SETS, SETS)
def test_it_arrives_in_small_steps_with_no_outer_loop_ahead_of_its_inner_one(start, end):
    end = {name: end[name] for name in NAMES}
    path = [start, *walk(start, end)]
    assert path[-1] == end and all(step["mass"] == end["mass"] for step in path[1:])
    table = np.log([[step[name] for name in NAMES[1:]] for step in path])
    assert np.abs(np.diff(table, axis=0)).max(initial=0) <= np.log(LARGEST_RATIO) + 1e-9
    outer_over_inner = -np.diff(table, axis=1)
    assert (outer_over_inner <= outer_over_inner[[0, -1]].max(axis=0) + 1e-9).all()


def test_a_gain_goes_to_and_from_zero():
    on = {"mass": 1.0, "integral": 2.0, "position": 9.0}
    off = {"mass": 1.0, "integral": 0.0, "position": 4.0}
    assert list(walk(on, off))[-1] == off and list(walk(off, on))[-1] == on


@pytest.mark.parametrize("direction", [1, -1])
def test_the_loops_are_stable_after_every_write_between_stock_and_tuned(onboard, direction):
    base = onboard_config(onboard)
    law = LAWS[onboard]
    tuned = proven_parameters(tuning_flight(onboard)[1]).parameters
    ends = [first_parameters(base), {name: tuned[name] for name in first_parameters(base)}]
    for held in walk(*ends[::direction]):
        config = start_onboard(base, onboard, held)
        loops = Loops(Loop.nominal(config), law.stiffness(39 / 51), 0.01, False, law, law.constants(config))
        assert loops.margins(tuple(gains.starting(config))).peak_sensitivities.max() < 5
