"""A payload on a string, as CasADi expressions."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant.attitude import UP, to_body, to_world

_STRING_FREQUENCY = 120.0  # rad/s: a taut string is a spring, as stiff as a tick of 2 ms can integrate.
_STRING_DAMPING = 0.7  # Of critical, so that a load hardly bounces as its string comes taut.
_LOAD_DRAG = 0.1  # 1/s: a small dense weight, whose swing takes 20 s to fall to a third.


def swing(body: Any, wind: Any, frame: Any, dt: float) -> tuple[Any, Any, Any]:
    """Return the string's pull on the vehicle, in the body frame, and the load's next position and velocity.

    The string is tied at `payload_offset`. It pulls only while it is taut, and the load can lie on the floor.
    """
    attitude = body.quaternion_xyzw
    knot = body.position + to_world(attitude, frame.payload_offset)
    knot_velocity = body.velocity + to_world(attitude, ca.cross(body.body_rates, frame.payload_offset))
    distance = ca.fmax(ca.norm_2(body.load_position - knot), 1e-9)
    along = (body.load_position - knot) / distance
    stretch = distance - frame.string
    stretch_rate = ca.dot(body.load_velocity - knot_velocity, along)
    closing = _STRING_FREQUENCY * (_STRING_FREQUENCY * stretch + 2 * _STRING_DAMPING * stretch_rate)
    taut = ca.logic_and(frame.string > 0, stretch > 0)
    tension_per_kg = taut * ca.fmax(closing, 0) * frame.mass / (frame.mass + frame.payload)

    acceleration = _LOAD_DRAG * (wind - body.load_velocity) - tension_per_kg * along - GRAVITY * UP
    velocity = body.load_velocity + dt * acceleration
    position = body.load_position + dt * (body.load_velocity + velocity) / 2
    lying = position[2] <= 0
    return (
        to_body(attitude, frame.payload * tension_per_kg * along),
        ca.if_else(lying, body.load_position * (1 - UP), position),
        ca.if_else(lying, 0, velocity),
    )
