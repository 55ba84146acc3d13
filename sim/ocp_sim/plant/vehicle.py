"""Airframe, sensors and firmware in the wind, advanced by one compiled kernel call a period."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant import sensing
from ocp_sim.plant.body import AIRFRAME, BODY, MOTION
from ocp_sim.plant.builds import firmware_build
from ocp_sim.plant.chance import generator
from ocp_sim.plant.estimator import OnboardEstimator
from ocp_sim.plant.firmware import IDEAL, RATE_PID, Firmware
from ocp_sim.plant.individual import individual
from ocp_sim.plant.kalman import CYCLE
from ocp_sim.plant.motors import resting_voltage
from ocp_sim.plant.sensing import ESTIMATE, FILTERS, IMU, NOISE, SENSORS
from ocp_sim.plant.wind import Wind, jet_share
from ocp_sim.settings import FILTERED

LONGEST_TICK = 0.002  # s: the firmware's rate loop runs at 500 Hz.

_JET = Layout(fan=3, fan_center=3, fan_radius=1)
_BLOCK = 250  # Periods of wind and noise that are drawn at once.
_STOPPED_AFTER = 0.1  # s with no motor running: longer than a controller's dip to zero thrust.


class Vehicle:
    """A quadrotor with no radio: `hold` a setpoint, `advance`, and read the buffers.

    These are views, which may be kept and written to:
    - `body` (laid out as BODY) is the truth;
    - `estimate` (ESTIMATE) and `specific_force` are what the vehicle reports, and `report` is both;
    - `parameters` and `memory` are the firmware's;
    - `external_force`, in N in the world frame, pushes on the vehicle until it is changed.

    `estimator` is the firmware's Kalman filter, or None where the sensing is `clean` or `realistic`.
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
        # The Kalman filter runs between kernel calls, so a period that is longer than its cycle is sliced.
        self._slices = max(1, round(self.period / CYCLE)) if config["plant.sensing"] in FILTERED else 1
        self._slice = self.period / self._slices
        self._slice_ticks = math.ceil(self._slice / LONGEST_TICK - 1e-9)
        self._slices_flown = 0
        self.ticks = self._slices * self._slice_ticks
        self.steps = 0
        self.seed = seed
        self._noise = generator(seed, "noise")
        self._accelerometer_noise = generator(seed, "accelerometer")

        self.report = np.zeros(ESTIMATE.size + 3)
        self.estimate = self.report[: ESTIMATE.size]
        self.specific_force = self.report[ESTIMATE.size :]
        kernel = _kernel(self.firmware, self._slice_ticks, self.period / self.ticks).copy()
        kernel.share(estimate=self.estimate, specific_force=self.specific_force)
        self._kernel = kernel
        self.body = kernel["body"]
        self.parameters = kernel["parameters"]
        self.memory = kernel["memory"]
        self.external_force = kernel["external_force"]
        self._world = kernel["world"]
        self._schedule = np.zeros((self._slices, kernel["setpoints"].size))  # A setpoint for each tick.
        if self._slices == 1:
            kernel.share(setpoints=self._schedule[0])
        self._setpoints = self._schedule.data.cast("B")
        self._setpoint = struct.Struct(f"{self.firmware.setpoint.size}d")

        built_in = self.firmware.built_in(config, firmware_build(config))
        self.parameters[:] = self.firmware.parameters.pack(**built_in)
        self.estimator: OnboardEstimator | None = None
        self.configure(config)
        self.reset()
        if self.config["plant.filtered"]:
            self.estimator = OnboardEstimator(self.config, seed, kernel, self._slice)

    def reset(self) -> None:
        """Stand the vehicle at its start, whole, on a fresh battery and with its motors off. Time goes on."""
        self.body[:] = _at_start(self.config)
        self.estimate[:] = self.body[MOTION]
        self.specific_force[:] = (0, 0, GRAVITY)
        self._kernel["onboard"][:] = self.body[MOTION]
        self._kernel["filters"][:] = 0
        self._kernel["imu"][:] = IMU.pack(idle=math.inf)
        self.memory[:] = 0
        self._schedule[:] = 0
        if self.estimator:
            self.estimator.reset()

    @property
    def falling(self) -> bool:
        """Whether the motors have stopped at a height or a speed from which the fall ends in a crash."""
        if not _STOPPED_AFTER < self._kernel["imu"][IMU.idle] < math.inf:
            return False
        energy = np.sum(self.body[BODY.velocity] ** 2) + 2 * GRAVITY * self.body[BODY.position][2]
        return bool(energy > self.config["plant.crash_speed"] ** 2)

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.steps * self.period

    @property
    def change_due(self) -> bool:
        """Whether `plant.change_time` has come. The owner then configures it with `after_change`."""
        return bool(0 < self.config["plant.change_time"] <= self.steps * self.period)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings, such as the wind or the payload."""
        self.config = individual(config, self.seed)
        self.wind = Wind(self.config, self.seed)
        for name, layout in (("airframe", AIRFRAME), ("sensors", SENSORS), ("jet", _JET)):
            fields = {field: self.config[f"plant.{field}"] for field in layout.sizes}
            self._kernel[name][:] = layout.pack(**fields)
        if self.estimator:
            self.estimator.configure(self.config)
        self._ahead = self._worlds()

    def hold(self, setpoint: Sequence[float], tick: int = 0) -> None:
        """Follow `setpoint`, laid out as the firmware's, from this tick of the coming period onwards."""
        self._setpoints[tick * self._setpoint.size :] = self._setpoint.pack(*setpoint) * (self.ticks - tick)

    def advance(self) -> None:
        """Fly one period."""
        if self._slices == 1:
            self._fly_slice()
        else:
            for setpoints in self._schedule:
                self._kernel["setpoints"][:] = setpoints
                self._fly_slice()
            self._schedule[:] = self._kernel["setpoints"]  # The kernel leaves the last one in every place.
        self.steps += 1

    def _fly_slice(self) -> None:
        self._world[:] = next(self._ahead)
        self._kernel.run()
        self._slices_flown += 1
        if self.estimator:
            self.estimator.advance(self._slices_flown)

    def _worlds(self) -> Iterator[Array]:
        """Yield what the world does in each coming slice."""
        layout = _world(self._slice_ticks)
        drop = self.config["plant.payload_drop"] or math.inf
        accelerometer_size = layout.sizes["accelerometer_noise"]
        while True:
            times = (self._slices_flown + 0.5 + np.arange(_BLOCK)) * self._slice
            others = self._noise.standard_normal((_BLOCK, layout.size - accelerometer_size))
            accelerometer = self._accelerometer_noise.standard_normal((_BLOCK, accelerometer_size))
            rows = np.hstack([others, accelerometer])
            rows[:, layout.ambient] = self.wind.ambient(times)
            rows[:, layout.fan] = self.wind.fan(times)
            rows[:, layout.carrying] = times < drop
            yield from rows


