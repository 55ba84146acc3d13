import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Autopilot, InputError, Path, Pose, Reference, State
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


def clock_events(pilot):
    return [event.kind for event in pilot.events if event.kind.endswith("_clock")]


@pytest.mark.parametrize("reference", [Reference(HOME), Path([0], [HOME])])
@pytest.mark.parametrize("interval", [10_000_000, 10, 0, -0.01])
def test_states_in_another_unit_or_on_a_stopped_clock_are_told_of_once(reference, interval):
    pilot = Autopilot()
    for step in range(30):
        pilot.step(State(step * interval, HOME), reference)
    assert clock_events(pilot) == ["state_clock"]


def test_gaps_and_repeats_are_not_taken_for_a_wrong_clock():
    pilot = Autopilot()
    for time in np.cumsum([0.01, 0.0, 0.5] * 20):
        pilot.observe(Pose(time, HOME))
        pilot.step(State(time, HOME), Path([0, 1], [HOME, HOME]))
    assert clock_events(pilot) == []


def test_poses_and_a_path_on_another_clock_are_told_of():
    pilot = Autopilot()
    pilot.step(State(1.8e9, HOME), zigzag(0.0))
    pilot.observe(Pose(0.01, HOME))
    assert clock_events(pilot) == ["path_clock", "pose_clock"]


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda pilot: pilot.step(State(1.8e18, HOME), Reference(HOME)), "State.time .* nanoseconds"),
        (lambda pilot: pilot.step(State(1.8e18, HOME), zigzag(0.0)), "State.time .* nanoseconds"),
        (lambda pilot: pilot.observe(Pose(1.8e18, HOME)), "Pose.time .* nanoseconds"),
        (lambda pilot: Path([1.8e18], [HOME]), "Path.times .* nanoseconds"),
        (lambda pilot: pilot.step(State(0.0, HOME), tuple(HOME)), "a Reference or a Path, not tuple"),
        (lambda pilot: pilot.step(State(0.0, 2.0), zigzag(0.0)), "State.position has shape"),
        (lambda pilot: pilot.step(State(0.0, HOME), Reference(2.0)), "Reference.position has shape"),
    ],
)
def test_input_that_cannot_be_right_is_refused_by_name(use, complaint):
    with pytest.raises(InputError, match=complaint):
        use(Autopilot())


def test_a_reference_with_nan_gets_the_last_command_and_an_event():
    pilot = Autopilot()
    good = pilot.step(State(0.0, HOME), Reference(HOME + 0.1))
    assert pilot.step(State(0.01, HOME), Reference(HOME * math.nan)).thrust == good.thrust
    assert ["reference" in event.message for event in pilot.events if event.kind == "refused"] == [True]


def test_poses_correct_a_state_that_is_reported_wrongly():
    pilot = Autopilot()
    for time in np.arange(100) / 100:
        pilot.observe(Pose(time, HOME, (0, 0, 0, 1)))
        pilot.step(State(time, HOME + 0.05), Reference(HOME))
    assert pilot.controller.estimate.position == pytest.approx(HOME, abs=0.003)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pilot: pickle.loads(pickle.dumps(pilot))])
def test_a_copy_gives_the_same_commands(duplicate):
    """It is copied in flight, with poses waiting and the tuner at work."""
    config = load_scenario("figure8", None, {"plant.start": HOME})
    plant = Plant(config)
    pilots = [Autopilot(config.without("plant"))]
    path = zigzag(2.0)
    command = None
    for step in range(1000):
        for sample in plant.step(command):
            if isinstance(sample, Pose):
                plant.forward(sample)
                for pilot in pilots:
                    pilot.observe(sample)
                continue
            command, *others = [pilot.step(sample, path) for pilot in pilots]
            for other in others:
                assert (other.thrust, *other.body_rates) == (command.thrust, *command.body_rates)
        if step == 603:
            pilots.append(duplicate(pilots[0]))
            when_copied = pilots[0].gains
    assert pilots[0].gains == pilots[1].gains != when_copied
