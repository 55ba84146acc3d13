"""The fleet's geometry: keep-outs, moves, stations and shapes, each against a brute-force check."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros.fleet import shapes, tasks
from ocp_ros.fleet.keep_out import MEASURED, PLANNED, KeepOut, nearest_on_floor
from ocp_ros.fleet.moves import assign, leg_duration, plan_legs
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.stations import Footprint, plan_turns
from ocp_ros.quadrotor.mission import planning
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.goals import GoTo
from ocp_ros.quadrotor.trajectories.spline import at_rest
from ocp_ros.quadrotor.trajectories.trajectory import flyable_envelope
from ocp_ros.settings import InputError, load_config

CONFIG = load_config("cf21_upgrade")
KEEP_OUT = KeepOut.of(CONFIG)
SEEDS = st.integers(0, 2**31)
FIGURE_8 = np.array([0.75, 0.375])


def fence(*space):
    return Fence(CONFIG.replace({"safety.space": space}))


def grid(count, spacing):
    return shapes.places("grid", count, spacing, KeepOut(0.01, 0.01)) + np.array([0.0, 0.0, 1.2])


def least_on_the_way(starts, ends):
    """Each pair's least distance in keep-outs, by sampling."""
    places = starts + np.linspace(0, 1, 401)[:, None, None] * (ends - starts)
    distances = KEEP_OUT.distance(places[:, :, None] - places[:, None]).min(axis=0)
    np.fill_diagonal(distances, np.inf)
    return distances


def test_the_keep_out_is_taller_than_it_is_wide():
    start = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 1.0]])
    across = np.array([[0.0, 0.0, 0.0], [2.0, 0.0, 0.0]])

    def conflicts(offset):
        shifted = start + np.array([[0, 0, 0], offset])
        return KEEP_OUT.conflicts(shifted, shifted + across)[0, 1]

    assert not conflicts((0, 0.5, 0))
    assert conflicts((0, 0, 0.5))
    assert not conflicts((0, 0, 0.85))


@given(SEEDS)
def test_conflicts_are_those_that_sampling_finds(seed):
    starts, ends = np.random.default_rng(seed).uniform(-1, 1, (2, 6, 3))
    least = least_on_the_way(starts, ends)
    allowed = np.minimum(least_on_the_way(starts, starts), MEASURED * PLANNED)
    conflicts = KEEP_OUT.conflicts(starts, ends)
    assert conflicts[least < allowed - 0.01].all()
    assert not conflicts[least >= allowed].any()


@settings(max_examples=25)
@given(SEEDS, st.integers(2, 8), st.floats(0.4, 0.8), st.sampled_from([1.5, 2.5]))
def test_any_exchange_of_places_keeps_apart_and_inside_the_fence(seed, count, spacing, ceiling):
    room = fence(5, 5, ceiling)
    starts = grid(count, max(spacing, 0.8 if ceiling < 2 else 0.0))
    ends = np.random.default_rng(seed).permutation(starts)
    places = [starts, *plan_legs(list("abcdefgh"[:count]), starts, ends, KEEP_OUT, room)]
    assert np.array_equal(places[-1], ends)
    for before, after in itertools.pairwise(places):
        assert least_on_the_way(before, after).min() >= MEASURED * PLANNED - 1e-9
        assert (room.reach_low <= after).all() and (after <= room.reach_high).all()


def test_a_line_moves_along_itself_in_one_leg():
    starts = np.column_stack([0.4 * np.arange(4), np.zeros(4), np.ones(4)])
    assert len(plan_legs(list("abcd"), starts, starts + np.array([0.5, 0, 0]), KEEP_OUT, fence(6, 6, 2))) == 1


def test_two_that_cannot_pass_in_a_corridor_are_named():
    starts = np.array([[-0.5, 0.0, 0.4], [0.5, 0.0, 0.4]])
    with pytest.raises(InputError, match=r"no way for (left|right)"):
        plan_legs(["left", "right"], starts, starts[::-1], KEEP_OUT, fence(3, 0.6, 0.7))


@given(SEEDS)
def test_assigned_moves_keep_most_of_the_spacing(seed):
    chance = np.random.default_rng(seed)
    first, second = (
        shapes.places(str(name), 7, 0.7, KEEP_OUT) for name in chance.choice(list(shapes.SHAPES), 2)
    )
    ends = assign(chance.permutation(first), second)
    assert sorted(map(tuple, ends)) == sorted(map(tuple, second))
    assert KEEP_OUT.radius * least_on_the_way(first, assign(first, second)).min() >= 0.7 / np.sqrt(2) - 1e-6


@settings(max_examples=25)
@given(SEEDS, st.floats(0.01, 4), st.floats(1.05, 3))
def test_a_vehicle_accepts_the_time_of_any_leg(seed, distance, thrust_to_weight):
    direction = np.random.default_rng(seed).normal(size=3)
    goal = GoTo(
        distance * direction / np.linalg.norm(direction), None, leg_duration(distance, thrust_to_weight), True
    )
    envelope = flyable_envelope(CONFIG, thrust_to_weight)
    move = planning.plan_move(goal, at_rest([0, 0, 5, 0]), fence(20, 20, 20), envelope)
    assert move.duration == goal.duration