def _at_start(config: Mapping[str, Any]) -> Array:
    """Return BODY at rest at `plant.start`, with any load hanging under it or lying on the floor."""
    x, y, z = config["plant.start"]
    half_heading = config["plant.heading"] / 2
    return BODY.pack(
        position=(x, y, max(z, 0)),
        marker_position=(x, y, max(z, 0)),
        quaternion_xyzw=(0, 0, math.sin(half_heading), math.cos(half_heading)),
        grounded=z <= 0,
        battery_v=resting_voltage(config["plant.battery"]),
        load_position=(x, y, max(z - config["plant.string"], 0)),
    )


def _world(ticks: int) -> Layout:
    return Layout(
        ambient=3, fan=3, carrying=1, noise=NOISE.size, gyro_noise=3 * ticks, accelerometer_noise=3 * ticks
    )


@functools.cache
def _kernel(firmware: Firmware, ticks: int, dt: float) -> Kernel:
    """Return `ticks` rounds of firmware, airframe and sensors as one function."""
    layouts = {
        "body": BODY,
        "onboard": ESTIMATE,
        "filters": FILTERS,
        "imu": IMU,
        "memory": firmware.memory,
        "parameters": firmware.parameters,
        "airframe": AIRFRAME,
        "sensors": SENSORS,
        "jet": _JET,
        "world": _world(ticks),
    }
    symbols = {name: ca.SX.sym(name, layout.size) for name, layout in layouts.items()}
    given = SimpleNamespace(**{name: layout.split(symbols[name]) for name, layout in layouts.items()})
    world = given.world
    frame = given.airframe
    sensors = given.sensors
    # These advance from tick to tick.
    body = given.body
    estimate = given.onboard
    filters = given.filters
    imu = given.imu
    memory = given.memory

    symbols["setpoints"] = ca.SX.sym("setpoints", firmware.setpoint.size * ticks)
    symbols["external_force"] = ca.SX.sym("external_force", 3)
    setpoints = ca.vertsplit(symbols["setpoints"], firmware.setpoint.size)
    gyro_noises = ca.vertsplit(world.gyro_noise, 3)
    accelerometer_noises = ca.vertsplit(world.accelerometer_noise, 3)

    frame.payload *= world.carrying
    frame.external_force = symbols["external_force"]
    in_jet = jet_share(body.position - given.jet.fan_center, given.jet.fan, given.jet.fan_radius)
    wind = world.ambient + world.fan * in_jet
    noise = NOISE.split(world.noise)
    for tick, setpoint in enumerate(setpoints):
        wanted = firmware.setpoint.split(setpoint)
        action, memory = firmware.tick(estimate, wanted, memory, given.parameters, dt)
        body = firmware.dynamics(body, action, wind, frame, dt)
        imu_noise = SimpleNamespace(gyro=gyro_noises[tick], accelerometer=accelerometer_noises[tick])
        estimate, force, filters = sensing.sense(body, estimate, filters, noise, imu_noise, sensors, dt)
        if firmware is IDEAL:  # Equation 5.18 has no low-passes.
            estimate.body_rates = body.body_rates
            force = sensing.specific_force(body)
        imu.turn += dt * estimate.body_rates
        imu.velocity_change += dt * force
        imu.elapsed += dt
        imu.idle = ca.if_else(ca.mmax(action) > 0, 0, imu.idle + dt)

    results = {"body": body, "onboard": estimate, "filters": filters, "imu": imu, "memory": memory}
    outputs = {name: layouts[name].join(**vars(fields)) for name, fields in results.items() if vars(fields)}
    outputs["estimate"] = sensing.reported(estimate, sensors)
    outputs["specific_force"] = sensing.reported_force(force, sensors)
    outputs["setpoints"] = ca.repmat(setpoints[-1], ticks)
    return Kernel(f"plant_{firmware.name}", symbols, outputs)
