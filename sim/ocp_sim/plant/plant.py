"""A vehicle behind its radio link, as the ground station sees it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import Command, State
from ocp_sim.plant.body import BODY, MOTION
from ocp_sim.plant.chance import draws, generator
from ocp_sim.plant.firmware import COMMAND, Firmware
from ocp_sim.plant.link import Link
from ocp_sim.plant.sensing import ESTIMATE
from ocp_sim.plant.vehicle import Vehicle
from ocp_sim.plant.wind import Wind

_LEVEL_AFTER, STOP_AFTER = 0.5, 2.0  # s
_LEVELLING_GAIN = 6.0  # 1/s


class Plant:
    """Commands in, states out, one control period at a time. The same settings and seed give the same flight.

    The vehicle starts at rest with its motors off. While no command reaches it, it does as stock firmware:
    it keeps the last one, levels out on the same thrust after 0.5 s, and stops its motors after 2 s.
    """

    def __init__(self, config: Mapping[str, Any], seed: int = 0, firmware: Firmware | None = None) -> None:
        self.vehicle = Vehicle(config, seed, firmware)
        self.period = self.vehicle.period
        self._link = Link(self.vehicle.config, seed, self.period)
        self._stamp_jitter = self.vehicle.config["plant.stamp_jitter"]
        self._stamp_chance = draws(generator(seed, "stamps").random)
        self._held: Sequence[float] = (0.0,) * self.vehicle.firmware.setpoint.size  # The last command,
        self._heard = 0  # and the step that brought it.
        self._patience = round(_LEVEL_AFTER / self.period)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed live settings."""
        self.vehicle.configure(config)
        self._link.configure(self.vehicle.config)

    def step(self, command: Command | None) -> list[State]:
        """Send `command`, if any, fly one period, and return the states that arrive, oldest first."""
        vehicle, link = self.vehicle, self._link
        now, ticks, up, down = vehicle.steps, vehicle.ticks, link.up, link.down
        if command is not None and math.isfinite(sum(setpoint := self._setpoint(command))):
            link.send_up(now, setpoint)
        while up and (tick := int((up[0][0] - now) * ticks + 0.5)) < ticks:
            self._held, self._heard = up.popleft()[1], now
            vehicle.hold(self._held, tick)
        if now - self._heard > self._patience:
            vehicle.hold(self._unattended((now - self._heard) * self.period))
        vehicle.advance()

        now += 1
        stamp = now * self.period
        if self._stamp_jitter:
            stamp += self._stamp_jitter * (2 * next(self._stamp_chance) - 1)
        link.send_down(now, _state(stamp, vehicle.estimate))
        states = []
        while down and down[0][0] <= now:
            states.append(down.popleft()[1])
        return states

    def _setpoint(self, command: Command) -> Sequence[float]:
        """Return a command as the firmware lays it out."""
        return (command.thrust, *command.body_rates, command.heading, *command.rate_gains)

    def _unattended(self, silence: float) -> Sequence[float]:
        """Return the setpoint that the vehicle gives itself after `silence` seconds with no command."""
        x, y, z, w = self.vehicle.estimate[_QUATERNION]
        setpoint = list(self._held)
        setpoint[COMMAND.body_rates] = [2 * _LEVELLING_GAIN * e for e in (-y * z - w * x, x * z - w * y, 0)]
        if silence > STOP_AFTER:
            setpoint[COMMAND.thrust] = 0.0
        return setpoint

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.vehicle.time

    @property
    def truth(self) -> State:
        """The true state now."""
        return _state(self.time, self.vehicle.body[MOTION])

    @property
    def crashed(self) -> bool:
        """Whether the vehicle has hit the floor too fast or too tilted. It never flies again."""
        return bool(self.vehicle.body[BODY.crashed])

    @property
    def grounded(self) -> bool:
        """Whether the floor is holding the vehicle."""
        return bool(self.vehicle.body[BODY.grounded])

    @property
    def battery_v(self) -> float:
        """The battery's voltage under its present load."""
        return float(self.vehicle.body[BODY.battery_v])

    @property
    def wind(self) -> Wind:
        """The wind at any time, past or future."""
        return self.vehicle.wind

    @property
    def wind_force(self) -> Array:
        """The wind's true force now, in N in the world frame, without the drag of the vehicle's motion."""
        return self.vehicle.body[BODY.wind_force].copy()


_POSITION, _VELOCITY = ESTIMATE.position, ESTIMATE.velocity
_QUATERNION, _RATES = ESTIMATE.quaternion_xyzw, ESTIMATE.body_rates


def _state(time: float, vector: Array) -> State:
    values = vector.tolist()
    return State(time, values[_POSITION], values[_VELOCITY], values[_QUATERNION], values[_RATES])
