import math
from concurrent.futures import Future
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.signals import Mode, Reference
from ocp_ros.quadrotor.trajectories import loading
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import InputError

POOR = {"estimator__method": "none", "tuner__method": "fixed", "controller__gain_scale": 0.5}


def assert_smooth(flown):
    """Check that each derivative of the reference is the slope of the last, and return the largest snap."""
    rows = (flown.column("mode") > 0) & (flown.column("phase") != Phase.TAKE_OFF)
    first, last = np.flatnonzero(rows)[[0, -1]]
    dt = np.diff(flown.column("time")[first:last])[:, None]
    orders = [
        flown.column(f"target_{n}")[first:last] for n in ("position", "velocity", "acceleration", "jerk")
    ]
    for value, slope, tolerance in zip(orders, orders[1:], (1e-3, 1e-2, 0.2), strict=False):
        assert np.abs(np.diff(value, axis=0) / dt - (slope[1:] + slope[:-1]) / 2).max() < tolerance
    return np.abs(np.diff(orders[-1], axis=0) / dt).max()


def test_a_whole_flight_goes_through_its_phases_and_learns_only_on_the_trajectory_and_its_entry(rig):
    flown = rig(flight__duration=8)
    assert flown.down(within=20) < 0.5
    phases = [Phase(phase).name for phase, _ in groupby(flown.column("phase"))]
    assert phases == ["IDLE", "TAKE_OFF", "HOVER", "ENTRY", "TRAJECTORY", "EXIT", "LANDING", "LANDED"]
    on_trajectory = flown.column("phase") == Phase.TRAJECTORY
    learning = on_trajectory | (flown.column("phase") == Phase.ENTRY)
    assert ((flown.column("mode") == Mode.LEARNING) == learning).all()
    assert ((flown.column("lap") >= 0) == on_trajectory).all()
    assert flown.column("lap", Phase.TRAJECTORY)[[0, -1]] == pytest.approx([0, 2], abs=0.003)
    assert (flown.column("mode")[flown.column("position")[:, 2] < 0.01] == Mode.GROUNDED).all()
    assert not flown.column("thrust", Phase.IDLE).any() and not flown.column("thrust", Phase.LANDED).any()
    assert flown.flight.finished and flown.flight.failure is None
    assert np.hypot(*flown.plant.truth.position[:2]) < 0.05
    assert assert_smooth(flown) < 200


def test_it_flies_from_anywhere_at_any_heading(rig):
    flown = rig(plant__start=(30, -7, 0), plant__heading=-3.0).cruising(4)
    assert flown.column("position", Phase.TRAJECTORY).mean(axis=0) == pytest.approx([30, -7, 1.2], abs=0.02)
    assert flown.column("target_heading")[5:] == pytest.approx(-3.0, abs=0.02)


def test_nothing_spins_until_asked_and_a_second_flight_works(rig):
    flown = rig(flight__duration=1)
    flown.flight.land()
    assert not any(command.thrust for command in flown.fly(2).applied)
    for lap in (0, 1):
        assert flown.flight.take_off()[0] and not flown.flight.take_off()[0]
        assert not flown.flight.finished
        assert flown.down() < 0.5
        assert math.floor(flown.column("lap").max()) == lap


@pytest.mark.parametrize("seconds", [0.3, 1.3, 2.2, 3.1, 3.9, 6.0])
def test_landing_can_be_asked_for_at_any_time(rig, seconds):
    flown = rig().fly(seconds)
    flown.flight.land()
    flown.until(Phase.LANDED, within=7).fly(0.5)
    assert flown.plant.grounded and flown.flight.failure is None
    assert seconds < 1 or flown.impact() < 0.6


def test_asking_again_and_again_does_not_delay_a_landing(rig):
    flown = rig().cruising()
    assert flown.fly(5, flown.flight.land).flight.phase is Phase.LANDED


@pytest.mark.parametrize("floor", [-0.6, 0.5])
def test_touchdown_is_found_where_the_floor_seems_to_have_moved(rig, floor):
    flown = rig("hover").cruising(0)
    flown.fly(
        3,
        lambda: flown.set(
            plant__position_offset=(0, 0, flown.config["plant.position_offset"][2] + floor / 300)
        ),
    )
    flown.flight.land()
    assert flown.down() < 1.3
    assert (
        max(
            truth[2]
            for truth, sent in zip(flown.truths[300:], flown.applied[300:], strict=True)
            if not sent.thrust
        )
        < 0.01
    )


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("fan", POOR),
        ("figure8", POOR | {"plant__thrust_scale": 1.3}),
        ("payload", {"estimator__method": "none"}),
    ],
)
def test_poor_baselines_fly_whole_within_the_default_limits(rig, scenario, settings):
    flown = rig(scenario, flight__duration=16, **settings)
    assert flown.down(within=35) < 1.2
    error = flown.column("position", Phase.TRAJECTORY) - flown.column("target_position", Phase.TRAJECTORY)
    assert np.linalg.norm(error, axis=1).max() > 0.45 and flown.flight.failure is None


@pytest.mark.parametrize(
    ("scenario", "settings", "period"),
    [
        ("figure8", {}, 4),
        ("payload", {}, 6),
        ("figure8", {"plant__payload": 0.015}, 6),
        ("figure8", {"plant__payload": 0.023}, 10),
    ],
)
def test_a_built_in_is_slowed_only_if_the_measured_thrust_needs_it(rig, scenario, settings, period):
    flown = rig(scenario, **settings).cruising(4)
    assert 4 / flown.column("lap")[-1] == pytest.approx(period, rel=0.04)
    assert ("Slowed figure8" in flown.told("slowed")) == bool(settings)
    assert flown.column("saturated", Phase.TRAJECTORY).mean() < 0.1


