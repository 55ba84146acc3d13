"""RotorPy's own Crazyflie."""

from __future__ import annotations

import numpy as np
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.outside.cases import PERIOD, START
from ocp_sim.outside.flight import DELAY, MOST_RATE
from ocp_sim.rivals.actuation import Actuation

_TICK = 0.002  # s. RotorPy runs its rate loop once a step, and a Crazyflie's runs at 500 Hz.
# One step of third order is as good as RotorPy's default over so short a tick, and quicker.
_INTEGRATOR = {"method": "RK23", "first_step": _TICK}


class RotorPyVehicle:
    """It takes thrust and body rates, and has a wind of its own."""

    def __init__(self) -> None:
        self.mass = quad_params["mass"]
        self.actuation = Actuation(
            period=PERIOD,
            most_thrust=4 * quad_params["k_eta"] * quad_params["rotor_speed_max"] ** 2 / self.mass,
            most_rate=MOST_RATE,
            delay=DELAY,
            motor_lag=quad_params["tau_m"],
            rate_gain=quad_params["k_w"],
        )

    def start(self, mass: float) -> Array:
        self._model = Multirotor(
            {**quad_params, "mass": mass}, control_abstraction="cmd_ctbr", integrator_kwargs=_INTEGRATOR
        )
        self._truth = {
            "x": START.copy(),
            "v": np.zeros(3),
            "q": np.array([0.0, 0.0, 0.0, 1.0]),
            "w": np.zeros(3),
            "rotor_speeds": np.full(4, np.sqrt(mass * GRAVITY / 4 / quad_params["k_eta"])),
        }
        return self._state()

    def advance(self, thrust: float, body_rates: Array, wind: Array) -> Array:
        self._truth["wind"] = wind
        for _ in range(round(PERIOD / _TICK)):
            self._truth = self._model.step(self._truth, {"cmd_thrust": thrust, "cmd_w": body_rates}, _TICK)
        return self._state()

    def _state(self) -> Array:
        return np.concatenate([self._truth[name] for name in ("x", "v", "q", "w")])
