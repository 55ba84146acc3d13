"""Parameters through real cflib, on an emulated vehicle that is told to hold a point on the floor."""

from contextlib import ExitStack, closing

import pytest
from fixtures.emulator import config_for, wait_until

pytest.importorskip("cflib")

from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie.connection import visit
from ocp_ros.vehicles.crazyflie.conversions import to_full_state
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard
from ocp_ros.vehicles.crazyflie.onboard.setpoints import parameters_for
from ocp_ros.vehicles.crazyflie.onboard.steering import OnboardSteering
from ocp_ros.vehicles.crazyflie.onboard.vehicle import read_parameters, store_parameters


class Bench:
    """The steering alone: with no arming gate, no time-out can end the flight on a busy machine."""

    def __init__(self, emulator, controller, cleanup):
        self.table = emulator.cf.parameters
        self.originals = dict(self.table)
        config = start_onboard(config_for(emulator), controller)
        self.stack = cleanup.enter_context(ExitStack())
        self.connection = self.stack.enter_context(visit(config))
        self.steering = self.stack.enter_context(closing(OnboardSteering(self.connection)))
        self.steering.prepare()
        log_gains = law_for(config).starting_log_gains(config) + 0.1 * gains.mask(
            ["position_xy", "velocity_z"]
        )
        self.setpoint = SETPOINT.pack(acceleration=(0, 0, -6), log_gains=log_gains, mass_ratio=1.1)
        self.wanted = parameters_for(self.setpoint, config)

    def send(self):
        self.steering.send(Command(4.0, onboard=self.setpoint), now=0.0)

    def holds(self, values):
        return {name: self.table[name] for name in values} == pytest.approx(values, rel=1e-6)

    def end(self, well):
        self.steering.stop()
        self.steering.conclude(well)


def test_lost_replies_block_nothing_and_a_good_flight_keeps_its_gains(emulate, cleanup):
    emulator = emulate()
    bench = Bench(emulator, "mellinger", cleanup)
    emulator.inject("replies")
    bench.send()
    wait_until(lambda: bench.holds(bench.wanted), 60)
    bench.end(well=True)
    bench.stack.close()
    assert bench.holds(bench.wanted | {"stabilizer.controller": 2})
    assert not bench.table.stored


def test_a_flight_that_ends_on_an_unconfirmed_write_still_leaves_the_whole_set(emulate, cleanup, monkeypatch):
    bench = Bench(emulate(), "mellinger", cleanup)
    lost = []

    def lose(name, *_):
        lost.append(name)
        raise LinkError("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(bench.connection.parameters, "write", lose)
        bench.send()
        wait_until(lambda: lost)
        bench.steering.stop()
    bench.steering.conclude(well=True)
    wait_until(lambda: bench.holds(bench.wanted), 60)


def test_a_failsafe_puts_every_original_back_before_the_link_closes(emulate, cleanup):
    bench = Bench(emulate(), "lee", cleanup)
    bench.send()
    wait_until(lambda: bench.holds(bench.wanted), 60)
    bench.end(well=False)
    ours = [*bench.wanted, "stabilizer.controller"]
    wait_until(lambda: bench.holds({name: bench.originals[name] for name in ours}), 60)
    bench.stack.close()
    assert bench.holds(bench.originals)


def test_a_full_state_arrives_rounded_limited_and_with_its_signs(emulate, connect):
    emulator = emulate()
    link = connect(emulator)
    setpoint = SETPOINT.pack(position=(0.29, -0.0017, 40), velocity=(1, 2, -3), acceleration=(-4, 5, 6))
    link.cf.commander.send_full_state_setpoint(
        *to_full_state(Command(9.0, (1, -2, 3), 1.0, onboard=setpoint))
    )
    held = wait_until(lambda: emulator.cf.commander.setpoint.position and emulator.cf.commander.setpoint)
    assert [*held.position, *held.velocity] == pytest.approx([0.29, -0.002, 32.767, 1, 2, -3], abs=1.1e-3)
    assert held.position[:2] == [0.29, -0.002] and held.rates == pytest.approx([57.3, -114.6, 171.9], abs=0.1)
    assert to_full_state(Command(9.0, heading=float("nan"), onboard=setpoint)) is None


def test_the_vehicles_own_gains_are_read_and_stored_ones_survive_a_restart(emulate):
    emulator = emulate()
    config = start_onboard(config_for(emulator), "mellinger")
    not_storable = {"stabilizer.controller": 2, "lighthouse.lh2maxRate": 100}
    assert (
        store_parameters(config, {"ctrlMel.kp_xy": 0.7, "kalman.pNAcc_xy": 5, **not_storable}) == not_storable
    )
    emulator.inject("reboot")
    assert read_parameters(config)["ctrlMel.kp_xy"] == 0.7
    assert emulator.cf.parameters["kalman.pNAcc_xy"] == 5


def test_nothing_is_stored_in_flight(emulate, monkeypatch):
    emulator = emulate()
    supervisor = emulator.cf.supervisor
    update = supervisor.update
    monkeypatch.setattr(
        supervisor, "update", lambda now, **_: update(now, setpoint_age=0, thrusting=True, upward_g=1.0)
    )
    wait_until(lambda: supervisor.flying)
    with pytest.raises(LinkError, match="land first"):
        store_parameters(start_onboard(config_for(emulator), "mellinger"), {"ctrlMel.kp_xy": 0.7})
    assert not emulator.cf.parameters.stored
    assert emulator.cf.parameters["ctrlMel.kp_xy"] == 0.4


def test_firmware_without_lee_is_named(emulate):
    with pytest.raises(LinkError, match=r"2023\.11 has no lee"):
        read_parameters(start_onboard(config_for(emulate(protocol=7)), "lee"))
