"""The firmware's Lee and Mellinger controllers, which are the simulator's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ocp_sim.emulator.commander import Setpoint
from ocp_sim.emulator.control_law import ControlLaw
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant import geometric
from ocp_sim.plant.firmware import Firmware

_FIRST_WITH_LEE = 8  # Protocol.


def _from_setpoint(setpoint: Setpoint) -> dict[str, Any]:
    roll, pitch, yaw = setpoint.angles
    fields = {"body_rates": [math.radians(rate) for rate in setpoint.rates], "levelled": setpoint.levelled}
    if setpoint.position is None:
        tilt = [math.radians(roll or 0), -math.radians(pitch or 0)]
        heading = {"free_heading": 1} if yaw is None else {"heading": math.radians(yaw)}
        return fields | heading | {"thrust": setpoint.thrust, "tilt": tilt}
    x, y, z, w = setpoint.quaternion_xyzw
    return fields | {
        "full_state": 1,
        "position": setpoint.position,
        "velocity": setpoint.velocity,
        "acceleration": setpoint.acceleration,
        "heading": math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
        "free_heading": setpoint.levelled,
    }


def _controller(number: int, group: str, law: Firmware, persistent: bool, protocol: int = 0) -> ControlLaw:
    names = geometric.settable(law)

    def parameters(config: Mapping[str, Any], model: Model) -> list[Parameter]:
        defaults = law.built_in(config, model.build(config))
        entries = [Parameter(f"{group}.{name}", "f", defaults[name], persistent) for name in names]
        return entries if model.protocol >= protocol else []

    def from_table(table: Mapping[str, float]) -> dict[str, float]:
        return {name: table.get(f"{group}.{name}", 0.0) for name in names}

    return ControlLaw(number, law, parameters, from_table, _from_setpoint)


MELLINGER = _controller(2, "ctrlMel", geometric.MELLINGER, persistent=True)
LEE = _controller(5, "ctrlLee", geometric.LEE, persistent=False, protocol=_FIRST_WITH_LEE)
