from dataclasses import replace

import pytest

from ocp_ros import State
from ocp_sim.experiments.fault_campaign import Ending, FaultyFlight, ending_of, keeps_promises, tally_endings
from ocp_sim.experiments.faults import KINDS, InjectedFault
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

SOFT = Ending(-1.0, -1.0, 0.5, crashed=False, failure="Frozen.", completed=False, alarm=True)


@pytest.mark.parametrize(
    ("changes", "breaches"),
    [
        ({}, []),
        ({"past_side_m": 1.01}, ["past_side"]),
        ({"past_top_m": 0.31}, ["past_top"]),
        ({"touchdown_m_s": 2.0}, ["hard_landing"]),
        ({"failure": None}, ["unexplained"]),
    ],
)
def test_breaches(changes, breaches):
    assert replace(SOFT, **changes).breaches == breaches


@pytest.mark.parametrize(("hard", "kept"), [(5, True), (6, False)])
def test_one_landing_in_twenty_may_be_hard(hard, kept):
    endings = [replace(SOFT, crashed=index < hard) for index in range(100)]
    tally = tally_endings([FaultyFlight(None, None, ending) for ending in endings])
    assert keeps_promises(tally, with_faults=True) == kept
    assert not keeps_promises(tally, with_faults=False)


def test_a_cut_in_the_air_is_a_crash_at_the_speed_of_the_fall():
    simulation = Simulation(load_scenario("hover", overrides={"plant.sensing": "clean"}))
    simulation.advance(5.0)
    simulation.flight.stop()
    ending = ending_of(simulation, simulation.run())
    assert ending.crashed
    assert ending.touchdown_m_s == pytest.approx((2 * 9.81 * 1.2) ** 0.5, rel=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_changes_states_only_while_it_lasts(kind):
    corrupt = InjectedFault(kind, "states", start=1.0, end=4.0).corruption()
    changed = []
    for step in range(500):
        time = step / 100
        moving = [time + 1, time + 2, time + 3]
        state = State(time, moving, moving, [0.1, time / 10, 0.3, 0.9], moving, moving)
        changed.append(corrupt(state) != state)
    assert any(changed[100:400])
    assert not any(changed[:100] + changed[400:])
