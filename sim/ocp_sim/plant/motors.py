"""The motors and their battery, as CasADi expressions. `frame` holds the fields of `body.AIRFRAME`."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.quadrotor.signals import GRAVITY

# A lithium cell at rest falls steadily from 4.2 V, and steeply once it is nearly empty.
_FULL_V = 4.2  # When full.
_STEADY_FALL_V = 0.7  # Over the whole charge.
_KNEE = 0.1  # The share of the charge below which it falls steeply,
_STEEP_FALL_V = 5.0  # by this much more for each whole charge: to 3.0 V when empty.
_MID_CHARGE_V = 3.7  # Where the firmware's compensation for the voltage is exact.


def spin_up(rotors: Any, commands: Any, frame: Any, dt: float) -> Any:
    """Return the rotors' speeds a tick later. A motor drives its rotor up, but only the air slows it down."""
    wanted = ca.sqrt(commands * (1 + frame.thrust_curve * (commands - 1)))
    lag_down = ca.fmax(frame.motor_lag, 1e-9) / (1 - frame.lag_asymmetry / 2)
    lag_up = lag_down * (1 - frame.lag_asymmetry)
    kept = ca.if_else(wanted > rotors, ca.exp(-dt / lag_up), ca.exp(-dt / lag_down))
    return wanted + (rotors - wanted) * kept


def forces(shares: Any, battery_v: Any, height: Any, frame: Any) -> Any:
    """Return each rotor's thrust, in N, at these `shares` of full thrust.

    The floor's cushion falls off with the square of the height, as in Cheeseman and Bennett's model.
    """
    fade = 1 + frame.thrust_fade * (battery_v - _MID_CHARGE_V)
    cushion = 1 + frame.ground_effect / (1 + (height / frame.arm) ** 2)
    return shares * frame.motor_strengths * (frame.motor_thrust * frame.thrust_scale * fade * cushion)


def drain(drained: Any, load: Any, frame: Any, dt: float) -> tuple[Any, Any]:
    """Return the charge drained and the voltage, with `load` as a share of full thrust.

    Power goes as thrust to the 3/2, by momentum theory.
    """
    hover = frame.mass * GRAVITY / (4 * frame.motor_thrust)
    power = load * ca.sqrt(load)
    drained = drained + dt * power / (hover**1.5 * frame.endurance)
    charge = ca.fmax(frame.battery - drained, ca.fmin(frame.battery, frame.battery_reserve))
    return drained, resting_voltage(charge) - frame.battery_sag * power


def resting_voltage(charge: Any) -> Any:
    """Return the battery's voltage with no load, at this share of a full charge."""
    return _FULL_V - _STEADY_FALL_V * (1 - charge) - _STEEP_FALL_V * ca.fmax(_KNEE - charge, 0)
