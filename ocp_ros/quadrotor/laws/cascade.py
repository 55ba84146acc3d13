"""The thesis's cascade, flown over the radio: feed-forward, feedback, probe and limits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains, policy, rotations
from ocp_ros.quadrotor.control import softening
from ocp_ros.quadrotor.control.anticipation import anticipate, unestimated
from ocp_ros.quadrotor.control.feed_forward import feed_forward
from ocp_ros.quadrotor.control.inner_feedback import InnerGains, feedback_slope, spin_error
from ocp_ros.quadrotor.control.probe import probe
from ocp_ros.quadrotor.estimation.forces import Forces
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.laws.context import ModelContext, RecordedStep, StepContext
from ocp_ros.quadrotor.laws.law import CONSTANTS, Action, Actuation, least_thrust
from ocp_ros.quadrotor.laws.limits import PerTerm, TuningLimits
from ocp_ros.quadrotor.loop import Loop, lossless_delay
from ocp_ros.settings import Config

_LIMITS = TuningLimits(
    # At ten steps a second, a gain can double in half a second.
    largest_step=PerTerm(integral=0.14, position=0.14, velocity=0.14, attitude=0.14, rate=0.14),
    # Every loop slows, and the outer ones most: they must stay slower than the inner.
    back_off=PerTerm(integral=0.4, position=0.55, velocity=0.75, attitude=0.82, rate=1.0),
)
_CONFIDENCE_SMOOTHING = 0.1  # s: the tuner's interval, so that its steps do not jolt the command.
_ERROR_MEMORY = 1.5  # s: as long as the tuner averages its cost.
_STEEPEST_FEEDBACK = 100.0  # rad/s² and m/s³: more than the vehicle could follow.
_TILT_SHARE = 0.97  # Of `safety.max_tilt`: the rest is for the attitude loop's overshoot.


def most_slope(config: Mapping[str, Any]) -> float:
    """Return the tangent of the largest tilt that the cascade asks for."""
    return math.tan(_TILT_SHARE * config["safety.max_tilt"])


@dataclass(frozen=True)
class Cascade:
    """The host closes the position and attitude loops, and sends thrust and body rates."""

    limits: TuningLimits = _LIMITS
    runs_on_board: ClassVar[bool] = False
    known_loop_fields: ClassVar[tuple[str, ...]] = ()

    def starting_log_gains(self, config: Config) -> Array:
        return gains.starting(config)

    def constants(self, config: Mapping[str, Any], record: Array | None = None) -> tuple[float, ...]:
        return (0.0,) * CONSTANTS.size

    def act(self, step: StepContext) -> Action:
        filters = step.filters
        sample = step.sample
        setup = step.setup
        forces = step.forces

        loop_to_lead = step.loop if step.estimating else None
        feed = feed_forward(filters, sample, step.rotation, forces, loop_to_lead, step.period)
        confidence = filters.low_pass("confidence", step.forecast_confidence, _CONFIDENCE_SMOOTHING)
        forecast_force, forecast_rate = unestimated(filters, setup.forecast, sample.time, step.loop, forces)
        forecast_force *= step.estimating
        forecast_rate *= step.estimating
        feed = anticipate(feed, confidence, forecast_force, forecast_rate, step.rotation)

        speed = softening.current_speed(filters, step.gains, step.airborne, step.estimating)
        flown = softening.softened(step.gains, speed)
        integral = filters.recall("integral", ca.DM.zeros(3))
        rate_error = sample.body_rates[:2] - feed.gyro
        position_error, velocity_error = _centre_errors(step, feed.force, rate_error)
        most_force = _most_force(forces, forces.curve, setup.most_thrust)
        thrust, rates, force = policy.cascade(
            flown,
            (integral, position_error, velocity_error),
            sample.quaternion_xyzw,
            sample.target_heading,
            feed,
            policy.Reach(most_force, setup.most_slope),
        )
        thesis = Actuation(thrust, rates)
        inner = _inner_gains(step.log_gains, flown, speed, step.loop, step.estimating)
        acceleration_error = spin_error(filters, rate_error)
        outer = _outer_feedback(thesis, feed, step.rotation[:, 2])
        feedback = inner.feedback(outer, rate_error, acceleration_error)
        # A jump has no slope.
        slope = policy.clip(feedback_slope(filters, feedback), -_STEEPEST_FEEDBACK, _STEEPEST_FEEDBACK)
        thrust, rates = _added(thesis, inner.led(feedback, slope) - outer)
        time_aloft = step.airborne * filters.dt
        filters.store("integral", policy.integrate(integral, position_error, time_aloft, step.estimating))

        probe_thrust, probe_rates = probe(filters, step.probe_strength)
        wanted_thrust = forces.curve.command((thrust + probe_thrust) / forces.thrust_scale)
        sent_thrust = policy.clip(wanted_thrust, least_thrust(setup.most_thrust), setup.most_thrust)
        force_is_limited = rotations.norm(force) > 0.999 * most_force
        saturated = ca.logic_or(sent_thrust != wanted_thrust, force_is_limited)
        # With no estimator the law is the published one, which never softens.
        rate_feedback = step.estimating * feedback[:2]
        softening.update_speed(filters, speed, step.gains, rate_feedback, saturated, step.strain)
        # In the units of a steady vehicle, so that a swinging estimate of the thrust scale shows too.
        steady_thrust = forces.steady_thrust_scale * forces.curve.thrust(sent_thrust) - probe_thrust
        tilt = rotations.tilt_towards(force)
        wanted_attitude = rotations.multiply(tilt, rotations.about_z(sample.target_heading))
        return Action(
            record_fields={
                "thrust": sent_thrust,
                "rate_command": policy.clip(rates + probe_rates, -setup.most_rate, setup.most_rate),
                "heading_command": rotations.wrapped(
                    rotations.euler_yaw(wanted_attitude) + step.heading_offset
                ),
                "integral": integral,
                "position_error": position_error,
                "velocity_error": velocity_error,
                "feed_force": feed.force,
                "feed_thrust": feed.thrust,
                "feed_rates": feed.rates,
                "forecast_force": forecast_force,
                "forecast_rate": forecast_rate,
                "confidence": confidence,
                "rate_error": rate_error,
                "spin_error": acceleration_error,
                "feedback": feedback,
                "feedback_slope": slope,
                "saturated": saturated,
                "tilt_limited": rotations.norm(force[:2]) > 0.999 * setup.most_slope * force[2],
                "error_power": filters.low_pass("error_power", ca.sumsqr(position_error), _ERROR_MEMORY),
                "cascade_speed": speed,
            },
            motion=ca.vertcat(feed.gyro + feedback[:2], steady_thrust),
            expected_motion=ca.vertcat(feed.gyro, _expected_thrust(feed, step)),
        )

    def model_policy(self, model: ModelContext) -> Actuation:
        """The filters are linear, so their states can be departures from the record, which are zero."""
        filters = model.filters
        record = model.record
        thesis = thesis_policy(model)
        flown = softening.softened(model.gains, record.cascade_speed)
        inner = _inner_gains(model.log_gains, flown, record.cascade_speed, model.loop, model.estimating)
        extra_rates = model.state.body_rates[:2] - record.body_rates[:2]
        axis = rotations.rotate(model.quaternion_xyzw, rotations.UP)
        outer = _outer_feedback(thesis, model.feed_forward, axis)
        feedback = inner.feedback(
            outer, record.rate_error + extra_rates, record.spin_error + spin_error(filters, extra_rates)
        )
        slope = record.feedback_slope + feedback_slope(filters, feedback - record.feedback)
        return _added(thesis, inner.led(feedback, slope) - outer)

    def arrived_command(self, filters: Filters, record: RecordedStep, loop: Loop) -> Actuation:
        """The last step's command, late by the radio's delay.

        The rates are probed at higher frequencies than the thrust, so their delay has more Padé sections.
        """
        sent_rates = filters.previous("rate_command", record.rate_command[:2])
        sent_thrust = filters.previous("thrust", record.thrust)
        rates = lossless_delay(filters, "rate_delay", sent_rates, loop.delay, sections=4)
        thrust = lossless_delay(filters, "thrust_delay", sent_thrust, loop.delay, sections=2)
        return Actuation(thrust, rates)

    def feedback_loop(self, loop: Loop, rate_gain_xy: Any) -> Loop:
        return loop

    def stiffness(self, thrust_scale: float) -> float:
        """The command is divided by the thrust scale, so the gains mean the same at any mass."""
        return 1.0

    def attitude_integral(self, gains: Array, constants: Sequence[float]) -> tuple[Any, float]:
        return 0.0, 0.0


def thesis_policy(model: ModelContext) -> Actuation:
    """Return what the thesis's ten gains command in a tuner's model, and advance its integral."""
    state = model.state
    record = model.record
    next_integral = policy.integrate(state.integral, state.position_error, model.filters.dt, model.estimating)
    model.filters.store("integral", next_integral)
    most_force = _most_force(record, record.thrust_curve, model.most_thrust)
    thrust, rates, _ = policy.cascade(
        softening.softened(model.gains, record.cascade_speed),
        (state.integral, state.position_error, state.velocity_error),
        model.quaternion_xyzw,
        record.target_heading,
        model.feed_forward,
        policy.Reach(most_force, model.most_slope),
    )
    return Actuation(thrust, rates)


def _expected_thrust(feed: policy.FeedForward, step: StepContext) -> ca.SX:
    """Return the feed-forward's thrust without the estimated vertical force, which may itself oscillate."""
    forces = step.forces
    unestimated_force = feed.force + forces.bias[2] * rotations.UP
    return rotations.norm(unestimated_force) + feed.thrust + step.loop.motor_lag * forces.change[2]


