"""What runs on board at 500 Hz: stock firmware's rate loop and mixer, or the thesis's equation 5.20.

Signs are right-handed throughout. PIDs work in degrees and give motor counts, as the firmware's do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_sim.plant import body
from ocp_sim.plant.attitude import heading
from ocp_sim.plant.builds import Build

FULL_SCALE = 65535  # Counts at a motor's full thrust.
THRUST_LIMIT = 60000  # The largest thrust that a setpoint can ask of each motor.
IDLE_CUT = 7000  # A motor asked for less gets nothing.
DEGREES = 180 / math.pi

# The firmware's own values.
_TORQUE_LIMIT = 32767  # Counts: a signed 16-bit number.
_RATE_INTEGRAL_LIMIT = ca.DM([33.3, 33.3, 166.7])  # deg
_YAW_PID = (6.0, 1.0, 0.35)  # From degrees to deg/s.
_YAW_INTEGRAL_LIMIT = 360  # deg·s

_SOFT_CLAMP = ca.DM([268, 268, 56])  # B of equation 5.20b, rad/s².


@dataclass(frozen=True)
class Firmware:
    """An onboard control law, which `Vehicle` compiles into its kernel.

    `tick(estimate, setpoint, memory, parameters, dt)` gets each layout's fields as attributes. It returns
    what `dynamics` takes as its action, and the next memory by field. An all-zero setpoint stops the motors.
    `defaults(config)` gives the parameters by field.
    """

    name: str
    setpoint: Layout
    memory: Layout
    parameters: Layout
    defaults: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    tick: Callable[..., tuple[Any, Any]]
    dynamics: Callable[..., Any] = body.quadrotor

    def built_in(self, config: Mapping[str, Any], build: Build) -> dict[str, Any]:
        """Return the parameters at boot: the defaults, with the constants of `build` where they apply."""
        constants = build._asdict() if "motor_thrust" in self.parameters.sizes else {}
        return {**self.defaults(config), **constants}


def pid(gains: Any, error: Any, change: Any, integral: Any, limit: Any, dt: float) -> tuple[Any, Any]:
    """Return a PID's output and next integral. The derivative acts on the measurement's `change`."""
    integral = ca.fmin(ca.fmax(integral + error * dt, -limit), limit)
    return gains[0] * error + gains[1] * integral - gains[2] * change / dt, integral


def wrapped(degrees: Any) -> Any:
    """Return the same angle between −180° and 180°."""
    return degrees - 360 * ca.floor(degrees / 360 + 0.5)


def mix(thrust: Any, torques: Any) -> Any:
    """Return four motors' counts for thrust and for roll, pitch and yaw torque, all in counts."""
    torques = ca.fmin(ca.fmax(torques, -_TORQUE_LIMIT), _TORQUE_LIMIT)
    return thrust + body.MOTOR_SIGNS.T @ (torques * ca.DM([0.5, 0.5, 1]))


def cap(counts: Any) -> Any:
    """Return each motor's share of full thrust. Saturation lowers all four alike, which keeps the torques."""
    counts = counts - ca.fmax(ca.mmax(counts) - FULL_SCALE, 0)
    return ca.if_else(counts < IDLE_CUT, 0, counts / FULL_SCALE)


def _rate_pid(estimate: Any, setpoint: Any, memory: Any, parameters: Any, dt: float) -> tuple[Any, Any]:
    """Follow roll and pitch rates, and a heading through the yaw angle PID. Zero thrust resets it."""
    yaw = heading(estimate.quaternion_xyzw) * DEGREES
    rates = estimate.body_rates * DEGREES
    yaw_error = wrapped(setpoint.heading * DEGREES - yaw)
    yaw_change = wrapped(yaw - memory.yaw) * memory.running
    yaw_rate, yaw_integral = pid(
        _YAW_PID, yaw_error, yaw_change, memory.yaw_integral, _YAW_INTEGRAL_LIMIT, dt
    )
    error = ca.vertcat(setpoint.body_rates[:2] * DEGREES, yaw_rate) - rates
    gains = (parameters.rate_p, parameters.rate_i, parameters.rate_d)
    torques, integral = pid(gains, error, rates - memory.rates, memory.integral, _RATE_INTEGRAL_LIMIT, dt)
    thrust = ca.fmin(setpoint.thrust * parameters.counts_per_thrust, THRUST_LIMIT)
    running = thrust > 0
    return running * cap(mix(thrust, torques)), SimpleNamespace(
        running=running,
        yaw=yaw,
        yaw_integral=running * yaw_integral,
        rates=rates,
        integral=running * integral,
    )


def _rate_pid_defaults(config: Mapping[str, Any]) -> dict[str, Any]:
    p, i, d = zip(
        config["plant.rate_pid"], config["plant.rate_pid"], config["plant.yaw_rate_pid"], strict=True
    )
    # The ground station turns a thrust into counts, by what it believes of the vehicle.
    counts = THRUST_LIMIT * config["nominal.mass"] / config["nominal.max_thrust"]
    return {"rate_p": p, "rate_i": i, "rate_d": d, "counts_per_thrust": counts}


def _soft_clamp(estimate: Any, setpoint: Any, memory: Any, parameters: Any, dt: float) -> tuple[Any, Any]:
    """Equation 5.20 in its split form: τ = B tanh(Kʷ(ω_cmd − ω) / B)."""
    gains = setpoint.rate_gains[[0, 0, 1]]
    spin = _SOFT_CLAMP * ca.tanh(gains * (setpoint.body_rates - estimate.body_rates) / _SOFT_CLAMP)
    return (setpoint.thrust > 0) * ca.vertcat(setpoint.thrust * parameters.mass, spin), memory


COMMAND = Layout(thrust=1, body_rates=3, heading=1, rate_gains=2)  # As in `ocp_ros.Command`.

RATE_PID = Firmware(
    "rate_pid",
    setpoint=COMMAND,
    memory=Layout(running=1, yaw=1, yaw_integral=1, rates=3, integral=3),
    parameters=Layout(rate_p=3, rate_i=3, rate_d=3, counts_per_thrust=1),
    defaults=_rate_pid_defaults,
    tick=_rate_pid,
)
IDEAL = Firmware(
    "ideal",
    setpoint=COMMAND,
    memory=Layout(),
    parameters=Layout(mass=1),
    defaults=lambda config: {"mass": config["nominal.mass"]},
    tick=_soft_clamp,
    dynamics=body.ideal,
)
# No control law: the setpoint is each motor's share of full thrust, for a caller that runs its own.
MOTORS = Firmware(
    "motors",
    setpoint=Layout(motors=4),
    memory=Layout(),
    parameters=Layout(),
    defaults=lambda config: {},
    tick=lambda estimate, setpoint, memory, parameters, dt: (ca.fmin(ca.fmax(setpoint.motors, 0), 1), memory),
)