def turns(count, spacing, space, in_step, may_fly=lambda names: True):
    homes = {f"cf{index}": home for index, home in enumerate(grid(count, spacing))}
    footprint = Footprint(-FIGURE_8, FIGURE_8, 1.0 if in_step else 0.5, in_step)
    return homes, plan_turns(homes, footprint, fence(*space), KEEP_OUT, may_fly)


@given(st.integers(1, 9), st.floats(0.3, 0.9), st.floats(2.3, 8), st.floats(2.3, 8), st.booleans())
def test_each_flies_once_inside_the_fence_and_clear_of_its_turn(count, spacing, width, depth, in_step):
    homes, planned = turns(count, spacing, (width, depth, 2.5), in_step)
    room = fence(width, depth, 2.5)
    assert sorted(name for turn in planned for name in turn.stations) == sorted(homes)
    for turn in planned:
        stations = np.array(list(turn.stations.values()))
        assert (stations + turn.low >= room.reach_low[:2]).all()
        assert (stations + turn.high <= room.reach_high[:2]).all()
        assert (
            nearest_on_floor(np.array([homes[name] for name in turn.stations]))[0] >= MEASURED * KEEP_OUT.gap
        )
        assert turn.apart or in_step
        for first, second in itertools.combinations(stations, 2):
            between = np.maximum(np.abs(first - second) - turn.apart * (turn.high - turn.low), 0)
            assert np.linalg.norm(between) >= MEASURED * KEEP_OUT.gap


def test_vehicles_take_turns_only_when_they_must():
    def sizes(*arguments, **options):
        return [len(turn.stations) for turn in turns(*arguments, **options)[1]]

    assert sizes(6, 0.5, (4, 4, 2.5), False) == [6]
    assert sizes(3, 0.5, (2, 1.4, 2.5), False) == [1, 1, 1]
    assert sizes(4, 0.3, (4, 4, 2.5), True) == [2, 2]
    assert sizes(5, 0.5, (4, 4, 2.5), True, may_fly=lambda names: len(names) <= 2) == [2, 2, 1]


@pytest.mark.parametrize("shape", shapes.SHAPES)
@pytest.mark.parametrize("count", [2, 5, 12])
def test_a_shape_has_its_spacing_and_links_each_vehicle_to_the_nearest(shape, count):
    offsets = shapes.places(f" {shape.upper()}", count, 0.6, KEEP_OUT)
    edges = shapes.neighbours(offsets)
    assert nearest_on_floor(offsets)[0] == pytest.approx(0.6)
    assert [np.linalg.norm(offsets[a] - offsets[b]) for a, b in edges] == pytest.approx([0.6] * len(edges))
    assert {end for edge in edges for end in edge} == set(range(count))


def test_a_users_shape_loses_its_outermost_place_first():
    own = [[0, 0, 0], [0.5, 0, 0], [3, 0, 0.2], [0, 0.5, 0]]
    assert shapes.places(own, 3, 0.7, KEEP_OUT).tolist() == [own[0], own[1], own[3]]


@pytest.mark.parametrize(
    ("shape", "spacing", "message"),
    [
        ("circel", 0.7, "did you mean 'circle'"),
        ("line", 0.3, "0.30 m apart, and they need 0.40 m"),
        ("line", float("nan"), "the spacing"),
        ([[0, 0, 0], [0, 0, 1]], 0.7, "seen from above"),
        ([[0, 0, 0]], 0.7, "1 places for 2 vehicles"),
        ([[0, 0], [1, 1]], 0.7, "x, y, z"),
        (None, 0.7, "a shape is one of"),
    ],
)
def test_a_shape_that_cannot_be_flown_is_refused(shape, spacing, message):
    with pytest.raises(InputError, match=message):
        shapes.places(shape, 2, spacing, KEEP_OUT)


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        ((0.2, 0, 0), {}, "a and b stand 0.20 m apart"),
        ((0, 0, 1), {}, "a and b stand 0.00 m apart"),
        ((5, 0, 0), {}, "at least 5.4 x 0.4 m"),
        ((1, float("inf"), 0), {}, "the place of b"),
        ((1, 0, 0), {"safety.space": (3, 3, 2)}, "safety.space .* a fleet shares it"),
    ],
)
def test_a_roster_refuses_a_fleet_that_cannot_be_safe(second, settings, message):
    with pytest.raises(InputError, match=message):
        Roster({"a": (0, 0, 0), "b": second}, {"a": CONFIG, "b": CONFIG.replace(settings)})


def test_the_one_fence_is_centred_between_the_outermost_vehicles():
    roster = Roster({"a": (10, 0, 0), "b": (10.5, 0, 0), "c": (12, 1, 0)}, CONFIG)
    assert roster.fence.low.tolist() == [9.0, -1.5, 0.0]


def test_a_services_arguments_become_a_task():
    assert tasks.from_arguments(tasks.GoTo, {"positions.cf1": [1, 2, 3]}) == tasks.GoTo(
        positions={"cf1": [1, 2, 3]}
    )
    with pytest.raises(InputError, match="did you mean 'spacing'"):
        tasks.from_arguments(tasks.Formation, {"spaceing": 1.0})
    with pytest.raises(InputError, match="needs a `shape`"):
        tasks.from_arguments(tasks.ChangeShape, {})
