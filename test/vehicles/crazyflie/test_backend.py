"""Whole flights through cflib and the arming gate, in lock step with the emulator."""

import math

import numpy as np
import pytest

from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.signals import GRAVITY, Command, Pose, State
from ocp_ros.vehicles.errors import VehicleError
from ocp_ros.vehicles.gate import Stage as GateStage
from ocp_sim.emulator.supervisor import Stage
from ocp_sim.plant.body import BODY

MOCAP = {"settings": {"crazyflie.mocap": "/poses"}, "positioning": "mocap"}


def take_off(rig):
    rig.gate.clear()
    assert rig.flight.take_off() == (True, "Taking off.")
    rig.until(lambda: rig.flight.phase is Phase.TRAJECTORY)
    assert rig.emulator.position[2] == pytest.approx(0.5, abs=0.15)


def come_down(rig):
    """Wait for the motors to stop, which must leave the vehicle whole and on the floor."""
    rig.until(lambda: not rig.gate.airborne and max(rig.cf.motors) == 0)
    assert rig.emulator.position[2] < 0.05
    assert not rig.emulator.crashed
    assert rig.emulator.highest < 1


def land(rig):
    rig.flight.land()
    come_down(rig)
    assert rig.flight.failure is None
    assert not reports_a_crash(rig)


def reports_a_crash(rig):
    rig.until(lambda: not rig.gate.airborne)
    return rig.gate.condition()[1]["crashed"]


def knock_over(rig):
    rig.cf.vehicle.body[BODY.quaternion_xyzw] = (0.15, 0, 0, 0.98869)  # By 17°.


def ports_heard(rig):
    return {data[0] >> 4 for data in rig.emulator.received}


@pytest.mark.parametrize(
    ("vehicle", "protocol", "thrust_scale"),
    [("cf21_brushless", 12, 0.7), ("cf21_upgrade", 7, 1.3), ("cf21_brushless", 8, 1.0)],
)
def test_two_flights_need_no_restart(make_rig, vehicle, protocol, thrust_scale):
    rig = make_rig(vehicle, {"plant.thrust_scale": thrust_scale}, protocol=protocol)
    for _ in range(2):
        take_off(rig)
        rig.emulator.received.clear()
        land(rig)
        assert 2 not in ports_heard(rig)  # No parameter is written in flight.
    assert rig.cf.supervisor.stage is not Stage.LOCKED
    keep_alive = bytes([(9 if protocol >= 12 else 6) << 4 | 0x0D, 4])
    assert keep_alive in rig.emulator.received
    rig.leave()
    rig.until(lambda: rig.cf.supervisor.stage is Stage.LOCKED)


def test_other_modes_are_replaced_and_restored_and_leaving_does_not_lock(make_rig):
    rig = make_rig(settings={"crazyflie.watchdog": False}, positioning="flow")
    rig.cf.parameters.update({"stabilizer.controller": 2, "flightmode.althold": 1})
    found = dict(rig.cf.parameters)
    rig.emulator.inject("replies")
    take_off(rig)
    assert [rig.cf.parameters[f"flightmode.stabMode{axis}"] for axis in ("Roll", "Pitch", "Yaw")] == [0, 0, 1]
    land(rig)
    rig.leave()
    assert rig.cf.parameters == found
    rig.run(2.2)
    assert rig.cf.supervisor.stage is not Stage.LOCKED
    assert max(rig.cf.motors) == 0


def test_every_state_carries_the_accelerometer_and_the_vehicle_says_what_it_is(make_rig):
    rig = make_rig()
    rig.run(0.3)
    rig.measurements.clear()
    rig.run(0.5)
    forces = [state.specific_force for state in rig.measurements]
    assert len(forces) == 50
    assert np.mean(forces, axis=0) == pytest.approx([0, 0, GRAVITY], abs=0.3)
    figures = rig.gate.condition()[1]
    assert (figures["sensing"], figures["emulated"], figures["address"]) == (
        "lighthouse",
        True,
        rig.emulator.uri,
    )
    assert figures["serial"].endswith(f"{int(rig.cf.parameters['cpu.id2']):08x}")


def test_every_pose_reaches_the_controller_but_an_outlier_not_the_vehicle(make_rig):
    rig = make_rig(**MOCAP)
    rig.run(0.2)
    rig.emulator.on_pose = None
    rig.run(0.01)
    rig.emulator.received.clear()
    rig.connection.mocap.forward((2.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0))
    assert rig.measurements[-1] == Pose(rig.now(), (2.0, 0.0, 0.0), [0.0, 0.0, 0.0, 1.0])
    rig.run(0.01)
    assert 6 not in ports_heard(rig)


