"""What the emulated firmware can log, in the firmware's units and signs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ocp_sim.emulator.logs import Variable
from ocp_sim.emulator.packing import pack_quaternion
from ocp_sim.plant.body import BODY
from ocp_sim.plant.firmware import DEGREES
from ocp_sim.plant.sensing import ESTIMATE

if TYPE_CHECKING:
    from ocp_sim.emulator.crazyflie import Crazyflie


def variables(cf: Crazyflie) -> dict[str, Variable]:
    """Return each variable's type and reader."""

    def estimated(letter: str, field: slice, place: int, scale: float) -> Variable:
        return letter, lambda: scale * cf.estimate[field.start + place]

    def variance(place: int) -> Variable:
        return "f", lambda: cf.estimator.variance[place]

    def motor(place: int) -> Variable:
        return "H", lambda: cf.motors[place]

    table: dict[str, Variable] = {
        "stateEstimateZ.quat": ("I", lambda: pack_quaternion(cf.estimate[ESTIMATE.quaternion_xyzw].tolist())),
        "stateEstimateZ.rateRoll": estimated("h", ESTIMATE.body_rates, 0, 1000),
        "stateEstimateZ.ratePitch": estimated("h", ESTIMATE.body_rates, 1, -1000),
        "stateEstimateZ.rateYaw": estimated("h", ESTIMATE.body_rates, 2, 1000),
        "supervisor.info": ("H", lambda: cf.supervisor.info),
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
            f"kalman.varP{axis.upper()}": variance(place),
        }
    for place, axis in enumerate("xyzw"):
        table[f"stateEstimate.q{axis}"] = estimated("f", ESTIMATE.quaternion_xyzw, place, 1)
    return table