def test_an_announced_payload_is_noted_before_the_flight(rig):
    assert "Slowed figure8 from 4 s to 6 s" in rig(nominal__payload=0.015).flight.notes[0]


def test_the_trajectory_changes_smoothly_at_any_moment(rig, trajectory_file):
    flown = rig().cruising()
    file = trajectory_file(sine_loop("circle", 5.0))
    for name, seconds in (("circle", 0.4), ("line", 1.6), ("circle", 1.3), (file, 6), ("goto", 5)):
        flown.set(trajectory__name=name, trajectory__goal=(0.5, -1, 0.3))
        flown.flight.wait_for_trajectory()
        flown.fly(seconds)
    assert flown.plant.truth.position == pytest.approx([0.5, -1, 1.5], abs=0.03)
    assert "path.csv, 5 s a lap" in flown.told("trajectory")
    flown.flight.land()
    assert flown.down() < 0.5 and flown.plant.truth.position == pytest.approx([0.5, -1, 0], abs=0.05)
    assert assert_smooth(flown) < 700


def test_a_refused_trajectory_changes_nothing(rig):
    flown = rig().cruising()
    with pytest.raises(InputError, match="too far along"):
        flown.flight.configure(flown.flight.config.replace({"trajectory.size": 5}))
    assert flown.fly(1).flight.phase is Phase.TRAJECTORY and flown.flight.config["trajectory.size"] == 1


def test_the_vehicle_flies_on_while_a_file_loads(rig, monkeypatch):
    flown = rig().cruising()
    loading_file = Future()
    monkeypatch.setattr(loading, "load", lambda *_: loading_file)
    flown.set(trajectory__name="circle")
    assert flown.fly(0.5).flight.phase is Phase.TRAJECTORY
    assert "circle" not in flown.told("trajectory")
    loading_file.set_result(Trajectory.from_config(flown.flight.config, 1.7))
    assert "Flying circle" in flown.fly(6).told("trajectory")


def test_a_file_that_is_refused_after_loading_leaves_the_settings_as_they_were(rig, monkeypatch):
    flown = rig().cruising()
    loading_file = Future()
    monkeypatch.setattr(loading, "load", lambda *_: loading_file)
    flown.set(trajectory__name="circle")
    loading_file.set_exception(InputError("row 7 is not a number"))
    assert "row 7" in flown.fly(0.02).told("trajectory_refused")
    assert flown.flight.config["trajectory.name"] == "figure8"
    assert flown.flight.phase is Phase.TRAJECTORY


def test_a_file_with_yaw_turns_the_vehicle_from_its_own_heading(rig, trajectory_file):
    path = sine_loop("circle", 6.0)
    path.coefficients[:, 3, 0], path.coefficients[:, 3, 1] = (
        np.array(path.knots[:-1]) * math.tau / 6,
        math.tau / 6,
    )
    flown = rig(trajectory__name=trajectory_file(path), plant__heading=1.0).cruising(9)
    heading = flown.column("target_heading")[5:]
    assert np.abs(np.diff(heading)).max() < 0.02 and heading[-1] > 1 + 3 * math.pi
    x, y, z, w = flown.plant.truth.quaternion_xyzw
    assert math.remainder(
        math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)) - heading[-1], math.tau
    ) == pytest.approx(0, abs=0.3)


def test_a_stream_takes_over_smoothly_and_is_held_when_it_stops(rig):
    flown = rig().cruising()
    flown.fly(4, lambda: flown.flight.follow(Reference((1.0, 0.5, 0.8)), flown.plant.time))
    assert flown.flight.phase is Phase.STREAM and flown.column("mode")[-1] == Mode.LEARNING
    flown.flight.follow(Reference((math.nan, 0, 0)), flown.plant.time)
    flown.fly(2)
    assert flown.flight.phase is Phase.HOVER and flown.column("mode")[-1] == Mode.AIRBORNE
    assert flown.plant.truth.position == pytest.approx([1.0, 0.5, 0.8], abs=0.03)
    flown.flight.land()
    flown.fly(1, lambda: flown.flight.follow(Reference((0, 0, 2)), flown.plant.time))
    assert flown.down() < 0.5 and flown.flight.failure is None
    assert_smooth(flown)


def test_a_stream_cannot_lead_the_vehicle_out_of_the_fence(rig):
    flown = rig().cruising()

    def flee():
        time = flown.plant.time
        flown.flight.follow(Reference((3 * (time - 6), 0, 8 - time), (3, 0, -1)), time)

    assert flown.fly(6, flee).flight.failure is None
    assert flown.plant.truth.position == pytest.approx([1.8, 0, 0.2], abs=0.05)


@pytest.mark.parametrize("jump", [-3600.0, 3600.0])
def test_a_jump_of_the_clock_leaves_the_reference_smooth(rig, jump):
    flown = rig().cruising()
    flown.tamper = lambda state: replace(state, time=state.time + jump)
    assert flown.fly(2).flight.failure is None
    assert np.abs(np.diff(flown.column("target_position", Phase.TRAJECTORY), axis=0)).max() < 0.013