def _most_force(estimate: Forces | RecordedStep, curve: ThrustCurve, most_thrust: ca.SX) -> ca.SX:
    """Return what full thrust gives. A dip of the thrust scale is saturation, and must not lower it."""
    return ca.fmax(estimate.thrust_scale, estimate.steady_thrust_scale) * curve.thrust(most_thrust)


def _centre_errors(step: StepContext, feed_force: ca.SX, rate_error: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return the errors of the centre of mass in position and velocity.

    The tracked point swings with every correction of the tilt, and feedback on that would ring.
    """
    sample = step.sample
    height = step.forces.height
    tilt_error = step.rotation[:, 2] - feed_force / rotations.norm(feed_force)
    swing_error = step.rotation @ ca.cross(ca.vertcat(rate_error, 0), rotations.UP)
    return (
        sample.position - sample.target_position - height * tilt_error,
        sample.velocity - sample.target_velocity - height * swing_error,
    )


def _inner_gains(
    log_gains: ca.SX, cascade: policy.Gains, speed: ca.SX, loop: Loop, estimating: Any
) -> InnerGains:
    """With no estimator the law is the published one, which knows of no delay."""
    tilt_bandwidth = cascade.attitude[0] / cascade.rate[0]
    inner = InnerGains.of(log_gains, estimating * tilt_bandwidth, loop)
    return inner._replace(rate=speed * inner.rate, spin=speed * inner.spin)


def _outer_feedback(command: Actuation, feed: policy.FeedForward, thrust_axis: ca.SX) -> ca.SX:
    """Return the part of the roll rate, pitch rate and thrust that is not feed-forward."""
    thrust = command.thrust - ca.dot(feed.force, thrust_axis) - feed.thrust
    return ca.vertcat((command.rates - feed.rates)[:2], thrust)


def _added(command: Actuation, extra: ca.SX) -> Actuation:
    return Actuation(command.thrust + extra[2], command.rates + ca.vertcat(extra[:2], 0))
