"""crazyflow's Crazyflie with the thrust upgrade, `cf2x_T350`, in its first-principles model."""

from __future__ import annotations

import logging
from typing import Any

import crazyflow  # It refuses to load once SciPy has.
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from crazyflow.control.transform import motor_force2rotor_vel
from crazyflow.sim import functional
from jax.scipy.spatial.transform import Rotation

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.outside.cases import PERIOD, START
from ocp_sim.outside.flight import DELAY, MOST_RATE
from ocp_sim.rivals.actuation import Actuation

_MOTOR_LAG = 0.08  # s: between its 88 ms up and, near a hover, 70 ms down.


class CrazyflowVehicle:
    """Its body-rate interface is Mellinger's attitude loop, with the levelling gains at zero, as it advises.

    crazyflow has no wind, so the force that its own drag model would feel in one is added as a disturbance.
    """

    def __init__(self) -> None:
        mujoco.set_mju_user_warning(logging.getLogger("mujoco").info)  # Or it writes a log file here.
        simulation = crazyflow.Sim(
            drone="cf2x_T350",
            dynamics=crazyflow.Dynamics.first_principles,
            control=crazyflow.Control.body_rate,
        )
        data = simulation.data
        gains = data.controls.body_rate.params
        rate_only = data.controls.body_rate.replace(params=gains | {"kR": jnp.zeros(3), "ki_m": jnp.zeros(3)})
        self._first = data.replace(controls=data.controls.replace(body_rate=rate_only))
        self._data = self._first
        self._step = simulation.build_step_fn()
        self._ticks = round(simulation.freq * PERIOD)
        self._advance = jax.jit(self._one_period)

        self.mass = float(data.params.mass.ravel()[0])
        motor_thrust = float(gains["thrust_max"])
        torque_per_count = 2 * float(gains["L"]) * motor_thrust / float(gains["pwm_max"])
        inertia = np.diag(np.asarray(data.params.J).reshape(3, 3))[:2].mean()
        self.actuation = Actuation(
            period=PERIOD,
            most_thrust=4 * motor_thrust / self.mass,
            most_rate=MOST_RATE,
            delay=DELAY,
            motor_lag=_MOTOR_LAG,
            rate_gain=float(gains["kw"][0]) * torque_per_count / inertia,
            rate_damping=float(gains["kd_omega"][0] / gains["kw"][0]),
            damps_the_error=True,
        )

    def start(self, mass: float) -> Array:
        states = self._first.states
        parameters = self._first.params
        hover = motor_force2rotor_vel(
            jnp.full_like(states.rotor_vel, mass * GRAVITY / 4), parameters.rpm2thrust
        )
        self._data = self._first.replace(
            states=states.replace(pos=states.pos.at[0, 0].set(START), rotor_vel=hover),
            params=parameters.replace(mass=jnp.full_like(parameters.mass, mass)),
        )
        return np.asarray(_state(self._data), dtype=float)

    def advance(self, thrust: float, body_rates: Array, wind: Array) -> Array:
        self._data, state = self._advance(self._data, np.append(body_rates, thrust), wind)
        return np.asarray(state, dtype=float)

    def _one_period(self, data: Any, command: Any, wind: Any) -> tuple[Any, Any]:
        rotation = Rotation.from_quat(data.states.quat[0, 0]).as_matrix()
        force = -rotation @ data.params.drag_matrix.reshape(3, 3) @ rotation.T @ wind
        data = data.replace(states=data.states.replace(force=force[None, None]))
        data = self._step(functional.body_rate_control(data, command[None, None]), self._ticks)
        return data, _state(data)


def _state(data: Any) -> Any:
    states = data.states
    return jnp.concatenate([states.pos, states.vel, states.quat, states.ang_vel], axis=-1)[0, 0]
