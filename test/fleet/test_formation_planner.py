"""One vehicle's formation planner, with no vehicle."""

import json

import numpy as np
import pytest

from ocp_ros.fleet.planner import STEP, Plan, Planner
from ocp_ros.fleet.schedule import Schedule
from ocp_ros.settings import InputError
from ocp_sim.benchmarks.fleet import corner_schedule, gap_to_optimum

STILL = np.zeros(3)


def fly(schedule, errors=None, delay=0, loss=0.0, steps=45):
    """Return each vehicle's planned positions, when plans take `delay` more steps and some are lost."""
    chance = np.random.default_rng(0)
    planners = {name: Planner(name, schedule) for name in schedule.names}
    heard = {name: {} for name in schedule.names}
    sent = []
    for step in range(steps):
        now = (step + 0.5) * STEP
        sent.append(
            {
                name: each.step(now, (errors or {}).get(name, STILL), heard[name])
                for name, each in planners.items()
            }
        )
        for name, planner in planners.items():
            arrived = [other for other in planner.neighbours if step >= delay and chance.random() >= loss]
            heard[name] |= {other: sent[step - delay][other] for other in arrived}
    return np.array([[plan.motion[0, :3] for plan in plans.values()] for plans in sent])


def test_a_corner_is_rounded_with_the_shape_kept():
    schedule = corner_schedule("grid", 6)
    positions = fly(schedule)
    asked = schedule.positions(STEP * np.arange(len(positions)), np.arange(6))
    hardest, hardest_asked = (np.abs(np.diff(each, 2, axis=0)).max() / STEP**2 for each in (positions, asked))
    assert hardest < 0.5 * hardest_asked
    assert np.ptp(positions - asked, axis=1).max() < 0.01
    assert positions[-1] == pytest.approx(asked[-1], abs=1e-3)


def test_a_planner_reads_only_plans_within_its_radius():
    schedule = corner_schedule("line", 6)
    pushed = Plan(0, np.ones((14, 6)), np.array([0.2, 0.0, 0.0]))

    def plan(heard):
        return Planner("cf0", schedule).step(0.1, STILL, heard).motion

    assert Planner("cf0", schedule).neighbours == ["cf1", "cf2"]
    assert np.array_equal(plan({"cf3": pushed}), plan({}))
    assert not np.allclose(plan({"cf1": pushed}), plan({}), atol=1e-3)


def test_neighbours_yield_to_one_that_is_pushed_off_but_not_to_a_common_gust():
    schedule = corner_schedule("line", 5)
    push = np.array([0.2, 0.0, 0.0])
    calm = fly(schedule)[-1]
    shifts = (fly(schedule, {"cf0": push})[-1] - calm)[:, 0]
    assert 0.02 < shifts[1] < 0.1
    assert abs(shifts[3]) < shifts[1] / 10
    assert fly(schedule, dict.fromkeys(schedule.names, push))[-1] == pytest.approx(calm)


def test_late_and_lost_plans_change_the_paths_by_under_a_centimetre():
    schedule = corner_schedule("circle", 5)
    difference = np.abs(fly(schedule, delay=2, loss=0.5) - fly(schedule)).max()
    assert 0 < difference < 0.01


def test_two_hops_cost_within_two_percent_of_the_centralised_optimum():
    schedule = corner_schedule("grid", 9)
    assert 0 <= gap_to_optimum(schedule, radius=2) < min(0.02, gap_to_optimum(schedule, radius=1))


def test_a_schedule_survives_its_journey_as_text():
    schedule = corner_schedule("wedge", 3)
    times = np.linspace(0, 9, 7)
    arrived = Schedule.from_json(schedule.to_json())
    assert np.array_equal(arrived.targets(times, np.arange(3)), schedule.targets(times, np.arange(3)))
    assert arrived.edges == schedule.edges


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"offsets": [[0, 0, 0]]}, {"start": "soon"}, {"route": None}, {"edges": [1]}]
)
def test_a_damaged_schedule_is_refused(change):
    with pytest.raises(InputError, match="schedule"):
        Schedule.from_json(json.dumps(json.loads(corner_schedule("line", 3).to_json()) | change))
