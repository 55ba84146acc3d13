import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Autopilot, Path, State
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.plant import Plant
from ocp_sim.scenarios import load_scenario

HOME = np.array([0.0, 0.0, 2.0])


def zigzag(begins):
    random = np.random.default_rng(1)
    times = begins + np.cumsum(random.uniform(1, 1.5, 14))
    return Path(times, HOME + np.vstack([[0, 0, 0], random.uniform(-0.6, 0.6, (13, 3))]))


def targets(pilot, times, path, state=State(0.0, HOME)):  # noqa: B008
    """Return the positions that the controller is given, for a vehicle that reports standing still."""
    record = pilot.controller.record
    return np.array(
        [
            pilot.step(replace(state, time=time), path) and record[RECORD.target_position].copy()
            for time in times
        ]
    )


def fly(path, seconds):
    """Return the true error at each step, and the kinds of event."""
    config = load_scenario("figure8", None, {"plant.start": HOME, "plant.sensing": "clean"})
    plant = Plant(config)
    pilot = Autopilot(config.without("plant"))
    command = None
    errors = []
    while plant.time < seconds:
        for state in plant.step(command):
            command = pilot.step(state, path)
        errors.append(math.dist(plant.truth.position, path.position_at(plant.time)))
    assert not plant.crashed
    return np.array(errors), [event.kind for event in pilot.events]


def test_corners_are_tracked_to_millimetres_and_not_taken_for_oscillation():
    errors, events = fly(zigzag(2.0), 18)
    assert np.sqrt(np.mean(np.square(errors[800:]))) < 0.01  # Without look-ahead it is over 0.1.
    assert "rollback" not in events


@pytest.mark.parametrize("jump", [(4, 2, 1), (1, 0, -1.6)])
def test_a_jump_is_flown_calmly_by_a_vehicle_that_has_only_hovered(jump):
    errors, events = fly(Path([3, 3.01], [HOME, HOME + jump]), 8)
    assert errors[-100:].max() < 0.01 and "rollback" not in events


@pytest.mark.parametrize("epoch", [0.0, 1.8e9])
def test_a_path_holds_still_before_its_start_and_after_its_end(epoch):
    path = Path(epoch + np.array([2, 3]), [HOME, HOME + 0.5])
    seen = targets(Autopilot(), epoch + np.arange(550) / 100, path)
    assert seen[:50] == pytest.approx(np.tile(HOME, (50, 1)), abs=1e-4)
    assert seen[-50:] == pytest.approx(np.tile(HOME + 0.5, (50, 1)), abs=1e-4)


def test_a_new_path_goes_on_from_the_last_without_a_jump():
    pilot = Autopilot()
    first = targets(pilot, np.arange(50) / 100, Path([0], [HOME]))
    second = targets(pilot, np.arange(50, 500) / 100, Path([0], [HOME + np.array([1, 0, 0])]))
    assert np.abs(np.diff(np.vstack([first, second]), 2, axis=0)).max() / 0.01**2 < 20
    assert second[-1] == pytest.approx(HOME + np.array([1, 0, 0]), abs=1e-3)


@pytest.mark.parametrize("bad", [State(math.nan, HOME), State(0.0, HOME * math.nan)])
def test_a_bad_state_does_not_spoil_the_plan(bad):
    pilot = Autopilot()
    path = Path([0], [HOME])
    assert math.isfinite(pilot.step(bad, path).thrust)
    assert targets(pilot, [0.01, 0.02], path)[-1] == pytest.approx(HOME)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pilot: pickle.loads(pickle.dumps(pilot))])
def test_a_copy_gives_the_same_commands(duplicate):
    pilot = Autopilot()
    path = zigzag(0.0)
    targets(pilot, np.arange(250) / 100, path)
    twin = duplicate(pilot)
    for time in np.arange(250, 400) / 100:
        ours, theirs = (each.step(State(time, HOME), path) for each in (pilot, twin))
        assert (theirs.thrust, *theirs.body_rates) == (ours.thrust, *ours.body_rates)