@pytest.mark.parametrize("heading", [1.2, math.pi])
def test_a_single_marker_flies_wherever_its_nose_points(make_rig, heading):
    rig = make_rig(plant={"plant.markers": "single", "plant.heading": heading}, **MOCAP)
    take_off(rig)
    rig.run(3)
    assert rig.emulator.position == pytest.approx([0, 0, 0.5], abs=0.1)
    land(rig)


def test_nothing_spins_unasked(make_rig):
    rig = make_rig("cf21_brushless")
    rig.controller_alive = False
    assert all(check.ok for check in rig.gate.check())
    for step in range(30):
        rig.gate.command(Command(12.0, stamp=step + 1))
        rig.run(0.01)
    assert not ports_heard(rig) & {3, 7, 9}
    rig.gate.clear()  # A clearance that is not used runs out.
    assert rig.cf.supervisor.armed
    rig.until(lambda: rig.gate.stage is GateStage.CLOSED and max(rig.cf.motors) == 0)
    rig.gate.command(Command(12.0, stamp=99))
    assert not rig.gate.flying
    assert not rig.backend.supervisor.watched


@pytest.mark.parametrize(("part", "step"), [("preflight", "firmware"), ("steering", "prepare")])
def test_a_stop_calls_off_a_take_off_that_is_being_prepared(make_rig, part, step):
    rig = make_rig("cf21_brushless")
    original = getattr(getattr(rig.backend, part), step)
    setattr(getattr(rig.backend, part), step, lambda: rig.gate.cut() or original())
    with pytest.raises(VehicleError, match="called off"):
        rig.gate.clear()
    rig.run(0.5)
    assert not rig.cf.supervisor.armed


def test_a_dead_controller_is_followed_by_a_descent(make_rig):
    take_off(rig := make_rig())
    rig.controller_alive = False
    come_down(rig)
    assert "controller is silent" in rig.gate.fault
    assert not reports_a_crash(rig)
    assert rig.cf.supervisor.stage is not Stage.LOCKED


@pytest.mark.parametrize("protocol", [9, 10])
def test_without_states_the_vehicle_levels_itself_and_descends(make_rig, protocol):
    take_off(rig := make_rig(plant={"plant.sensing": "clean"}, protocol=protocol))
    rig.emulator.inject("downlink")
    rig.until(lambda: rig.gate.fault)
    knock_over(rig)
    rig.until(lambda: abs(rig.cf.vehicle.body[BODY.quaternion_xyzw][0]) < 0.03)
    assert rig.emulator.position[2] > 0.05  # It was not the floor that levelled it.
    come_down(rig)
    assert "link is lost" in rig.gate.fault
    rig.emulator.inject("downlink", 0)


def test_a_lost_link_cuts_the_motors_within_a_second_and_the_states_come_back(make_rig):
    take_off(rig := make_rig())
    rig.emulator.inject("link", 1.5)
    rig.until(lambda: max(rig.cf.motors) == 0, timeout=1.1)
    assert rig.emulator.highest < 0.8
    rig.until(lambda: "locked" in rig.gate.condition()[0])
    assert reports_a_crash(rig)
    with pytest.raises(VehicleError, match="restart the vehicle"):
        rig.gate.clear()


def test_old_states_from_an_overloaded_radio_are_not_steered_by(make_rig):
    take_off(rig := make_rig())
    rig.wire.packets_per_tick = 0.2  # Half of what the states need, so they queue up.
    rig.until(lambda: rig.gate.fault)
    come_down(rig)
    assert any(data[:2] == b"\x7c\x0b" for data in rig.emulator.received)  # "Level yourself."
    rig.wire.packets_per_tick = math.inf


def test_gaps_loss_and_the_clock_s_wrap_are_flown_through(make_rig):
    rig = make_rig(plant={"plant.loss": 0.05, "plant.jitter": 0.002}, uptime=(1 << 24) / 1000 - 5)
    take_off(rig)
    rig.emulator.inject("link", 0.1)
    rig.run(0.5)
    assert 0.1 < rig.gate.condition()[1]["loss"] < 0.25
    land(rig)


