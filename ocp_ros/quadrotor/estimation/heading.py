"""Finding the heading of a vehicle with one marker, from its motion.

A wrong heading ψ turns every horizontal acceleration that the vehicle feels by ψ from the one that motion
capture sees. As complex numbers, seen = exp(iψ) · felt, which is linear in exp(iψ). So a least-squares fit
finds any heading, even one that is half a turn out, where a Kalman filter's linearisation fails.
"""

from __future__ import annotations

from typing import NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters

_SMOOTHING = 0.06  # s, three times over: it leaves about 0.02 m/s² of a pose's noise.
_STEADY = 0.5  # s: what lasts longer may be a tilt error or a wind, and is left out.
_MEMORY = 2.0  # s
_LEAST_POWER = 0.05**2  # (m/s²)² over that memory: about a third of a second at 0.7° of tilt.
_LEAST_COHERENCE = 0.7  # The share of the seen acceleration that the fit must explain.
_GAIN_RANGE = (0.5, 2.0)  # Of seen over felt. Outside it, something other than the heading is wrong.
_FAR_OFF = 0.5  # rad: once the heading is found, the Kalman filter mends smaller errors itself.


class Heading(NamedTuple):
    """What the fit says in one step."""

    known: ca.SX  # Whether the heading has been measured or found.
    turn_now: ca.SX  # Whether the estimate should turn in this step,
    error: ca.SX  # and by how much, in rad.


def find_heading(filters: Filters, felt: ca.SX, position: ca.SX, measured: ca.SX) -> Heading:
    """Compare the acceleration that was `felt`, in the estimate's frame, with that of a `position`.

    `measured` is true while poses give the heading themselves.
    """
    # The fit stays in the frame that the estimate began in, so that a turn does not upset its filters.
    turned = filters.recall("heading_turned", 0)
    cosine = ca.cos(turned)
    sine = ca.sin(turned)
    felt = ca.vertcat(cosine * felt[0] + sine * felt[1], cosine * felt[1] - sine * felt[0])
    felt = filters.low_pass("felt_2", filters.low_pass("felt_1", felt, _SMOOTHING), _SMOOTHING)
    seen = filters.slope("seen_2", filters.slope("seen_1", position[:2], _SMOOTHING), _SMOOTHING)
    both = filters.low_pass("heading_smooth", ca.horzcat(felt, seen), _SMOOTHING)
    felt, seen = ca.horzsplit(filters.high_pass("heading_steady", both, _STEADY))

    products = ca.vertcat(
        ca.dot(felt, seen),
        felt[0] * seen[1] - felt[1] * seen[0],
        ca.sumsqr(felt),
        ca.sumsqr(seen),
    )
    real, imaginary, felt_power, seen_power = ca.vertsplit(filters.low_pass("heading", products, _MEMORY))
    correlation_squared = real**2 + imaginary**2
    confident = (
        (felt_power > _LEAST_POWER)
        * (correlation_squared > _LEAST_COHERENCE * felt_power * seen_power)
        * (correlation_squared > (_GAIN_RANGE[0] * felt_power) ** 2)
        * (correlation_squared < (_GAIN_RANGE[1] * felt_power) ** 2)
    )
    error = ca.atan2(imaginary * cosine - real * sine, real * cosine + imaginary * sine)

    was_known = filters.recall("heading_known", 0)
    needed = ca.logic_or(ca.logic_not(was_known), ca.fabs(error) > _FAR_OFF)
    turn_now = confident * needed * ca.logic_not(measured)
    filters.store("heading_turned", turned + turn_now * error)
    known = filters.store("heading_known", ca.logic_or(was_known, ca.logic_or(measured, turn_now)))
    return Heading(known, turn_now, error)
