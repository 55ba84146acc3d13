"""Airframe, sensors and firmware in the wind, advanced by one compiled kernel call a period."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_sim.plant.body import AIRFRAME, BODY, MOTION
from ocp_sim.plant.chance import generator
from ocp_sim.plant.firmware import IDEAL, RATE_PID, Firmware
from ocp_sim.plant.sensing import ESTIMATE, FILTERS, NOISE, SENSORS, reported, sense
from ocp_sim.plant.wind import Wind, jet_share
from ocp_sim.settings import REALISTIC

LONGEST_TICK = 0.002  # s: the firmware's rate loop runs at 500 Hz.

_JET = Layout(fan=3, fan_center=3, fan_radius=1)
_BLOCK = 250  # Periods of wind and noise that are drawn at once.


class Vehicle:
    """A quadrotor with no radio: `hold` a setpoint, `advance`, and read the buffers.

    `body` (laid out as BODY) is the truth, and `estimate` (ESTIMATE) is what the vehicle reports.
    `parameters` and `memory` are the firmware's. All four are views, which may be kept and written to.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        seed: int = 0,
        firmware: Firmware | None = None,
        period: float | None = None,
    ) -> None:
        self.firmware = firmware or (IDEAL if config["nominal.rate_loop"] == "ideal" else RATE_PID)
        self.period = period or 1 / config["nominal.rate"]
        self.ticks = math.ceil(self.period / LONGEST_TICK - 1e-9)
        self.steps = 0
        self.seed, self._noise = seed, generator(seed, "noise")
        self._kernel = kernel = _kernel(self.firmware, self.ticks, self.period / self.ticks).copy()
        self.body, self.estimate = kernel["body"], kernel["estimate"]
        self.parameters, self.memory = kernel["parameters"], kernel["memory"]
        self._world = kernel["world"]
        self._setpoints = kernel["setpoints"].data.cast("B")
        self._setpoint = struct.Struct(f"{self.firmware.setpoint.size}d")

        x, y, z = config["plant.start"]
        half = config["plant.heading"] / 2
        self.body[:] = BODY.pack(
            position=(x, y, max(z, 0)),
            quaternion_xyzw=(0, 0, math.sin(half), math.cos(half)),
            grounded=z <= 0,
            battery_v=3.5 + 0.7 * config["plant.battery"],
        )
        self.estimate[:] = kernel["onboard"][:] = self.body[MOTION]
        self.parameters[:] = self.firmware.parameters.pack(**self.firmware.defaults(config))
        self.configure(config)

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.steps * self.period

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings, such as the wind or the payload."""
        self.config = values = dict(config)
        if values["plant.sensing"] == "realistic":
            values |= {name: values[name] or typical for name, typical in REALISTIC.items()}
        self.wind = Wind(values, self.seed)
        direction = generator(self.seed, "bias").uniform(0, 2 * math.pi)
        tilt_bias = values["plant.attitude_bias"] * np.array([math.cos(direction), math.sin(direction), 0])
        fields = values | {"plant.tilt_bias": tilt_bias}
        for name, layout in (("airframe", AIRFRAME), ("sensors", SENSORS), ("jet", _JET)):
            self._kernel[name][:] = layout.pack(**{field: fields[f"plant.{field}"] for field in layout.sizes})
        self._ahead = self._worlds()

    def hold(self, setpoint: Sequence[float], tick: int = 0) -> None:
        """Follow `setpoint`, laid out as the firmware's, from this tick of the coming period onwards."""
        self._setpoints[tick * self._setpoint.size :] = self._setpoint.pack(*setpoint) * (self.ticks - tick)

    def advance(self) -> None:
        """Fly one period."""
        self._world[:] = next(self._ahead)
        self._kernel.run()
        self.steps += 1

    def _worlds(self) -> Iterator[Array]:
        """Yield what the world does in each coming period."""
        layout = _world(self.ticks)
        drop = self.config["plant.payload_drop"] or math.inf
        while True:
            times = (self.steps + 0.5 + np.arange(_BLOCK)) * self.period
            rows = self._noise.standard_normal((_BLOCK, layout.size))
            rows[:, layout.ambient], rows[:, layout.fan] = self.wind.ambient(times), self.wind.fan(times)
            rows[:, layout.carrying] = times < drop
            yield from rows


def _world(ticks: int) -> Layout:
    return Layout(ambient=3, fan=3, carrying=1, noise=NOISE.size, gyro_noise=3 * ticks)


@functools.cache
def _kernel(firmware: Firmware, ticks: int, dt: float) -> Kernel:
    """Return `ticks` rounds of firmware, airframe and sensors as one function."""
    layouts = {
        "body": BODY,
        "onboard": ESTIMATE,
        "filters": FILTERS,
        "memory": firmware.memory,
        "parameters": firmware.parameters,
        "airframe": AIRFRAME,
        "sensors": SENSORS,
        "jet": _JET,
        "world": _world(ticks),
    }
    symbols = {name: ca.SX.sym(name, layout.size) for name, layout in layouts.items()}
    body, estimate, filters, memory, parameters, frame, sensors, jet, world = (
        layout.split(symbols[name]) for name, layout in layouts.items()
    )
    symbols["setpoints"] = ca.SX.sym("setpoints", firmware.setpoint.size * ticks)
    setpoints = ca.vertsplit(symbols["setpoints"], firmware.setpoint.size)

    frame.payload *= world.carrying
    wind = world.ambient + world.fan * jet_share(body.position - jet.fan_center, jet.fan, jet.fan_radius)
    for setpoint, gyro_noise in zip(setpoints, ca.vertsplit(world.gyro_noise, 3), strict=True):
        action, memory = firmware.tick(estimate, firmware.setpoint.split(setpoint), memory, parameters, dt)
        body = firmware.dynamics(body, action, wind, frame, dt)
        estimate, filters = sense(body, filters, NOISE.split(world.noise), gyro_noise, sensors, dt)
        if firmware is IDEAL:  # Equation 5.18 has no gyro filter.
            estimate.body_rates = body.body_rates

    results = {"body": body, "onboard": estimate, "filters": filters, "memory": memory}
    outputs = {name: layouts[name].join(**vars(fields)) for name, fields in results.items() if vars(fields)}
    outputs |= {"estimate": reported(estimate, sensors), "setpoints": ca.repmat(setpoints[-1], ticks)}
    return Kernel(f"plant_{firmware.name}", symbols, outputs)