def test_a_backlog_arrives_whole_and_in_order(make_rig):
    take_off(rig := make_rig(plant={"plant.loss": 0, "plant.jitter": 0}))
    rig.measurements.clear()
    rig.run(0.05)
    rig.emulator.inject("backlog", 0.13)
    rig.run(0.3)
    assert np.diff([state.time for state in rig.measurements]) == pytest.approx(0.01, abs=3e-4)
    assert all(isinstance(state, State) and state.specific_force for state in rig.measurements)
    assert rig.gate.condition()[1]["state_age_ms"] == pytest.approx(135, abs=15)
    land(rig)


def test_a_stop_cuts_and_allows_another_flight_but_an_emergency_stop_locks(make_rig):
    take_off(rig := make_rig("cf21_brushless", {"plant.crash_speed": 5}))
    rig.gate.cut()
    assert rig.flight.phase.flying
    rig.run(0.1)
    assert max(rig.cf.motors) == 0  # The controller's thrust is still coming, and is refused.
    rig.flight.stop()
    assert reports_a_crash(rig)
    rig.run(3)  # For the estimate to get over the impact.
    take_off(rig)
    assert not rig.gate.condition()[1]["crashed"]
    rig.emulator.inject("uplink", 0.05)
    rig.gate.emergency_stop()
    rig.until(lambda: rig.cf.supervisor.stop_requested and rig.cf.supervisor.stage is Stage.LOCKED)
    assert rig.gate.fault == "Emergency stop."


def test_a_cut_aloft_is_a_crash_even_if_the_controller_takes_it_for_a_landing(make_rig):
    take_off(rig := make_rig())
    rig.controller_alive = False
    rig.gate.command(Command(0.0))
    assert reports_a_crash(rig)
    assert rig.emulator.crashed


def test_a_restart_in_flight_ends_it_and_the_vehicle_is_ready_again(make_rig):
    take_off(rig := make_rig(settings={"crazyflie.parameters": "pid_rate.yaw_kp=100"}))
    rig.emulator.inject("reboot")
    rig.until(lambda: not rig.gate.flying)
    assert "restarted" in rig.gate.fault
    assert reports_a_crash(rig)
    rig.run(1.2)  # The firmware's watchdog has run again since our first keep-alive.
    assert max(rig.cf.motors) == 0
    assert rig.cf.supervisor.stage is not Stage.LOCKED
    rig.gate.check()
    assert rig.cf.parameters["pid_rate.yaw_kp"] == 100


def test_a_tumble_ends_the_flight_even_if_the_controller_goes_on(make_rig):
    rig = make_rig()
    rig.controller_alive = False
    rig.gate.clear()

    def has_stopped():
        rig.gate.command(Command(5.0, stamp=rig.now()))
        return not rig.gate.flying

    rig.until(lambda: has_stopped() or rig.cf.supervisor.stage is Stage.FLYING)
    rig.emulator.inject("tumble")
    rig.until(has_stopped)
    assert "stand it upright" in rig.gate.fault
    assert reports_a_crash(rig)


@pytest.mark.parametrize(
    ("options", "fault", "cause"),
    [
        ({}, "battery", "battery is low"),
        ({}, "jump", "jump"),
        ({}, "positioning", "position"),
        (MOCAP, "positioning", "otion capture"),
    ],
)
def test_a_fault_of_the_vehicle_lands_it_and_is_named(make_rig, options, fault, cause):
    take_off(rig := make_rig(**options))
    rig.emulator.inject(fault)
    come_down(rig)
    assert cause in rig.flight.failure


def test_motion_capture_that_repeats_one_pose_lands(make_rig):
    take_off(rig := make_rig(**MOCAP))
    mocap = rig.connection.mocap
    rig.emulator.on_pose = lambda _: mocap.forward(mocap.position, mocap.quaternion_xyzw)
    come_down(rig)
    assert "otion capture" in rig.flight.failure


def test_a_command_with_a_tilt_is_left_to_the_vehicle_s_own_attitude_loop(make_rig):
    take_off(rig := make_rig())
    rig.controller_alive = False
    for _ in range(50):
        rig.gate.command(Command(GRAVITY, body_rates=(-3, 0, 0), stamp=rig.now(), tilt=(0.1, 0.0)))
        rig.run(0.01)
    assert 2 * rig.cf.vehicle.body[BODY.quaternion_xyzw][0] == pytest.approx(0.1, abs=0.04)
