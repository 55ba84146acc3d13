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
from ocp_sim.emulator.controller import TICK, RunningController
from ocp_sim.emulator.geometric import LEE, MELLINGER
from ocp_sim.emulator.logs import LogTable
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.parameters import Parameter, ParameterTable
from ocp_sim.emulator.pid import PID
from ocp_sim.emulator.supervisor import Stage, Supervisor
from ocp_sim.emulator.variables import variables
from ocp_sim.plant import Vehicle
from ocp_sim.plant.firmware import FULL_SCALE, MOTORS
from ocp_sim.settings import FILTERED

CONTROLLERS = (PID, MELLINGER, LEE)

PARAM, LEGACY, MEMORY, LOG, LOCALIZATION, GENERIC, SUPERVISOR, PLATFORM, LINK = 2, 3, 4, 5, 6, 7, 9, 13, 15
_ARM, _RECOVER, _STOP, _WATCHDOG, _STATE_BITS = 1, 2, 3, 4, 12
_IDLE = 7000  # What an armed brushless motor gets at least. It lifts next to nothing.
_OFF = Setpoint()
_WAFER = (0x0E3A0001, 0x0E3A0002)  # The part of the processor's 96-bit number that emulated vehicles share.

Packet = tuple[int, int, bytes]  # Port, channel and data.


class Crazyflie:
    """`motors` are the four motors' commands in counts, and `now` is milliseconds since boot."""

    def __init__(self, config: Mapping[str, Any], model: Model, seed: int = 0) -> None:
        self.config, self.model = config, model
        if config["plant.sensing"] in FILTERED:
            config = {**config, "plant.sensing": model.positioning}
        self.vehicle = Vehicle(config, seed, MOTORS, TICK)
        self._controllers = {
            controller.number: RunningController(controller, config, model.build(config))
            for controller in CONTROLLERS
        }
        self._estimator_parameters = estimator.parameters(model, self.vehicle)
        self._stored: dict[str, float] = {}
        self.on_charger = False
        self.boot(round(model.uptime * 100) * 10)

    def boot(self, now: int = 0) -> None:
        """Start afresh, keeping only the stored parameters."""
        model = self.model
        entries = [
            Parameter("stabilizer.controller", "B", PID.number),
            Parameter("stabilizer.stop", "B", 0),
            Parameter("system.selftestPassed", "b", 1, read_only=True),
            Parameter("motorPowerSet.enable", "B", 0),
            *(
                Parameter(f"cpu.id{place}", "I", word, read_only=True)
                for place, word in enumerate((*_WAFER, model.serial))
            ),
            *commander.PARAMETERS,
            *self._estimator_parameters,
            *(entry for controller in CONTROLLERS for entry in controller.parameters(self.config, model)),
        ]
        self.now = now
        self.motors = [0, 0, 0, 0]
        self.parameters = ParameterTable(entries, model.protocol, self._stored)
        self.commander = Commander(self.parameters, model.protocol)
        self.supervisor = Supervisor(model, now)
        self.estimator = estimator.Estimator(model, self.vehicle, self.parameters)
        self.logs = LogTable(variables(self), model.protocol)
        self._controller: RunningController | None = None
        self.take_up_parameters()

    def take_up_parameters(self) -> None:
        """Act on a change of `parameters`. A controller that is not emulated leaves the motors off."""
        chosen = self._controllers.get(int(self.parameters["stabilizer.controller"]))
        if chosen:
            chosen.configure(self.parameters)
            if chosen is not self._controller:
                chosen.reset()
        self._controller = chosen
        self.estimator.take_up_parameters()
        self.supervisor.stop_requested |= bool(self.parameters["stabilizer.stop"])

    def receive(self, port: int, channel: int, data: bytes) -> bytes | None:
        """Act on a packet, and return the reply for the same port and channel. A short one is ignored."""
        try:
            return self._serve(port, channel, data)
        except (struct.error, IndexError):
            return None

    def tick(self) -> list[Packet]:
        """Run the stabiliser and fly for 2 ms. Return the log packets that fall due."""
        self.now += 2
        if self.now % supervisor.PERIOD == 0:
            received = self.commander.received
            age = 0 if received is None else self.now - received
            upward_g = self.vehicle.specific_force[2] / GRAVITY
            self.supervisor.update(self.now, age, max(self.motors) > self._idle, upward_g)
        shares = (
            self._controller.step(self.estimator.estimate, self.setpoint) if self._controller else [0.0] * 4
        )
        if not (self.supervisor.can_fly and math.isfinite(sum(shares))):
            shares = [0.0] * 4
        self.motors = [max(int(share * FULL_SCALE), self._idle) for share in shares]
        self.vehicle.hold(shares)
        self.vehicle.advance()
        return [(LOG, 2, data) for data in self.logs.due(self.now)]

    @property
    def _idle(self) -> int:
        return _IDLE if self.model.brushless and self.supervisor.armed else 0

    @property
    def setpoint(self) -> Setpoint:
        """The commander's setpoint, as the supervisor lets it through."""
        setpoint = self.commander.setpoint
        if self.supervisor.stage is Stage.LEVEL_OUT:  # It keeps the thrust.
            return replace(setpoint, angles=_OFF.angles, rates=(*setpoint.rates[:2], 0.0), levelled=True)
        return setpoint if self.supervisor.can_fly else _OFF

    def _serve(self, port: int, channel: int, data: bytes) -> bytes | None:
        model = self.model
        if port == LINK:
            return (data, b"Bitcraze Crazyflie".ljust(30, b"\0"), None, None)[channel]
        if port == PARAM:
            reply = self.parameters.answer(channel, data)
            self.take_up_parameters()
            return reply
        if port == LOG and channel < 2:
            return self.logs.answer(channel, data, self.now)
        if (port, channel) == (MEMORY, 0):
            return b"\1\0"  # No memories.
        if (port, channel) == (PLATFORM, 1):
            answers = (struct.pack("<i", model.protocol), model.tag.encode(), model.device.encode())
            return data[:1] + answers[data[0]]
        if (port, channel) == (PLATFORM, 0) and data[0] in (_ARM, _RECOVER):
            return data[:1] + self._supervise(data)
        if (port, channel) == (SUPERVISOR, 0) and model.protocol >= 12 and data[0] == _STATE_BITS:
            return struct.pack("<BH", 0x80 | _STATE_BITS, self.supervisor.info)
        if (port, channel) == (SUPERVISOR, 1) and model.protocol >= 12:
            reply = self._supervise(data)
            return bytes([0x80 | data[0]]) + reply if reply else None
        if (port, channel) == (LOCALIZATION, 1) and data[0] in (_STOP, _WATCHDOG):
            self._supervise(data)
        elif port == LOCALIZATION and estimator.is_measurement(channel, data):
            self.estimator.measure(channel, data)
        elif (port, channel) == (LEGACY, 0):
            self.commander.legacy(data, self.now)
        elif port == GENERIC:
            self.commander.generic(channel, data, self.now)
        return None

    def _supervise(self, data: bytes) -> bytes:
        """These commands come through ports 6 and 13 and, from protocol 12, port 9."""
        if data[0] == _ARM:
            return bytes([self.supervisor.arm(bool(data[1])), self.supervisor.armed])
        if data[0] == _RECOVER:
            return bytes([self.supervisor.recover()] * 2)
        if data[0] == _STOP:
            self.supervisor.stop_requested = True
        elif data[0] == _WATCHDOG:
            self.supervisor.watchdog_fed = self.now
        return b""
