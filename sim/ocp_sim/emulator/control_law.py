"""How a control law of the simulator becomes one of the emulated firmware's controllers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import casadi as ca

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_sim.emulator.commander import Setpoint
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant.builds import Build
from ocp_sim.plant.firmware import Firmware
from ocp_sim.plant.sensing import ESTIMATE

TICK = 0.002  # s: the firmware's attitude loops run at 500 Hz.


@dataclass(frozen=True)
class ControlLaw:
    """One value of `stabilizer.controller`. To add one, list it in `crazyflie.LAWS`.

    `parameters(config, model)` gives its entries of the parameter table. `from_table(table)` and
    `from_setpoint(setpoint)` give the fields of the law's parameters and of its setpoint.
    """

    number: int
    law: Firmware
    parameters: Callable[..., Sequence[Parameter]]
    from_table: Callable[[Mapping[str, float]], Mapping[str, Any]]
    from_setpoint: Callable[[Setpoint], Mapping[str, Any]]


class RunningLaw:
    """A controller, compiled, with its memory."""

    def __init__(self, controller: ControlLaw, config: Mapping[str, Any], build: Build) -> None:
        self._controller = controller
        law = controller.law
        layouts = {
            "estimate": ESTIMATE,
            "setpoint": law.setpoint,
            "memory": law.memory,
            "parameters": law.parameters,
        }
        symbols = {name: ca.SX.sym(name, layout.size) for name, layout in layouts.items()}
        motors, memory = law.tick(*(layout.split(symbols[name]) for name, layout in layouts.items()), TICK)
        outputs = {"motors": motors, "memory": law.memory.join(**vars(memory))}
        self._kernel = Kernel(f"emulator_{law.name}", symbols, outputs)
        self._built_in = law.built_in(config, build)  # Stands for whatever the table does not hold.
        self._setpoint: Setpoint | None = None

    def reset(self) -> None:
        """Forget integrals and derivatives, as the firmware does when it switches to a controller."""
        self._kernel["memory"][:] = 0

    def configure(self, table: Mapping[str, float]) -> None:
        """Take up the parameter table."""
        values = {**self._built_in, **self._controller.from_table(table)}
        self._kernel["parameters"][:] = self._controller.law.parameters.pack(**values)

    def step(self, estimate: Array, setpoint: Setpoint) -> list[float]:
        """Return each motor's share of full thrust."""
        kernel = self._kernel
        controller = self._controller
        if setpoint is not self._setpoint:
            kernel["setpoint"][:] = controller.law.setpoint.pack(**controller.from_setpoint(setpoint))
            self._setpoint = setpoint
        kernel["estimate"][:] = estimate
        kernel.run()
        return kernel["motors"].tolist()
