"""A vehicle behind its radio link, as the ground station sees it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import Command, Pose, State
from ocp_sim.plant.body import BODY
from ocp_sim.plant.chance import draws, generator
from ocp_sim.plant.firmware import COMMAND, Firmware
from ocp_sim.plant.individual import after_change
from ocp_sim.plant.link import Link
from ocp_sim.plant.motion_capture import MotionCapture
from ocp_sim.plant.sensing import ESTIMATE
from ocp_sim.plant.vehicle import Vehicle
from ocp_sim.plant.wind import Wind

# The firmware's own values.
_LEVEL_AFTER = 0.5  # s with no command.
STOP_AFTER = 2.0  # s with no command.
_TILT_GAIN = 6.0  # 1/s: the P gain of its angle loops.


class Plant:
    """Commands in, states and poses out, a control period at a time. A seed gives one flight.

    The vehicle starts at rest with its motors off. It follows a command's rates or, on its own estimate of
    the attitude, a command's tilt. While no command reaches it, it does as stock firmware: it keeps the last
    one, levels out on the same thrust after 0.5 s, and stops its motors after 2 s.
    """

    def __init__(self, config: Mapping[str, Any], seed: int = 0, firmware: Firmware | None = None) -> None:
        self.vehicle = Vehicle(config, seed, firmware)
        self.period = self.vehicle.period
        self.position = self.vehicle.body[BODY.marker_position]  # A view of the true position.
        self._link = Link(self.vehicle.config, seed, self.period)
        self._stamp_jitter = self.vehicle.config["plant.stamp_jitter"]
        self._stamp_chance = draws(generator(seed, "stamps").random)
        self._held: Sequence[float] = (0.0,) * self.vehicle.firmware.setpoint.size  # The last command.
        self._held_tilt: Sequence[float] | None = None  # Its roll and pitch, if it had them.
        self._heard = 0  # The step that brought it.
        self._patience = round(_LEVEL_AFTER / self.period)
        self._has_accelerometer = config["plant.accelerometer"]
        self._cameras: MotionCapture | None = None
        if config["plant.sensing"] == "mocap":
            self._cameras = MotionCapture(self.vehicle.config, seed, self.vehicle.body)
        self._settle()

    def _settle(self) -> None:
        """Let the vehicle's filter converge, since a real vehicle has stood for a while before it flies."""
        if self.vehicle.estimator:
            self.vehicle.estimator.settle(self._cameras.look(self.time) if self._cameras else None)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed live settings."""
        self.vehicle.configure(config)
        self._link.configure(self.vehicle.config)
        if self._cameras:
            self._cameras.configure(self.vehicle.config)

    def reset(self) -> None:
        """Stand the vehicle at its start again, as after a crash. Commands still on their way are dropped."""
        self.vehicle.reset()
        self._settle()
        self._link.up.clear()
        self._link.side.clear()
        self._held = (0.0,) * self.vehicle.firmware.setpoint.size
        self._held_tilt = None

    def forward(self, pose: Pose) -> None:
        """Send a pose to the vehicle's own filter. Without any, a vehicle in motion capture drifts away."""
        now = self.vehicle.steps
        # A ground station passes a pose on as it arrives, which was during the period just flown.
        sent = pose.time / self.period
        self._link.send_aside(sent if now - 1 < sent < now else now, pose)

    def write_filter(self, name: str, value: float) -> None:
        """Send one of `filter_parameters` to the vehicle. The radio may lose it: read it back."""
        if name not in self.filter_parameters:
            raise KeyError(f"the vehicle's filter has no parameter {name!r}")
        self._link.send_aside(self.vehicle.steps, (name, value), waits=True)

    def push(self, force: Sequence[float] | Array) -> None:
        """Apply a force, in N in the world frame, until the next call."""
        self.vehicle.external_force[:] = force

    @property
    def filter_parameters(self) -> dict[str, float]:
        """The Kalman filter's parameters now, by the firmware's names. Empty where no filter runs."""
        return self.vehicle.estimator.parameters if self.vehicle.estimator else {}

    def step(self, command: Command | None) -> list[State | Pose]:
        """Send `command`, if any, fly one period, and return what reaches the ground station, in order."""
        vehicle = self.vehicle
        link = self._link
        if vehicle.change_due:
            self.configure(after_change(vehicle.config))
        if command is not None:
            setpoint = self._setpoint(command)
            tilt = command.tilt
            if math.isfinite(sum(setpoint) if tilt is None else sum(setpoint) + sum(tilt)):
                link.send_up(vehicle.steps, (setpoint, tilt))
        self._deliver_commands(vehicle.steps)
        while link.side and link.side[0][0] < vehicle.steps + 1:
            self._deliver_to_filter(link.side.popleft()[1])

        vehicle.advance()

        now = vehicle.steps
        time = now * self.period
        link.send_down(now, self._reported(time))
        arrived: list[Any] = self._cameras.arrivals(time) if self._cameras else []
        while link.down and link.down[0][0] <= now:
            arrived.append(link.down.popleft()[1])
        return arrived

    def _deliver_commands(self, now: int) -> None:
        """Give the vehicle each command that arrives in the coming period, from the tick nearest to that."""
        vehicle = self.vehicle
        on_the_way = self._link.up
        if self._held_tilt is not None:
            vehicle.hold(self._tilting(self._held_tilt))
        while on_the_way:
            tick = int((on_the_way[0][0] - now) * vehicle.ticks + 0.5)
            if tick >= vehicle.ticks:
                break
            self._held, self._held_tilt = on_the_way.popleft()[1]
            self._heard = now
            vehicle.hold(self._held if self._held_tilt is None else self._tilting(self._held_tilt), tick)
        if now - self._heard > self._patience:
            vehicle.hold(self._unattended((now - self._heard) * self.period))

    def _deliver_to_filter(self, message: Pose | tuple[str, float]) -> None:
        """Give the vehicle's filter a pose, or a parameter's name and value."""
        estimator = self.vehicle.estimator
        if estimator is None:
            return
        if isinstance(message, Pose):
            estimator.correct(message.position, message.quaternion_xyzw)
        else:
            estimator.write(*message)

    def _reported(self, time: float) -> State:
        """Return the state that the vehicle sends now."""
        if self._stamp_jitter:
            time += self._stamp_jitter * (2 * next(self._stamp_chance) - 1)
        report = self.vehicle.report.tolist()
        return State(
            time,
            report[ESTIMATE.position],
            report[ESTIMATE.velocity],
            report[ESTIMATE.quaternion_xyzw],
            report[ESTIMATE.body_rates],
            report[ESTIMATE.size :] if self._has_accelerometer else None,
        )

    def _setpoint(self, command: Command) -> Sequence[float]:
        """Return a command as the firmware lays it out."""
        return (command.thrust, *command.body_rates, command.heading, *command.rate_gains)

    def _tilting(self, tilt: Sequence[float]) -> Sequence[float]:
        """Return the last setpoint, with the rates by which the angle loops turn to this roll and pitch."""
        x, y, z, w = self.vehicle.estimate[ESTIMATE.quaternion_xyzw].tolist()
        roll = math.atan2(2 * (y * z + w * x), 1 - 2 * (x * x + y * y))
        pitch = math.asin(min(max(2 * (w * y - x * z), -1), 1))
        setpoint = list(self._held)
        setpoint[COMMAND.body_rates] = (_TILT_GAIN * (tilt[0] - roll), _TILT_GAIN * (tilt[1] - pitch), 0.0)
        return setpoint

    def _unattended(self, silence: float) -> Sequence[float]:
        """Return the setpoint that the vehicle gives itself after `silence` seconds with no command."""
        setpoint = list(self._tilting((0.0, 0.0)))
        if silence > STOP_AFTER:
            setpoint[COMMAND.thrust] = 0.0
        return setpoint

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.vehicle.time

    @property
    def truth(self) -> State:
        """The true state now, at the point that positioning follows."""
        body = BODY.split(self.vehicle.body.tolist())
        return State(
            self.time, body.marker_position, body.marker_velocity, body.quaternion_xyzw, body.body_rates
        )

    @property
    def crashed(self) -> bool:
        """Whether the vehicle has hit the floor too fast or too tilted. It stays down until a `reset`."""
        return bool(self.vehicle.body[BODY.crashed])

    @property
    def fell(self) -> bool:
        """Whether the vehicle has crashed, or is falling to a crash with its motors off."""
        return self.crashed or self.vehicle.falling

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
