"""Parameters through real cflib, on an emulated vehicle that is told to hold a point on the floor."""

import time

import pytest
from fixtures.emulator import config_for, wait_until

pytest.importorskip("cflib")

from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie.bridge import Bridge
from ocp_ros.vehicles.crazyflie.conversions import to_full_state
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard
from ocp_ros.vehicles.crazyflie.onboard.setpoints import parameters_for
from ocp_ros.vehicles.crazyflie.onboard.steering import OnboardSteering
from ocp_ros.vehicles.crazyflie.onboard.vehicle import read_parameters, store_parameters


class Bench:
    def __init__(self, emulator, controller, cleanup):
        self.table, self.originals = emulator.cf.parameters, dict(emulator.cf.parameters)
        patient = {"crazyflie.watchdog": False, "safety.timeout": 2}  # The test's own thread commands.
        self.config = start_onboard(config_for(emulator, patient), controller)
        self.bridge = Bridge(self.config, steering=OnboardSteering)
        self.open = True
        cleanup.callback(self.close)
        self.bridge.clear(check=False)
        self.setpoint = SETPOINT.pack(
            acceleration=(0, 0, -6), log_gains=gains.starting(self.config) + 0.3, mass_ratio=1.1
        )
        self.wanted = pytest.approx(parameters_for(self.setpoint, self.config), rel=1e-6)

    def command(self):
        self.bridge.command(Command(4.0, stamp=time.monotonic(), onboard=self.setpoint))

    def held(self):
        return {name: self.table[name] for name in self.wanted.expected}

    def write(self):
        wait_until(lambda: self.command() or self.held() == self.wanted, 60)

    def close(self):
        if self.open:
            self.open = False
            self.bridge.close()


def test_lost_replies_block_nothing_and_a_good_flight_keeps_its_gains(emulate, cleanup):
    bench = Bench(emulator := emulate(), "mellinger", cleanup)
    emulator.inject("replies")
    bench.write()
    bench.bridge.command(Command(0.0))
    bench.bridge.steering.conclude(well=True)
    bench.close()
    assert bench.held() == bench.wanted and bench.table["stabilizer.controller"] == 2
    assert not bench.table.stored


def test_a_flight_that_ends_on_an_unconfirmed_write_still_leaves_the_whole_set(emulate, cleanup, monkeypatch):
    bench, lost = Bench(emulate(), "mellinger", cleanup), []
    parameters = bench.bridge.connection.parameters

    def lose(name, *_):
        lost.append(name)
        raise LinkError("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(parameters, "write", lose)
        wait_until(lambda: bench.command() or lost)
        bench.bridge.cut()
    bench.bridge.steering.conclude(well=True)
    wait_until(lambda: bench.held() == bench.wanted)


def test_a_failsafe_puts_every_original_back_before_the_link_closes(emulate, cleanup):
    bench = Bench(emulate(), "lee", cleanup)
    bench.write()
    bench.bridge.cut("A failsafe.")
    ours = [name for name in bench.originals if name.startswith(("ctrl", "stabilizer.controller"))]
    wait_until(lambda: all(bench.table[name] == pytest.approx(bench.originals[name]) for name in ours))
    bench.close()
    assert bench.table == pytest.approx(bench.originals)


def test_a_full_state_arrives_rounded_limited_and_with_its_signs(emulate, connect):
    link = connect(emulator := emulate())
    setpoint = SETPOINT.pack(position=(0.29, -0.0017, 40), velocity=(1, 2, -3), acceleration=(-4, 5, 6))
    link.cf.commander.send_full_state_setpoint(
        *to_full_state(Command(9.0, (1, -2, 3), 1.0, onboard=setpoint))
    )
    held = wait_until(lambda: emulator.cf.commander.setpoint.position and emulator.cf.commander.setpoint)
    assert [*held.position, *held.velocity] == pytest.approx([0.29, -0.002, 32.767, 1, 2, -3], abs=1.1e-3)
    assert held.position[:2] == [0.29, -0.002] and held.rates == pytest.approx([57.3, -114.6, 171.9], abs=0.1)
    assert to_full_state(Command(9.0, heading=float("nan"), onboard=setpoint)) is None


def test_the_vehicles_own_gains_are_read_and_stored_ones_survive_a_restart(emulate):
    config = start_onboard(config_for(emulator := emulate()), "mellinger")
    store_parameters(config, {"stabilizer.controller": 2, "ctrlMel.kp_xy": 0.7})
    emulator.inject("reboot")
    assert read_parameters(config)["ctrlMel.kp_xy"] == 0.7


def test_nothing_is_stored_in_flight(emulate):
    config = start_onboard(config_for(emulator := emulate()), "mellinger")
    emulator.cf.supervisor.update = lambda *_, update=emulator.cf.supervisor.update: update(
        _[0], 0, True, 1.0
    )
    wait_until(lambda: emulator.cf.supervisor.flying)
    with pytest.raises(LinkError, match="land first"):
        store_parameters(config, {"ctrlMel.kp_xy": 0.7})
    assert not emulator.cf.parameters.stored and emulator.cf.parameters["ctrlMel.kp_xy"] == 0.4


def test_firmware_without_lee_is_named(emulate):
    with pytest.raises(LinkError, match=r"2023\.11 has no lee"):
        read_parameters(start_onboard(config_for(emulate(protocol=7)), "lee"))
