"""Whole flights through real cflib. They take real time, so several fly at once, each on its own emulator."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from fixtures.emulator import config_for, fly_listed, make_emulator, motion_capture, wait_until
from fixtures.radio import over_radio

pytest.importorskip("cflib")

from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie.bridge import Bridge
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_sim.emulator import Fault
from ocp_sim.emulator.supervisor import Stage
from ocp_sim.plant.body import BODY


class Rig(ExitStack):
    """The emulator, the bridge and a flight, wired as the nodes wire them."""

    def __init__(self, vehicle="cf21_upgrade", plant=None, settings=None, radio=False, **model):
        super().__init__()
        self.emulator = self.enter_context(make_emulator(vehicle, plant, **model))
        self.dongle = self.enter_context(over_radio(self.emulator)) if radio else None
        self.cf, config = self.emulator.cf, config_for(self.emulator, settings)
        self.flight, self.lock = Flight(config, Controller(config)), threading.Lock()
        self.controller_alive = False
        self.bridge = Bridge(config, self._step)
        self.callback(self.leave)
        self.controller_alive = True

    def _step(self, state):
        if self.controller_alive:
            figures = self.bridge.condition()[1]
            with self.lock:
                self.flight.report_vehicle(*map(figures.get, ("battery_v", "mocap_age", "fault")))
                self.bridge.command(self.flight.step(state, time.monotonic() - state.time))

    def leave(self):
        self.controller_alive = False
        if self.bridge:
            bridge, self.bridge = self.bridge, None
            with suppress(LinkError):
                bridge.close()

    def take_off(self):
        self.bridge.clear()
        with self.lock:
            assert self.flight.take_off() == (True, "Taking off.")
        wait_until(lambda: self.flight.phase is Phase.TRAJECTORY)
        assert self.emulator.position[2] == pytest.approx(0.5, abs=0.15)

    def land(self):
        with self.lock:
            self.flight.land()
        self.come_down()
        assert self.flight.failure is None and not self.reports_a_crash()

    def reports_a_crash(self):
        return self.bridge.condition()[1]["crashed"]

    def come_down(self):
        """Wait for the motors to stop, which must leave the vehicle whole and on the floor."""
        wait_until(lambda: not self.bridge.flying and max(self.cf.motors) == 0)
        assert self.emulator.position[2] < 0.05
        assert not self.emulator.crashed and self.emulator.highest < 1

    def tilt(self):
        """Knock the vehicle over by 17°."""
        with self.emulator.lock:
            self.cf.vehicle.body[BODY.quaternion_xyzw] = (0.15, 0, 0, 0.98869)


def two_flights_need_no_reboot(vehicle, protocol, thrust_scale):
    with Rig(vehicle, {"plant.thrust_scale": thrust_scale}, protocol=protocol) as rig:
        for _ in range(2):
            rig.take_off()
            rig.emulator.received.clear()
            rig.land()
            assert not any(data[0] >> 4 == 2 for data in rig.emulator.received.copy())  # No parameters.
        assert rig.cf.supervisor.stage is not Stage.LOCKED
        port = 9 if protocol >= 12 else 6
        assert bytes([port << 4 | 0x0D, 4]) in rig.emulator.received.copy()  # The watchdog's meals.
        rig.leave()
        wait_until(lambda: rig.cf.supervisor.stage is Stage.LOCKED)


def other_modes_are_replaced_and_restored_and_leaving_does_not_lock():
    with Rig(settings={"crazyflie.watchdog": False}, positioning="flow") as rig:
        rig.cf.parameters.update({"stabilizer.controller": 2, "flightmode.althold": 1})
        found = dict(rig.cf.parameters)
        rig.emulator.inject("replies")
        rig.take_off()
        assert [rig.cf.parameters[f"flightmode.stabMode{axis}"] for axis in ("Roll", "Pitch", "Yaw")] == [
            0,
            0,
            1,
        ]
        rig.land()
        rig.leave()
        assert rig.cf.parameters == found
        time.sleep(2.2)
        assert rig.cf.supervisor.stage is not Stage.LOCKED and max(rig.cf.motors) == 0


def nothing_spins_unasked():
    with Rig("cf21_brushless") as rig:
        rig.controller_alive = False
        assert all(check.ok for check in rig.bridge.check())
        for step in range(30):
            rig.bridge.command(Command(12.0, stamp=step + 1))
            time.sleep(0.01)
        assert not any(data[0] >> 4 in (3, 7, 9) for data in rig.emulator.received.copy())
        rig.bridge.clear()  # A clearance that is not used runs out.
        assert rig.cf.supervisor.armed
        wait_until(lambda: rig.bridge.stage.name == "CLOSED" and max(rig.cf.motors) == 0)
        rig.bridge.command(Command(12.0, stamp=99))
        assert not rig.bridge.flying and not rig.bridge.supervisor.watched


def a_stop_calls_off_a_take_off_that_is_being_prepared():
    with Rig("cf21_brushless") as rig:
        firmware = rig.bridge.preflight.firmware
        rig.bridge.preflight.firmware = lambda: rig.bridge.cut() or firmware()
        with pytest.raises(LinkError, match="called off"):
            rig.bridge.clear()
        assert not rig.cf.supervisor.armed


def a_dead_controller_is_followed_by_a_descent():
    with Rig() as rig:
        rig.take_off()
        rig.controller_alive = False
        rig.tilt()
        rig.come_down()
        assert "controller is silent" in rig.bridge.fault and not rig.reports_a_crash()
        assert rig.cf.supervisor.stage is not Stage.LOCKED


def without_states_the_vehicle_levels_itself_and_descends(protocol):
    with Rig(protocol=protocol) as rig:
        rig.take_off()
        rig.emulator.inject("downlink")
        wait_until(lambda: rig.bridge.fault)
        rig.tilt()
        wait_until(lambda: abs(rig.cf.vehicle.body[BODY.quaternion_xyzw][0]) < 0.03)
        assert rig.emulator.position[2] > 0.05  # It was not the floor that levelled it.
        rig.come_down()
        assert "link is lost" in rig.bridge.fault
        rig.emulator.inject("downlink", 0)


def a_lost_link_cuts_the_motors_within_a_second_and_the_bridge_reconnects():
    with Rig() as rig:
        rig.take_off()
        rig.emulator.inject("link", 1.5)
        lost = rig.cf.now
        wait_until(lambda: max(rig.cf.motors) == 0)
        assert rig.cf.supervisor.watchdog_fed <= lost and rig.emulator.highest < 0.8
        wait_until(lambda: "locked" in rig.bridge.condition()[0] and not rig.bridge.flying)
        assert rig.reports_a_crash()
        with pytest.raises(LinkError, match="restart the vehicle"):
            rig.bridge.clear()


def old_states_from_an_overloaded_radio_are_not_steered_by():
    with Rig(radio=True) as rig:
        rig.take_off()
        rig.dongle.period = 0.02  # Half of what the states need, so they queue up.
        wait_until(lambda: rig.bridge.fault)
        rig.come_down()
        assert any(data[:2] == b"\x7c\x0b" for data in rig.emulator.received.copy())  # "Level yourself."
        rig.dongle.period = 0.002


def gaps_spikes_and_loss_are_flown_through():
    with Rig(plant={"plant.loss": 0.05, "plant.jitter": 0.002}, uptime=(1 << 24) / 1000 - 5) as rig:
        rig.take_off()
        rig.emulator.inject("link", 0.1)
        time.sleep(1)
        rig.emulator.inject("backlog", 0.13)
        wait_until(lambda: rig.bridge.condition()[1]["state_age_ms"] > 90)
        assert wait_until(lambda: rig.bridge.condition()[1]["loss"]) < 0.3
        rig.land()


def a_stop_cuts_and_allows_another_flight_but_an_emergency_stop_locks():
    with Rig("cf21_brushless", {"plant.crash_speed": 5}) as rig:
        rig.take_off()
        rig.bridge.cut()
        wait_until(lambda: rig.emulator.position[2] == 0 and max(rig.cf.motors) == 0)
        assert rig.reports_a_crash()
        assert rig.flight.phase.flying  # The controller's thrust is still coming, and is refused.
        with rig.lock:
            rig.flight.stop()
        rig.take_off()
        rig.emulator.inject("uplink", 0.05)
        rig.bridge.emergency_stop()
        wait_until(lambda: rig.cf.supervisor.stop_requested and rig.cf.supervisor.stage is Stage.LOCKED)
        assert rig.bridge.fault == "Emergency stop."


def a_restart_in_flight_ends_it_and_the_vehicle_is_ready_again():
    with Rig(settings={"crazyflie.parameters": "pid_rate.yaw_kp=100"}) as rig:
        rig.take_off()
        rig.emulator.inject("reboot")
        wait_until(lambda: "restarted" in rig.bridge.fault)
        wait_until(lambda: max(rig.cf.motors) == 0)
        assert not rig.bridge.flying and rig.reports_a_crash()
        time.sleep(1.2)  # The firmware's watchdog has run again since our first meal.
        assert rig.cf.supervisor.stage is not Stage.LOCKED
        rig.bridge.check()
        assert rig.cf.parameters["pid_rate.yaw_kp"] == 100


def a_jump_of_the_estimate_lands():
    with Rig(faults=[Fault("jump", 1.0)]) as rig:
        rig.bridge.clear()
        with rig.lock:
            rig.flight.take_off()
        wait_until(lambda: rig.flight.failure)
        rig.come_down()
        assert "jumped by 0.5" in rig.flight.failure


def a_tumble_ends_the_flight_even_if_the_controller_goes_on():
    with Rig() as rig:
        rig.controller_alive = False
        rig.bridge.clear()
        rig.bridge.command(Command(0.0))
        rig.bridge.command(Command(5.0, stamp=1))
        wait_until(lambda: rig.cf.supervisor.stage is Stage.FLYING)
        rig.emulator.inject("tumble")
        wait_until(lambda: rig.bridge.command(Command(5.0, stamp=time.monotonic())) or not rig.bridge.flying)
        assert "stand it upright" in rig.bridge.fault
        wait_until(rig.reports_a_crash)


def a_low_battery_lands():
    with Rig() as rig:
        rig.take_off()
        rig.emulator.inject("battery")
        rig.come_down()
        assert "battery is low" in rig.flight.failure


def a_blinded_deck_descends():
    with Rig() as rig:
        rig.take_off()
        rig.emulator.inject("positioning")
        rig.come_down()
        assert "lost its positioning" in rig.flight.failure


def lost_motion_capture_descends(frozen):
    with Rig(settings={"crazyflie.mocap": "/poses"}, positioning="mocap") as rig:
        mocap = rig.bridge.connection.mocap
        with motion_capture(rig.emulator, mocap.forward, orientation=False):
            rig.take_off()
        with motion_capture(rig.emulator, lambda _, turn: frozen and mocap.forward(mocap.position, turn)):
            rig.come_down()
        assert "Motion capture was lost" in rig.flight.failure


FLIGHTS = [
    (two_flights_need_no_reboot, "cf21_brushless", 12, 0.7),
    (two_flights_need_no_reboot, "cf21_upgrade", 7, 1.3),
    (two_flights_need_no_reboot, "cf21_brushless", 8, 1.0),
    (other_modes_are_replaced_and_restored_and_leaving_does_not_lock,),
    (a_stop_cuts_and_allows_another_flight_but_an_emergency_stop_locks,),
    (without_states_the_vehicle_levels_itself_and_descends, 9),
    (without_states_the_vehicle_levels_itself_and_descends, 10),
    (a_restart_in_flight_ends_it_and_the_vehicle_is_ready_again,),
    (old_states_from_an_overloaded_radio_are_not_steered_by,),
    (gaps_spikes_and_loss_are_flown_through,),
    (a_dead_controller_is_followed_by_a_descent,),
    (a_low_battery_lands,),
    (a_blinded_deck_descends,),
    (lost_motion_capture_descends, False),
    (lost_motion_capture_descends, True),
    (a_lost_link_cuts_the_motors_within_a_second_and_the_bridge_reconnects,),
    (a_jump_of_the_estimate_lands,),
    (a_tumble_ends_the_flight_even_if_the_controller_goes_on,),
    (nothing_spins_unasked,),
    (a_stop_calls_off_a_take_off_that_is_being_prepared,),
]


@pytest.fixture(scope="module")
def outcomes(request):
    """Start the flights of the selected tests. In threads they would starve each other on a busy machine."""
    Rig().close()  # Compiles the kernels before any clock runs.
    selected = [item for item in request.session.items if getattr(item, "function", None) is test_in_flight]
    flights = [item.callspec.params["flight"] for item in selected]
    with ProcessPoolExecutor(7, multiprocessing.get_context("spawn")) as pool:
        yield {flight: pool.submit(fly_listed, __file__, FLIGHTS.index(flight)) for flight in flights}


@pytest.mark.parametrize(
    "flight", FLIGHTS, ids=lambda flight: "-".join([flight[0].__name__, *map(str, flight[1:])])
)
def test_in_flight(outcomes, flight):
    outcomes[flight].result()
