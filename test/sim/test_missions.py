import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import ocp_ros
from ocp_ros.quadrotor.mission import Outcome, Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.missions import SimulatedVehicle, connect
from ocp_sim.scenarios import load_scenario

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def standing():
    return SimulatedVehicle(load_scenario(overrides={"plant.sensing": "clean"}))


@pytest.fixture
def vehicle(standing):
    assert standing.take_off(1.0).wait().succeeded
    return standing


def truth(vehicle):
    return vehicle.simulation.plant.truth.position


def seconds(vehicle, ticket):
    began = vehicle.simulation.plant.time
    assert ticket.wait().succeeded
    return vehicle.simulation.plant.time - began


def test_each_goal_arrives_in_the_time_that_it_was_given(standing):
    assert seconds(standing, standing.take_off(1.0, 3.0)) == pytest.approx(3.0, abs=0.5)
    assert truth(standing) == pytest.approx([0, 0, 1.0], abs=0.03)
    assert seconds(standing, standing.go_to((1, 0, 1.5), 1.0, 2.5)) == pytest.approx(2.5, abs=0.05)
    assert seconds(standing, standing.go_to((0, 0.5, 0), 0.5, 2.0, relative=True)) == pytest.approx(
        2, abs=0.05
    )
    assert truth(standing) == pytest.approx([1, 0.5, 1.5], abs=0.03)
    assert standing.simulation.flight.reference.heading == pytest.approx(1.5, abs=1e-3)
    assert seconds(standing, standing.land(4.0)) == pytest.approx(4.0, abs=0.5)
    assert truth(standing) == pytest.approx([1, 0.5, 0], abs=0.05)


@pytest.mark.parametrize(
    "send",
    [
        lambda vehicle: vehicle.go_to((1, 0, 1), duration=2.0),
        lambda vehicle: vehicle.fly_path("figure8"),
        lambda vehicle: vehicle.land(),
    ],
    ids=["go_to", "fly_path", "land"],
)
def test_a_goal_moves_the_reference_within_two_periods(vehicle, send):
    before = np.array(vehicle.simulation.flight.reference.position)
    send(vehicle)
    vehicle.sleep(0.02)
    assert (vehicle.simulation.flight.reference.position != before).any()


def test_a_later_goal_takes_over_smoothly(vehicle):
    first = vehicle.go_to((1.5, 0, 1), duration=2.5)
    assert first.wait(timeout=1.0).outcome is Outcome.RUNNING
    assert vehicle.go_to((0, -1, 1)).wait().succeeded
    assert first.progress.outcome is Outcome.PREEMPTED
    steps = vehicle.log().steps
    velocity = steps[steps[:, RECORD.phase] == Phase.TRAJECTORY][:, RECORD.target_velocity]
    assert np.abs(np.diff(velocity, axis=0)).max() < 0.05


def test_a_loop_goes_on_until_it_is_cancelled_and_the_gains_learn(vehicle):
    loop = vehicle.fly_path("figure8", laps=0)
    assert loop.wait(timeout=12).outcome is Outcome.RUNNING
    controller = vehicle.simulation.flight.controller
    assert controller.gains != pytest.approx(controller.start_gains, rel=0.02)
    vehicle.cancel()
    vehicle.sleep(2.5)
    assert loop.progress.outcome is Outcome.PREEMPTED
    assert math.hypot(*vehicle.simulation.plant.truth.velocity) < 0.05


@pytest.mark.parametrize(
    ("options", "end"),
    [
        ({}, (1, 0, 1)),
        ({"size": 0.5}, (0.5, 0, 1)),
        ({"reverse": True}, (-1, 0, 1)),
        ({"relative": False}, (1, 1, 1.5)),
    ],
)
def test_a_path_starts_at_the_vehicle_unless_told_otherwise(vehicle, options, end):
    path = ocp_ros.Path([0, 1.5, 3], [(0, 1, 1.5), (0.5, 1.2, 1.5), (1, 1, 1.5)])
    assert vehicle.fly_path(path, **options).wait().succeeded
    assert truth(vehicle) == pytest.approx(end, abs=0.05)


def test_a_file_is_flown_in_a_scaled_time(vehicle, tmp_path):
    file = tmp_path / "way.csv"
    file.write_text("t,x,y,z\n0,0,0,0\n2,0.5,0,0.2\n4,0.5,0.5,0\n")
    assert seconds(vehicle, vehicle.fly_path(file, time_scale=1.5)) == pytest.approx(6.0, abs=0.3)
    assert truth(vehicle) == pytest.approx([0.5, 0.5, 1.0], abs=0.03)


@pytest.mark.parametrize(
    ("send", "reason"),
    [
        (lambda vehicle: vehicle.go_to((3, 0, 1)), "1.20 m too far along +x"),
        (lambda vehicle: vehicle.go_to((1.5, 0, 1), duration=0.3), "s would do"),
        (lambda vehicle: vehicle.go_to((1e200, 0, 1)), "three finite numbers"),
        (lambda vehicle: vehicle.go_to((0, 0, 1), heading=math.nan), "the heading"),
        (lambda vehicle: vehicle.fly_path("figure8", size=3, time_scale=3), "too far"),
        (lambda vehicle: vehicle.fly_path("figure8", laps=1.5), "whole number"),
        (lambda vehicle: vehicle.fly_path("missing.csv"), "missing.csv"),
        (lambda vehicle: vehicle.land(duration=-1), "the duration"),
    ],
)
def test_a_refused_goal_gives_its_reason_and_the_running_one_goes_on(vehicle, send, reason):
    running = vehicle.go_to((0, 0.5, 1), duration=1.5)
    refused = send(vehicle).wait()
    assert refused.outcome is Outcome.REFUSED
    assert reason in refused.message
    assert running.wait().succeeded


def test_only_a_take_off_is_taken_on_the_ground(standing):
    assert "take off first" in standing.go_to((0, 0, 1)).wait().message
    assert "too far along +z" in standing.take_off(5.0).wait().message
    assert standing.simulation.flight.phase is Phase.IDLE


def test_a_goal_sent_during_the_thrust_ramp_waits_for_the_lift_off(standing):
    take_off = standing.take_off(1.0)
    assert standing.go_to((0.5, 0, 0.8)).wait().succeeded
    assert take_off.progress.outcome is Outcome.PREEMPTED
    assert truth(standing) == pytest.approx([0.5, 0, 0.8], abs=0.05)


def test_a_fault_fails_the_goal_and_refuses_the_next(vehicle):
    running = vehicle.go_to((1, 0, 1))
    vehicle.simulation.flight.report_vehicle(fault="The link is lost.")
    assert (running.progress.outcome, running.progress.message) == (Outcome.FAILED, "The link is lost.")
    assert "after a fault" in vehicle.go_to((0, 0, 1)).wait().message
    assert vehicle.land().wait().outcome is Outcome.FAILED


def test_a_script_that_breaks_off_lands_its_vehicle():
    with pytest.raises(KeyboardInterrupt), connect() as vehicle:
        vehicle.take_off(0.5).wait()
        raise KeyboardInterrupt
    assert vehicle.simulation.flight.phase is Phase.LANDED


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("hello_world", "Hovering at ("),
        ("figure8", "Flew the path.\nFlew the path."),
        ("nice_hover", "Arrived.\nRefused"),
    ],
)
def test_the_examples_fly(name, said, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert said in printed
    assert printed.endswith("Landed.\n")
