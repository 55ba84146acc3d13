"""What the emulated firmware can log, in the firmware's units and signs."""

from __future__ import annotations

import math
from typing import Protocol

from scipy.spatial.transform import Rotation

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.emulator.commander import Setpoint
from ocp_sim.emulator.estimator import Estimator
from ocp_sim.emulator.logs import Variable
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.packing import pack_quaternion
from ocp_sim.emulator.supervisor import Supervisor
from ocp_sim.plant import Vehicle
from ocp_sim.plant.body import BODY
from ocp_sim.plant.firmware import DEGREES
from ocp_sim.plant.sensing import ESTIMATE


class Loggable(Protocol):
    """The parts of a Crazyflie that the log reads."""

    model: Model
    vehicle: Vehicle
    estimator: Estimator
    supervisor: Supervisor
    motors: list[int]
    on_charger: bool

    @property
    def setpoint(self) -> Setpoint:
        """What the controller is asked for."""


def variables(cf: Loggable) -> dict[str, Variable]:
    """Return each variable's type and reader."""

    def estimated(letter: str, field: slice, place: int, scale: float) -> Variable:
        return letter, lambda: scale * cf.estimator.estimate[field.start + place]

    def variance(place: int) -> Variable:
        return "f", lambda: cf.estimator.variance[place]

    def motor(place: int) -> Variable:
        return "H", lambda: cf.motors[place]

    def angle(place: int) -> Variable:
        return "f", lambda: _angles(*cf.estimator.estimate[ESTIMATE.quaternion_xyzw].tolist())[place]

    def accelerometer(place: int) -> Variable:
        return "f", lambda: cf.vehicle.specific_force[place] / GRAVITY

    def acceleration(letter: str, place: int, scale: float, offset: float = 0.0) -> Variable:
        """The accelerometer's reading, turned into the world frame by the estimated attitude."""

        def read() -> float:
            attitude = Rotation.from_quat(cf.estimator.estimate[ESTIMATE.quaternion_xyzw])
            return scale * (attitude.apply(cf.vehicle.specific_force)[place] - offset)

        return letter, read

    table: dict[str, Variable] = {
        "stateEstimateZ.quat": (
            "I",
            lambda: pack_quaternion(cf.estimator.estimate[ESTIMATE.quaternion_xyzw].tolist()),
        ),
        "stateEstimateZ.rateRoll": estimated("h", ESTIMATE.body_rates, 0, 1000),
        "stateEstimateZ.ratePitch": estimated("h", ESTIMATE.body_rates, 1, -1000),
        "stateEstimateZ.rateYaw": estimated("h", ESTIMATE.body_rates, 2, 1000),
        "supervisor.info": ("H", lambda: cf.supervisor.info),
        "sys.canfly": ("B", lambda: cf.supervisor.can_fly),
        "sys.isFlying": ("B", lambda: cf.supervisor.flying),
        "sys.isTumbled": ("B", lambda: cf.supervisor.tumbled),
        "stabilizer.thrust": ("f", lambda: cf.setpoint.thrust),
        "pm.vbat": ("f", lambda: cf.vehicle.body[BODY.battery_v]),
        "pm.vbatMV": ("H", lambda: 1000 * cf.vehicle.body[BODY.battery_v]),
        "pm.state": ("b", lambda: cf.on_charger),
        "lighthouse.status": (
            "B",
            lambda: 2 * (cf.model.positioning == "lighthouse" and not cf.estimator.blind),
        ),
        **{f"motor.m{place + 1}": motor(place) for place in range(4)},
    }
    for place, axis in enumerate("xyz"):
        table |= {
            f"stateEstimateZ.{axis}": estimated("h", ESTIMATE.position, place, 1000),
            f"stateEstimateZ.v{axis}": estimated("h", ESTIMATE.velocity, place, 1000),
            f"stateEstimate.{axis}": estimated("f", ESTIMATE.position, place, 1),
            f"stateEstimate.v{axis}": estimated("f", ESTIMATE.velocity, place, 1),
            f"gyro.{axis}": estimated("f", ESTIMATE.body_rates, place, DEGREES),
            f"acc.{axis}": accelerometer(place),
            f"stateEstimate.a{axis}": acceleration("f", place, 1 / GRAVITY, GRAVITY * (axis == "z")),
            f"stateEstimateZ.a{axis}": acceleration("h", place, 1000),
            f"kalman.varP{axis.upper()}": variance(place),
        }
    for place, axis in enumerate("xyzw"):
        table[f"stateEstimate.q{axis}"] = estimated("f", ESTIMATE.quaternion_xyzw, place, 1)
    for place, name in enumerate(("roll", "pitch", "yaw")):
        table[f"stateEstimate.{name}"] = angle(place)
        table[f"stabilizer.{name}"] = angle(place)
    return table


def _angles(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """Return roll, pitch and yaw in degrees. The firmware's pitch is positive with the nose up."""
    roll = math.atan2(2 * (y * z + w * x), w * w - x * x - y * y + z * z)
    pitch = math.asin(min(max(2 * (x * z - w * y), -1), 1))
    yaw = math.atan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z)
    return DEGREES * roll, DEGREES * pitch, DEGREES * yaw
