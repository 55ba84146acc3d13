"""The control law that flies as a `Problem`, on two models of the vehicle.

Both are linearised about each step record, which is their input. The attitude's state is a small turn away
from the recorded one, in the world frame, so nothing is singular at any heading.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.quadrotor import gains, policy, rotations
from ocp_ros.quadrotor.control.anticipation import anticipate
from ocp_ros.quadrotor.law import CASCADE, CONSTANTS, Law
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.thesis import COST_WEIGHTS

INPUTS = Layout(
    record=RECORD.size,
    dt=1,
    loop=len(Loop._fields),
    thrust_gain=1,  # True thrust scale over the one that the controller divides by.
    root_weights=len(COST_WEIGHTS),
    most_thrust=1,
    ideal=1,
    estimating=1,
    constants=CONSTANTS.size,
)
_ACTION = Layout(thrust=1, rates=3)
_MEASURED = ("integral", "position_error", "velocity_error", "turn", "body_rates")


def _published(s: SimpleNamespace) -> list[ca.SX]:
    """Equation 5.18 and its cost: commands act at once, so more gain always looks better."""
    x, dt, store = s.x, s.filters.dt, s.filters.store
    torque = policy.angular_acceleration(s.k, s.u.rates, x.body_rates)
    # Euler's rule diverges at a radio's 10 ms, which would be unfair, so there the rate loop is exact.
    exact = (1 - ca.exp(-dt * s.k.rate)) * (s.u.rates - x.body_rates)
    store("position_error", x.position_error + dt * x.velocity_error)
    store("velocity_error", x.velocity_error + dt * s.u.thrust * rotations.rotate(s.attitude, rotations.UP))
    store("turn", x.turn + dt * s.rotation @ x.body_rates)
    store("body_rates", x.body_rates + ca.if_else(s.w.ideal, dt * torque, exact))
    return [x.position_error, x.velocity_error, x.body_rates - s.record.feed_rates, s.u.thrust, torque]


def _lagged(s: SimpleNamespace) -> list[ca.SX]:
    """The same vehicle behind the identified delay, motor lag, rate loop and velocity filter.

    Its cost charges for feedback alone: the thrust and rates that the reference needs are free.
    """
    x, record, filters, dt = s.x, s.record, s.filters, s.filters.dt
    loop = s.law.feedback(Loop(*ca.vertsplit(s.w.loop)), s.k.rate[0])
    loop = loop._replace(rate_gain=ca.if_else(s.w.ideal, s.k.rate, loop.rate_gain))
    # Delays and lags are linear, so their states can be departures from the record, which are zero.
    flown = record.thrust * record.thrust_scale
    thrust = s.w.thrust_gain * (flown + loop.thrust(filters, s.u.thrust - flown))
    arrived = record.rate_command + filters.delay("rate_delay", s.u.rates - record.rate_command, loop.delay)
    acceleration = loop.acceleration(filters, arrived, x.body_rates, (1 - s.w.ideal) * GYRO_LAG)
    turned = dt * s.rotation @ (x.body_rates + dt / 2 * acceleration - record.body_rates)
    axis = s.rotation[:, 2] + ca.cross(x.turn + turned / 2, s.rotation[:, 2])
    velocity = filters.recall("velocity", ca.DM.zeros(3))
    faster = filters.store("velocity", velocity + dt * (thrust * axis - record.drag * velocity))
    filters.store("position_error", x.position_error + dt * (velocity + faster) / 2)
    filters.store(
        "velocity_error", faster + (x.velocity_error - faster) * ca.exp(-dt / (loop.velocity_lag + 1e-9))
    )
    filters.store("turn", x.turn + turned)
    filters.store("body_rates", x.body_rates + dt * acceleration)
    thrust_feedback = s.u.thrust - rotations.norm(record.feed_force) - record.feed_thrust
    return [x.position_error, x.velocity_error, s.u.rates - record.feed_rates, thrust_feedback, acceleration]


def _problem(
    vehicle: Callable[[SimpleNamespace], list[ca.SX]], law: Law = CASCADE, of_gains: bool = True
) -> Problem:
    inputs, action = ca.SX.sym("w", INPUTS.size), ca.SX.sym("u", _ACTION.size)
    lower, upper = (gains.LOWER, gains.UPPER) if of_gains else (np.zeros(2), np.ones(2))
    theta, w = ca.SX.sym("theta", lower.size), INPUTS.split(inputs)
    record, filters = RECORD.split(w.record), Filters(w.dt)
    rotation, u = rotations.matrix(record.quaternion_xyzw), _ACTION.split(action)
    k = policy.Gains.from_log(theta if of_gains else record.log_gains)
    feed = policy.FeedForward(record.feed_force, record.feed_thrust, record.feed_rates)
    if not of_gains:
        feed = anticipate(
            feed, theta - record.confidence, record.forecast_force, record.forecast_rate, rotation
        )
    x = SimpleNamespace(**{name: filters.recall(name, ca.DM.zeros(3)) for name in _MEASURED})
    attitude = rotations.multiply(ca.vertcat(x.turn / 2, 1), record.quaternion_xyzw)
    s = SimpleNamespace(
        x=x, u=u, w=w, k=k, record=record, filters=filters, attitude=attitude, rotation=rotation, law=law
    )
    thrust, rates = law.policy(s, feed)
    errors = vehicle(s)
    return Problem(
        state=filters.old,
        action=action,
        parameters=theta,
        inputs=inputs,
        observer=filters.layout.join(**{name: getattr(record, name) for name in _MEASURED if name != "turn"}),
        policy=_ACTION.join(thrust=thrust, rates=rates),
        dynamics=filters.new,
        residuals=[
            weight * error for weight, error in zip(ca.vertsplit(w.root_weights), errors, strict=True)
        ],
        initial=lower,
        lower=lower,
        upper=upper,
    )


def published_problem() -> Problem:
    """The model that the thesis's tuners differentiate."""
    return _problem(_published)


def lagged_problem(law: Law = CASCADE) -> Problem:
    """The model that the guarded tuner differentiates."""
    return _problem(_lagged, law)


def confidence_problem() -> Problem:
    """The same model, with the confidences in a forecast as its parameters."""
    return _problem(_lagged, of_gains=False)
