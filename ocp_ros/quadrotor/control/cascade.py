"""The part of a control step that is the cascade's own: feed-forward, policy, probe and limits."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.anticipation import anticipate, unestimated
from ocp_ros.quadrotor.control.feed_forward import feed_forward
from ocp_ros.quadrotor.control.probe import probe
from ocp_ros.quadrotor.signals import GRAVITY


class Action(NamedTuple):
    """What a control law makes of one step."""

    fields: dict[str, Any]  # Of the record.
    motion: ca.SX  # Roll rate, pitch rate and thrust, for the oscillation monitor,
    expected: ca.SX  # and the part of them that the reference needs.
    outputs: dict[str, Any] = {}  # noqa: RUF012  (More outputs of the kernel.)


def least_thrust(most: ca.SX) -> ca.SX:
    """The lowest command in flight: zero would stop the motors."""
    return ca.fmin(0.15 * most, 0.25 * GRAVITY)


def act(s: SimpleNamespace) -> Action:
    """Fly the cascade over the radio. `s` is what `step.control_kernel` has worked out so far."""
    filters, now, setup, forces, rotation = s.filters, s.now, s.setup, s.forces, s.rotation
    feed = feed_forward(filters, now, rotation, forces, s.loop if s.estimating else None, s.period)
    confidence = filters.low_pass("confidence", s.tuner_alive * policy.clip(s.update.confidence, 0, 1), 0.1)
    foreseen = [s.estimating * part for part in unestimated(filters, setup.forecast, now.time, s.loop)]
    feed = anticipate(feed, confidence, foreseen[0], foreseen[1], rotation)

    integral = filters.recall("integral", ca.DM.zeros(3))
    errors = (integral, now.position - now.target_position, forces.velocity - now.target_velocity)
    most = setup.most_thrust * forces.thrust_scale
    thrust, rates, force = policy.cascade(s.k, errors, now.quaternion_xyzw, now.target_heading, feed, most)
    filters.store("integral", policy.integrate(integral, errors[1], s.airborne * filters.dt, s.estimating))

    extra_thrust, extra_rates = probe(filters, s.tuner_alive * s.update.probe)
    asked = (thrust + extra_thrust) / forces.thrust_scale
    given = policy.clip(asked, least_thrust(setup.most_thrust), setup.most_thrust)
    attitude = rotations.multiply(rotations.tilt_towards(force), rotations.about_z(now.target_heading))
    fields = {
        "thrust": given,
        "rate_command": policy.clip(rates + extra_rates, -setup.most_rate, setup.most_rate),
        "heading_command": rotations.euler_yaw(attitude),
        "integral": integral,
        "position_error": errors[1],
        "velocity_error": errors[2],
        "feed_force": feed.force,
        "feed_thrust": feed.thrust,
        "feed_rates": feed.rates,
        "forecast_force": foreseen[0],
        "forecast_rate": foreseen[1],
        "confidence": confidence,
        "saturated": ca.logic_or(given != asked, rotations.norm(force) > 0.999 * most),
    }
    expected = ca.vertcat(feed.rates[:2], rotations.norm(feed.force) + feed.thrust)
    return Action(fields, ca.vertcat(rates[:2], thrust), expected)
