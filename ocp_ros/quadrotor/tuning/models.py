"""The control law that flies as a `Problem`, on two models of the vehicle.

Both are linearised about each step record, which is their input. The attitude's state is a small turn away
from the recorded one, in the world frame, so nothing is singular at any heading.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import NamedTuple

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.quadrotor import gains, policy, rotations
from ocp_ros.quadrotor.control.anticipation import anticipate
from ocp_ros.quadrotor.laws import CASCADE
from ocp_ros.quadrotor.laws.cascade import thesis_policy
from ocp_ros.quadrotor.laws.context import ModelContext, ModelState, RecordedStep, read
from ocp_ros.quadrotor.laws.law import CONSTANTS, Actuation, Law
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.thesis import COST_WEIGHTS

# What a model is given at each step. `ModelContext` describes the fields.
INPUTS = Layout(
    record=RECORD.size,
    dt=1,
    loop=len(Loop._fields),
    thrust_gain=1,
    root_weights=len(COST_WEIGHTS),  # The square root of the weight on each of `_Residuals`.
    most_thrust=1,
    most_slope=1,
    ideal=1,
    estimating=1,
    constants=CONSTANTS.size,
)
_ACTION = Layout(thrust=1, rates=3)
# The RMS feedback that leaves the motors enough for the trajectory.
_LARGE_RATES = (0.1, 0.85)  # rad/s, with no thrust to spare and with plenty.
_THRUST_PER_RATE = 3.0  # m/s² that the motors need, at the peaks, for each rad/s of it.
_LARGE_THRUST = 2.0  # m/s²
_RECORDED_STATES = ("integral", "position_error", "velocity_error", "body_rates")


class _Residuals(NamedTuple):
    """What the cost squares, in the order of `COST_WEIGHTS`."""

    position: ca.SX
    velocity: ca.SX
    rate: ca.SX
    thrust: ca.SX
    torque: ca.SX


def _instant_vehicle(model: ModelContext, command: Actuation, law: Law) -> _Residuals:
    """Equation 5.18 and its cost: commands act at once, so more gain always looks better."""
    state = model.state
    filters = model.filters
    dt = filters.dt
    thrust_axis = rotations.rotate(model.quaternion_xyzw, rotations.UP)
    torque = policy.angular_acceleration(model.gains, command.rates, state.body_rates)
    # Euler's rule diverges at a radio's 10 ms, which would be unfair, so there the rate loop is exact.
    exact_change = (1 - ca.exp(-dt * model.gains.rate)) * (command.rates - state.body_rates)
    filters.store("position_error", state.position_error + dt * state.velocity_error)
    filters.store("velocity_error", state.velocity_error + dt * command.thrust * thrust_axis)
    filters.store("turn", state.turn + dt * model.recorded_rotation @ state.body_rates)
    filters.store("body_rates", state.body_rates + ca.if_else(model.ideal, dt * torque, exact_change))
    return _Residuals(
        position=state.position_error,
        velocity=state.velocity_error,
        rate=state.body_rates - model.record.feed_rates,
        thrust=command.thrust,
        torque=torque,
    )


def _lagged_vehicle(model: ModelContext, command: Actuation, law: Law) -> _Residuals:
    """The same vehicle behind the identified delay, motor lag, rate loop and velocity filter.

    Its cost charges for feedback alone: the thrust and rates that the reference needs are free.
    """
    state = model.state
    record = model.record
    filters = model.filters
    dt = filters.dt
    loop = law.feedback_loop(model.loop, model.gains.rate[0])
    loop = loop._replace(rate_gain=ca.if_else(model.ideal, model.gains.rate, loop.rate_gain))

    # Delays and lags are linear, so their states can be departures from the record, which are zero.
    recorded_thrust = record.thrust * record.thrust_scale
    thrust = model.thrust_gain * (recorded_thrust + loop.thrust(filters, command.thrust - recorded_thrust))
    extra_rates = filters.delay("rate_delay", command.rates - record.rate_command, loop.delay)
    extra_rates = loop.kicked(filters, extra_rates)
    gyro_lag = (1 - model.ideal) * GYRO_LAG
    angular_acceleration = loop.acceleration(
        filters, record.rate_command + extra_rates, state.body_rates, gyro_lag
    )
    mean_rates = state.body_rates + dt / 2 * angular_acceleration
    turned = dt * model.recorded_rotation @ (mean_rates - record.body_rates)
    recorded_axis = model.recorded_rotation[:, 2]
    thrust_axis = recorded_axis + ca.cross(state.turn + turned / 2, recorded_axis)

    # The true velocity's error. The law sees it only through the velocity filter.
    velocity = filters.recall("velocity", ca.DM.zeros(3))
    next_velocity = velocity + dt * (thrust * thrust_axis - record.drag * velocity)
    filter_memory = ca.exp(-dt / (loop.velocity_lag + 1e-9))
    filters.store("velocity", next_velocity)
    filters.store("position_error", state.position_error + dt * (velocity + next_velocity) / 2)
    filters.store("velocity_error", next_velocity + (state.velocity_error - next_velocity) * filter_memory)
    filters.store("turn", state.turn + turned)
    filters.store("body_rates", state.body_rates + dt * angular_acceleration)
    return _Residuals(
        position=state.position_error,
        velocity=state.velocity_error,
        rate=command.rates - record.feed_rates,
        thrust=command.thrust - rotations.norm(record.feed_force) - record.feed_thrust,
        torque=angular_acceleration,
    )


def _context(inputs: ca.SX, log_gains: ca.SX | None, confidence: ca.SX | None) -> ModelContext:
    """Return the model with these gains and confidences in a forecast. None stands for the recorded ones."""
    record = read(RecordedStep, RECORD, inputs[INPUTS.record])
    rotation = rotations.matrix(record.quaternion_xyzw)
    filters = Filters(inputs[INPUTS.dt])
    state = ModelState(*(filters.recall(field.name, ca.DM.zeros(3)) for field in fields(ModelState)))
    log_gains = record.log_gains if log_gains is None else log_gains
    feed = policy.FeedForward(record.feed_force, record.feed_thrust, record.feed_rates)
    if confidence is not None:
        extra_confidence = confidence - record.confidence
        feed = anticipate(feed, extra_confidence, record.forecast_force, record.forecast_rate, rotation)
    return ModelContext(
        filters=filters,
        record=record,
        recorded_rotation=rotation,
        state=state,
        quaternion_xyzw=rotations.multiply(ca.vertcat(state.turn / 2, 1), record.quaternion_xyzw),
        log_gains=log_gains,
        gains=policy.Gains.from_log(log_gains),
        feed_forward=feed,
        loop=Loop(*ca.vertsplit(inputs[INPUTS.loop])),
        thrust_gain=inputs[INPUTS.thrust_gain],
        most_thrust=inputs[INPUTS.most_thrust],
        most_slope=inputs[INPUTS.most_slope],
        ideal=inputs[INPUTS.ideal],
        estimating=inputs[INPUTS.estimating],
        constants=inputs[INPUTS.constants],
    )


def _charging_large_feedback(root_weights: _Residuals, model: ModelContext) -> _Residuals:
    """Raise the weights on the feedback, so that a large one costs as much as the error, whatever that is.

    Where the error is centimetres of a sensor's noise, any effort would otherwise look cheap.
    """
    record = model.record
    error_cost = root_weights.position**2 * record.error_power
    spare_thrust = record.steady_thrust_scale * record.thrust_curve.thrust(model.most_thrust) - GRAVITY
    large_rates = policy.clip(spare_thrust / _THRUST_PER_RATE, *_LARGE_RATES)
    return root_weights._replace(
        rate=ca.sqrt(root_weights.rate**2 + error_cost / large_rates**2),
        thrust=ca.sqrt(root_weights.thrust**2 + error_cost / _LARGE_THRUST**2),
    )


def _problem(
    vehicle: Callable[[ModelContext, Actuation, Law], _Residuals],
    policy_of: Callable[[ModelContext], Actuation],
    law: Law,
    of_gains: bool = True,
) -> Problem:
    """Return the problem of tuning the log gains, or else the two confidences in a forecast."""
    lower = gains.LOWER if of_gains else np.zeros(2)
    upper = gains.UPPER if of_gains else np.ones(2)
    inputs = ca.SX.sym("inputs", INPUTS.size)
    action = ca.SX.sym("action", _ACTION.size)
    parameters = ca.SX.sym("parameters", lower.size)
    model = _context(inputs, parameters, None) if of_gains else _context(inputs, None, parameters)

    command = policy_of(model)
    residuals = vehicle(model, Actuation(action[_ACTION.thrust], action[_ACTION.rates]), law)
    root_weights = ca.vertsplit(inputs[INPUTS.root_weights])
    if vehicle is _lagged_vehicle:
        root_weights = _charging_large_feedback(_Residuals(*root_weights), model)
    recorded_state = {name: getattr(model.record, name) for name in _RECORDED_STATES}
    return Problem(
        state=model.filters.old,
        action=action,
        parameters=parameters,
        inputs=inputs,
        observer=model.filters.layout.join(**recorded_state),
        policy=_ACTION.join(thrust=command.thrust, rates=command.rates),
        dynamics=model.filters.new,
        residuals=[weight * residual for weight, residual in zip(root_weights, residuals, strict=True)],
        initial=lower,
        lower=lower,
        upper=upper,
    )


def published_problem() -> Problem:
    """The model that the thesis's tuners differentiate."""
    return _problem(_instant_vehicle, thesis_policy, CASCADE)


def lagged_problem(law: Law = CASCADE) -> Problem:
    """The model that the guarded tuner differentiates."""
    return _problem(_lagged_vehicle, law.model_policy, law)


def confidence_problem() -> Problem:
    """The same model, with the confidences in a forecast as its parameters."""
    return _problem(_lagged_vehicle, CASCADE.model_policy, CASCADE, of_gains=False)
