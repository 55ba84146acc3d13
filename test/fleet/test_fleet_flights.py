"""Whole fleets in lock step."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Path
from ocp_ros.fleet import monitor, tasks
from ocp_ros.fleet.roster import Roster
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.mission.goals import GoTo, Outcome
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.fleet.campaign import FAULTS, TOO_NEAR, draw_case, fly_case, simulate_case
from ocp_sim.fleet.lockstep import PERIOD, FleetSimulation
from ocp_sim.scenarios import load_scenario

QUICK = {"plant.sensing": "clean", "flight.duration": 4.0, "flight.height": 0.8}
ROW = {"a": (0, -0.6, 0), "b": (0, 0, 0), "c": (0, 0.6, 0)}
PAIR = {"a": (-0.8, 0, 0), "b": (0.8, 0, 0)}


def make_fleet(homes, own=None, **settings):
    config = load_scenario("figure8", overrides=QUICK | settings)
    return FleetSimulation(Roster(homes, {name: config.replace((own or {}).get(name, {})) for name in homes}))


def hovering(homes, **settings):
    fleet = make_fleet(homes, **settings)
    assert fleet.start(tasks.TakeOff()).wait(20).succeeded
    return fleet


def told(fleet):
    return " ".join(event["message"] for event in fleet.outcome()["events"])


def test_different_payloads_fly_one_overlapping_path_in_step_and_land_at_home():
    fleet = make_fleet(ROW, {"b": {"plant.payload": 0.012}})
    assert fleet.start(tasks.FlyTrajectory()).wait(60).succeeded
    assert fleet.coordinator.finished
    assert np.array(list(fleet.positions.values())) == pytest.approx(np.array(list(ROW.values())), abs=0.05)
    assert told(fleet) == "a, b, c fly in step."
    logs = fleet.logs()
    targets = [log.steps[log.tracking, RECORD.target_position] for log in logs.values()]
    assert len(targets[0]) == pytest.approx(400, abs=2)  # The moves to the stations and home are no laps.
    assert np.ptp(targets[1][:390] - targets[0][:390], axis=0).max() < 0.02
    lift_offs = [np.argmax(log.truth[:, 3] > 0.6) for log in logs.values()]
    assert np.ptp(lift_offs) < 30
    assert fleet.separation.least > 0.5


def test_in_turns_only_one_is_in_the_air():
    fleet = make_fleet(PAIR, **{"fleet.at_once": 1, "flight.duration": 1.0})
    assert fleet.start(tasks.FlyTrajectory()).wait(60).succeeded
    first, second = (log.truth[:, 3] > 0.05 for log in fleet.logs().values())
    assert first.any() and second.any() and not (first & second).any()
    assert "Turn 2 of 2: b flies alone." in told(fleet)


def collision_course(fleet):
    """Send two at each other by goals of their own, which no plan has checked."""
    for name, x in (("a", 0.8), ("b", -0.8)):
        assert not fleet.vehicles[name].flight.start(GoTo((x, 0, 0.8), duration=3.0)).done
    fleet.advance(4.0)
    return fleet.separation.least


def test_the_monitor_brakes_two_that_close_in(monkeypatch):
    fleet = hovering(PAIR)
    assert collision_course(fleet) > TOO_NEAR
    assert "Braking a" in told(fleet)
    assert [vehicle.flight.failure for vehicle in fleet.vehicles.values()] == [None, None]
    monkeypatch.setattr(monitor, "find_conflicts", lambda *_: [])
    assert collision_course(hovering(PAIR)) < 0.1


def test_two_swap_places_by_a_checked_plan_with_no_alarm():
    fleet = hovering(PAIR)
    swapped = {"a": (0.8, 0, 0.8), "b": (-0.8, 0, 0.8)}
    assert fleet.start(tasks.GoTo(positions=swapped)).wait(30).succeeded
    assert fleet.positions["a"] == pytest.approx(swapped["a"], abs=0.02)
    assert fleet.separation.least > 0.36
    assert told(fleet) == ""


def test_a_refused_task_names_its_cause_and_the_flight_goes_on():
    fleet = hovering(PAIR)
    running = fleet.start(tasks.GoTo((0, 0.3, 0)))
    refusals = {
        "0.80 m above": tasks.GoTo(positions={"a": (0.8, 0, 1.3)}),
        "too far along +x": tasks.GoTo((2, 0, 0)),
        "no vehicle 'z'": tasks.GoTo(positions={"z": (0, 0, 1)}),
        "three finite numbers": tasks.GoTo((0, float("nan"), 0)),
        "The formation goes": tasks.Formation("line", spacing=5.0),
        "cannot loop": tasks.Formation("line", Path([0, 2], [[0, 0, 1], [1, 0, 1]]), duration=9),
        "neither a file": tasks.Formation("line", "figure9"),
        "too far along +z": tasks.TakeOff(9.0),
        "not a fleet's task": "dance",
    }
    for cause, task in refusals.items():
        progress = fleet.start(task).progress
        assert progress.outcome is Outcome.REFUSED
        assert cause in progress.message
    assert running.wait(10).succeeded


def test_a_formation_changes_shape_on_its_way_and_closes_round_a_drop_out():
    fleet = make_fleet(ROW | {"d": (0, 1.2, 0)}, **{"safety.space": (6, 5, 2.5)})
    formation = fleet.start(
        tasks.Formation("line", Path([0, 12], [[0, 0.3, 0.8], [2, 0.3, 0.8]]), spacing=0.6)
    )
    while fleet.positions["a"][0] < 0.1:
        fleet.advance(PERIOD)
    assert fleet.start(tasks.ChangeShape("grid", spacing=0.6)).wait(10).succeeded
    fleet.advance(0.5)
    assert np.ptp(list(fleet.positions.values()), axis=0) == pytest.approx([0.6, 0.6, 0], abs=0.03)
    assert fleet.vehicles["a"].flight.phase is Phase.STREAM  # It has not stopped for the change.
    assert fleet.start(tasks.ChangeShape("circle", spacing=0.6)).wait(10).succeeded
    fleet.coordinator.land(["b"])
    assert formation.wait(40).succeeded
    assert "Closing ranks, with 3 of 4 vehicles." in told(fleet)
    others = np.array([fleet.positions[name] for name in "acd"])
    assert np.linalg.norm(others - np.roll(others, 1, axis=0), axis=1) == pytest.approx([0.6] * 3, abs=0.02)
    assert (others.min(axis=0) + others.max(axis=0)) / 2 == pytest.approx([2, 0.3, 0.8], abs=0.02)
    assert fleet.separation.least > 0.35
    log = fleet.logs()["a"]
    assert (
        np.ptp(log.steps[log.steps[:, RECORD.phase] == Phase.STREAM, RECORD.log_gains], axis=0).max() > 0.05
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_the_others_stay_clear_of_a_failing_vehicle_and_finish(fault):
    case = draw_case(0)
    shared = case.shared | {"trajectory.name": "figure8", "flight.duration": 4.0, "plant.sensing": "mocap"}
    payloads = dict.fromkeys(ROW, 0.0)
    case = replace(
        case,
        mission="trajectory",
        homes=ROW,
        shared=shared,
        payloads=payloads,
        victim="b",
        fault=fault,
        fault_time=8.5,
    )
    flown = fly_case(load_scenario(), case, {})
    assert flown.min_separation_m > TOO_NEAR
    assert (flown.others_lost, flown.failure) == ([], None)


def test_all_wait_for_the_slowest_arming_and_one_that_is_refused_stays_behind():
    fleet = make_fleet(ROW)
    armings = {name: Future() for name in ROW}
    called_off = []
    fleet.coordinator.arm = armings.__getitem__
    fleet.coordinator.call_off = called_off.append
    ticket = fleet.start(tasks.TakeOff())
    armings["a"].set_result((True, ""))
    armings["b"].set_result((False, "Its battery is flat."))
    fleet.advance(1.0)
    assert set(fleet.coordinator.states.values()) == {"idle"}
    armings["c"].set_result((True, ""))
    assert ticket.wait(20).message == "Done, without b."
    assert fleet.coordinator.states == {"a": "hover", "b": "failed", "c": "hover"}
    assert (fleet.outcome()["left_out"], called_off) == ({"b": "Its battery is flat."}, ["b"])


def test_a_stop_cuts_every_vehicle_and_nothing_takes_off_again():
    fleet = make_fleet(PAIR, **{"fleet.at_once": 1})
    ticket = fleet.start(tasks.FlyTrajectory())
    fleet.advance(4.0)
    fleet.coordinator.stop()
    fleet.advance(3.0)
    assert ticket.progress.outcome is Outcome.FAILED
    assert [vehicle.flight.phase for vehicle in fleet.vehicles.values()] == [Phase.STOPPED, Phase.IDLE]
    assert fleet.coordinator.finished


@pytest.mark.parametrize("fault", ["link", "frozen"])
def test_a_vehicle_that_is_lost_at_speed_lies_where_the_fleet_allows_for_it(fault):
    case = replace(draw_case(0), mission="trajectory", victim="cf1", fault=fault, fault_time=9.0)
    fleet, _ = simulate_case(load_scenario(), case, {"plant.sensing": "lighthouse", "plant.gust": 0.0})
    member = fleet.coordinator.members["cf1"]
    assert member.lost
    assert np.linalg.norm(member.fix.velocity[:2]) > 0.3
    assert np.linalg.norm((fleet.positions["cf1"] - member.place)[:2]) < member.doubt


def test_vehicles_that_measure_one_place_do_not_take_off():
    def at_the_origin(sample):
        return replace(sample, position=np.subtract(sample.position, (sample.position[0], 0, 0)))

    roster = Roster(PAIR, load_scenario("figure8", overrides=QUICK))
    fleet = FleetSimulation(roster, corrupt=dict.fromkeys(PAIR, at_the_origin))
    progress = fleet.start(tasks.FlyTrajectory()).wait(10)
    assert progress.outcome is Outcome.FAILED
    assert "a and b stand 0.00 m apart" in progress.message
    assert set(fleet.coordinator.states.values()) == {"idle"}


def test_a_wake_pushes_the_vehicle_under_it_and_not_one_beside_it():
    def sag(beside):
        fleet = hovering(PAIR, **{"fleet.separation": 0.1, "fleet.downwash": 0.1})
        fleet.start(tasks.GoTo(positions={"a": (-0.8, beside, 1.2)})).wait(10)
        fleet.start(tasks.GoTo(positions={"a": (0.8, beside, 1.2)})).wait(10)
        upper, lower = (vehicle.plant.vehicle for vehicle in fleet.vehicles.values())
        assert not upper.external_force.any()
        return -lower.external_force[2] / (9.81 * lower.config["plant.mass"])

    assert 0.2 < sag(0.0) < 0.3
    assert sag(0.3) < 0.001


@pytest.mark.parametrize("spacing", [0.3, 0.4])
def test_vehicles_as_near_as_is_allowed_take_off_on_real_sensing_and_finish(spacing):
    homes = {name: (0, spacing * index, 0) for index, name in enumerate("abc")}
    fleet = make_fleet(
        homes, {"b": {"plant.payload": 0.01}}, **{"plant.sensing": "mocap", "flight.duration": 1.0}
    )
    assert fleet.start(tasks.FlyTrajectory()).wait(90).message == "Done."
    assert fleet.separation.least > TOO_NEAR


def test_a_fleet_of_one_flies_a_formation():
    fleet = make_fleet({"a": (1, 1, 0)})
    assert (
        fleet.start(tasks.Formation("circle", Path([0, 1], [[1, 1, 0.8], [1.4, 1, 0.8]]))).wait(30).succeeded
    )
    assert fleet.positions["a"] == pytest.approx([1.4, 1, 0.8], abs=0.02)
    assert fleet.coordinator.min_separation_m is None
