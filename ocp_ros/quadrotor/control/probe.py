"""The small, brief excitation by which the tuner measures delay and lag."""

from __future__ import annotations

import math

import casadi as ca

from ocp_ros.kernels.filters import Filters

# Above any trajectory, and around the rate loop's resonance. They move the vehicle by about a millimetre.
_ROLL_HZ, _PITCH_HZ, _THRUST_HZ = (2.9, 5.3, 9.1), (3.7, 6.7, 11.3), (2.5, 4.3)
_RATE = 0.07  # rad/s, each sine
_THRUST = 0.3  # m/s², each sine
_USUAL_LAG = 0.07  # s: the motors that those sizes are for.


def strength_for(motor_lag: float) -> float:
    """Return the strength at which faster motors, which smooth the sines less, shake the vehicle no more."""
    frequency = 2 * math.pi * _THRUST_HZ[0]
    return min(math.hypot(1, frequency * motor_lag) / math.hypot(1, frequency * _USUAL_LAG), 1.0)


def probe(filters: Filters, asked: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return what to add to the thrust and to the body rates, faded in and out with `asked`, from 0 to 1."""
    strength = filters.recall("probe", 0)
    strength = filters.store(
        "probe", strength + ca.fmax(ca.fmin(asked - strength, 4 * filters.dt), -4 * filters.dt)
    )
    clock = filters.store("probe_clock", (filters.recall("probe_clock", 0) + filters.dt) * (strength > 0))
    roll, pitch, thrust = (
        strength * ca.sum1(ca.sin(2 * math.pi * ca.DM(frequencies) * clock))
        for frequencies in (_ROLL_HZ, _PITCH_HZ, _THRUST_HZ)
    )
    return _THRUST * thrust, _RATE * ca.vertcat(roll, pitch, 0)
