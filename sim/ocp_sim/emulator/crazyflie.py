"""The emulated vehicle: the firmware's services and its stabiliser loop, on the simulator's airframe.

It has no socket and no clock. `receive` takes packets, and `tick` advances by 2 ms.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.emulator import commander, estimator, supervisor
from ocp_sim.emulator.commander import Commander, Setpoint
from ocp_sim.emulator.control_law import TICK, RunningLaw
from ocp_sim.emulator.crtp import MAX_DATA, Packet, Port
from ocp_sim.emulator.geometric import LEE, MELLINGER
from ocp_sim.emulator.logs import DATA_CHANNEL, LogTable
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.parameters import Parameter, ParameterTable
from ocp_sim.emulator.pid import PID
from ocp_sim.emulator.supervisor import Stage, Supervisor
from ocp_sim.emulator.variables import variables
from ocp_sim.plant import Vehicle
from ocp_sim.plant.firmware import FULL_SCALE, MOTORS
from ocp_sim.settings import FILTERED

LAWS = (PID, MELLINGER, LEE)

# Commands to the supervisor, which come through the localization and platform ports or through its own.
_ARM = 1
_RECOVER = 2
_STOP = 3
_WATCHDOG = 4
_STATE_BITS = 12
_REPLY = 0x80  # Set in the first byte of what the supervisor's port answers.
_FIRST_WITH_SUPERVISOR_PORT = 12  # Protocol.

_TICK_MS = round(1000 * TICK)
_IDLE = 7000  # Counts that an armed brushless motor gets at least. It lifts next to nothing.
_OFF = Setpoint()
_NO_THRUST = [0.0] * 4
_WAFER = (0x0E3A0001, 0x0E3A0002)  # The part of the processor's 96-bit number that emulated vehicles share.


class Crazyflie:
    """`motors` are the four motors' commands in counts, and `now` is milliseconds since boot."""

    def __init__(self, config: Mapping[str, Any], model: Model, seed: int = 0) -> None:
        self.config = config
        self.model = model
        self.on_charger = False
        if config["plant.sensing"] in FILTERED:
            config = {**config, "plant.sensing": model.positioning}
        self.vehicle = Vehicle(config, seed, MOTORS, TICK)
        self._laws = {law.number: RunningLaw(law, config, model.build(config)) for law in LAWS}
        processor = enumerate((*_WAFER, model.serial))
        self._parameter_entries = [
            Parameter("stabilizer.controller", "B", PID.number),
            Parameter("stabilizer.stop", "B", 0),
            Parameter("system.selftestPassed", "b", 1, read_only=True),
            Parameter("motorPowerSet.enable", "B", 0),
            *(Parameter(f"cpu.id{place}", "I", word, read_only=True) for place, word in processor),
            *commander.PARAMETERS,
            *estimator.parameters(model, self.vehicle),
            *(entry for law in LAWS for entry in law.parameters(config, model)),
        ]
        self._stored: dict[str, float] = {}
        self.boot(round(model.uptime * 100) * 10)

    def boot(self, now: int = 0) -> None:
        """Start afresh, keeping only the stored parameters."""
        protocol = self.model.protocol
        self.now = now
        self.motors = [0, 0, 0, 0]
        self.parameters = ParameterTable(self._parameter_entries, protocol, self._stored)
        self.commander = Commander(self.parameters, protocol)
        self.supervisor = Supervisor(self.model, now)
        self.estimator = estimator.Estimator(self.model, self.vehicle, self.parameters)
        self.logs = LogTable(variables(self), protocol)
        self._law: RunningLaw | None = None
        self.take_up_parameters()

    def take_up_parameters(self) -> None:
        """Act on a change of `parameters`. A controller that is not emulated leaves the motors off."""
        chosen = self._laws.get(int(self.parameters["stabilizer.controller"]))
        if chosen:
            chosen.configure(self.parameters)
            if chosen is not self._law:
                chosen.reset()
        self._law = chosen
        self.estimator.take_up_parameters()
        self.supervisor.stop_requested |= bool(self.parameters["stabilizer.stop"])

    def receive(self, port: int, channel: int, data: bytes) -> bytes | None:
        """Act on a packet, and return the reply for the same port and channel. A short one is ignored."""
        try:
            return self._serve(Packet(port, channel, data))
        except (struct.error, IndexError):
            return None

    def tick(self) -> list[Packet]:
        """Run the stabiliser and fly for 2 ms. Return the log packets that fall due."""
        self.now += _TICK_MS
        if self.now % supervisor.PERIOD == 0:
            self._update_supervisor()
        shares = self._law.step(self.estimator.estimate, self.setpoint) if self._law else _NO_THRUST
        if not (self.supervisor.can_fly and math.isfinite(sum(shares))):
            shares = _NO_THRUST
        self.motors = [max(int(share * FULL_SCALE), self._idle) for share in shares]
        self.vehicle.hold(shares)
        self.vehicle.advance()
        return [Packet(Port.LOG, DATA_CHANNEL, data) for data in self.logs.due(self.now)]

    @property
    def setpoint(self) -> Setpoint:
        """The commander's setpoint, as the supervisor lets it through."""
        setpoint = self.commander.setpoint
        if self.supervisor.stage is Stage.LEVEL_OUT:  # It keeps the thrust.
            return replace(setpoint, angles=_OFF.angles, rates=(*setpoint.rates[:2], 0.0), levelled=True)
        return setpoint if self.supervisor.can_fly else _OFF

    @property
    def _idle(self) -> int:
        return _IDLE if self.model.brushless and self.supervisor.armed else 0

    def _update_supervisor(self) -> None:
        received = self.commander.received
        self.supervisor.update(
            self.now,
            setpoint_age=0 if received is None else self.now - received,
            thrusting=max(self.motors) > (_IDLE if self.model.brushless else 0),
            upward_g=self.vehicle.specific_force[2] / GRAVITY,
        )

    def _serve(self, packet: Packet) -> bytes | None:
        model = self.model
        has_supervisor_port = model.protocol >= _FIRST_WITH_SUPERVISOR_PORT
        port, channel, data = packet
        match port, channel:
            case Port.LINK, 0:  # An echo.
                return data
            case Port.LINK, 1:
                return b"Bitcraze Crazyflie".ljust(MAX_DATA, b"\0")
            case Port.PARAMETERS, _:
                reply = self.parameters.answer(channel, data)
                self.take_up_parameters()
                return reply
            case Port.LOG, 0 | 1:
                return self.logs.answer(channel, data, self.now)
            case Port.MEMORY, 0:
                return b"\1\0"  # There are no memories.
            case Port.PLATFORM, 1:
                answers = (struct.pack("<i", model.protocol), model.tag.encode(), model.device.encode())
                return data[:1] + answers[data[0]]
            case Port.PLATFORM, 0 if data[0] in (_ARM, _RECOVER):
                return data[:1] + self._supervise(data)
            case Port.SUPERVISOR, 0 if has_supervisor_port and data[0] == _STATE_BITS:
                return struct.pack("<BH", _REPLY | _STATE_BITS, self.supervisor.info)
            case Port.SUPERVISOR, 1 if has_supervisor_port:
                reply = self._supervise(data)
                return bytes([_REPLY | data[0]]) + reply if reply else None
            case Port.LOCALIZATION, 1 if data[0] in (_STOP, _WATCHDOG):
                self._supervise(data)
            case Port.LOCALIZATION, _ if estimator.is_measurement(packet):
                self.estimator.measure(channel, data)
            case Port.LEGACY_SETPOINT, 0:
                self.commander.legacy(data, self.now)
            case Port.SETPOINT, _:
                self.commander.generic(channel, data, self.now)
        return None

    def _supervise(self, data: bytes) -> bytes:
        """Act on a command to the supervisor, and return its answer, which may be empty."""
        if data[0] == _ARM:
            return bytes([self.supervisor.arm(bool(data[1])), self.supervisor.armed])
        if data[0] == _RECOVER:
            return bytes([self.supervisor.recover()] * 2)
        if data[0] == _STOP:
            self.supervisor.stop_requested = True
        elif data[0] == _WATCHDOG:
            self.supervisor.watchdog_fed = self.now
        return b""
