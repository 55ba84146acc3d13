"""Dead reckoning beside the estimate, on what cannot be wrong in the same way.

The attitude R is carried on the gyro. The velocity is carried twice, by two witnesses:

    felt:       v̇ = R f − g e_z + b                       f is the accelerometer's specific force
    modelled:   v̇ = R e_z g T(u)/T(hover) − g e_z − d v + b     u is the thrust command, delayed and lagged

While the estimate is trusted, it slowly corrects R, each v and each bias b. What it must correct is the
evidence against it. Once it is not, the same equations run free.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.layouts import RECKONED, Aid, Footing, Positioning, RateSource
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.rotations import UP
from ocp_ros.quadrotor.signals import GRAVITY

GAP = 0.055  # s: over a longer step, two samples of the gyro say too little about the turn between them.
_ATTITUDE_GAIN = 0.7  # 1/s: slow, so that a fault shows before it is followed, yet far above a gyro's drift.
_FALLBACK_GAIN = 1.5  # 1/s, without the gyro: the most that is stable on reports that are half a second late.
_SKIDDING_GAIN = 15.0  # 1/s, while the floor may knock the vehicle between two samples of the gyro.
_BANDWIDTH = 1.5  # rad/s, of each witness's observer: it learns a change of the wind in about 2 s.
_FIRST_HASTE = 1.5  # Times that bandwidth more at lift-off,
_NOVICE_TIME = 1.0  # fading over so many s.
# Sideways, the accelerometer's bias stands for an error of the tilt, which moves. Its own offset hardly does.
_VERTICAL_BIAS_SHARE = 0.25  # Of the rate at which the bias is learned.
_STEADY_BIAS_TIME = 1.0  # s over which the model's bias is averaged, for when it runs free.
_DAMPING = 0.8  # Of each observer: no overshoot to speak of.
_PUSH_SMOOTHING = 0.25  # s: longer than any motor's lag, since a descent feeds the push back.
_LEAN_SMOOTHING = 0.7  # s: a wind's part of the reported tilt's error stays, and a lap's averages out.
_LEAST_DRAG = 0.2  # 1/s: a fit may give less, but no small quadrotor has it.
_MOST_DRAG = 1.2  # 1/s: a Crazyflie that carries a sail.
# A real gyro's integral strays while the vehicle turns, by its scale's error and its stamps'.
_DOUBT_PER_RATE = 0.6  # Of a limit, for each rad/s,
_FAST_TURN = 1.5  # up to this many,
_TURN_MEMORY = 1.0  # over so many s.
_NEW_HEADING = 0.3  # rad in one step: a single marker's heading has just been found,
_HEADING_UPSET = 1.0  # and the estimate's velocity may be off by so many m/s until it has settled.
_KNOCK = 5.0  # m/s² from one sample to the next: the floor or a string, and too short to be sampled well.
_TURNING = 0.02  # rad/s: more than a standing gyro's offset.
_LEAST_FORCE = 1.0  # m/s²: keeps the felt hover thrust finite in free fall.


class Rates(NamedTuple):
    """The mean body rates over the step, by each source. A source that is missing repeats the next."""

    gyro: ca.SX
    attitude: ca.SX
    commands: ca.SX
    measured: ca.SX  # Whether all three are there.


class Reckoning(NamedTuple):
    """One step. The errors are the estimate less the reckoning."""

    reckoned: ca.SX  # Laid out as `RECKONED`.
    rates: Rates
    judged: ca.SX  # Whether there is an estimate, and it follows on from the last.
    has_force: ca.SX
    attitude_error: ca.SX  # rad, world frame.
    felt_error: ca.SX  # m/s
    modelled_error: ca.SX
    felt_velocity: ca.SX
    modelled_velocity: ca.SX
    lift: ca.SX  # m/s²: what the thrust should give.
    felt_offset: ca.SX  # m/s², world frame: what the accelerometer lacks, if the estimate is right.
    acceleration: ca.SX  # m/s², by the better witness.
    modelled_acceleration: ca.SX
    force_change: ca.SX  # m/s² from the accelerometer's last sample to this one.
    push: ca.SX  # As in `RECKONED`.
    unfelt: ca.SX  # m/s that the accelerometer may have missed in this step, if it was a gap or a knock.
    gyro_doubt: ca.SX  # The factor on every limit that rests on the gyro's integral.


def reckon(filters: Filters, reading: Any, trust: Any) -> Reckoning:
    """Write one step, from a `READING` and a `TRUST` by field."""
    dt = filters.dt
    loop = Loop(*ca.vertsplit(trust.loop))
    present = timing.in_range(reading.position)
    judged = present * filters.previous("had_estimate", present)
    has_aid = trust.aid != Aid.NONE
    aided = present * has_aid
    # After a silence the estimate is simply taken up again, and so is one that touches the floor.
    resumed = aided * ca.logic_or(ca.logic_not(judged), reading.footing == Footing.NEAR_FLOOR)

    stood = filters.recall("standing", 1)
    rates = _rates(filters, reading, loop, stood)
    last_attitude = filters.recall("attitude", reading.quaternion_xyzw)
    attitude = rotations.multiply(last_attitude, rotations.exp(dt * _chosen(rates, trust, aided, dt)))
    turn = rotations.multiply(reading.quaternion_xyzw, rotations.conjugate(attitude))
    # A single marker's heading is taken up as soon as it is found. That of the reports is never taken.
    found = aided * (reading.positioning == Positioning.MARKER)
    ignored = aided * (trust.aid == Aid.REPORTS)
    twist = rotations.about_z(ca.if_else(ca.logic_or(found, ignored), rotations.twist(turn), 0))
    attitude = ca.if_else(found, rotations.multiply(twist, attitude), attitude)
    turn = ca.if_else(
        found,
        rotations.multiply(turn, rotations.conjugate(twist)),
        rotations.multiply(rotations.conjugate(twist), turn),
    )
    reoriented = found * (ca.fabs(rotations.twist(twist)) > _NEW_HEADING)
    attitude_error = ca.if_else(present, rotations.log(turn + ca.DM([0, 0, 0, 1e-12])), 0)
    gain = ca.if_else(trust.aid == Aid.REPORTS, _FALLBACK_GAIN, _ATTITUDE_GAIN)
    gain = ca.if_else(reading.footing < Footing.FLYING, _SKIDDING_GAIN, gain)
    share = ca.if_else(resumed, 1, aided * gain * ca.fmin(dt, GAP))
    attitude = rotations.multiply(rotations.exp(share * attitude_error), attitude)
    attitude = filters.store("attitude", attitude / ca.norm_2(attitude))
    rotation = rotations.matrix(attitude)

    hover = ca.if_else(has_aid, reading.hover, trust.hover)
    drag = clip(ca.if_else(has_aid, reading.drag, trust.drag), _LEAST_DRAG, _MOST_DRAG)
    bend = ca.if_else(has_aid, reading.thrust_bend, trust.thrust_bend)
    thrust = loop.thrust(filters, reading.thrust)
    lift = GRAVITY * ca.fmax(ThrustCurve(bend, hover).thrust(thrust), 0) / hover
    axis = (rotation[:, 2] + filters.previous("thrust_axis", rotation[:, 2])) / 2
    by_thrust = lift * axis - GRAVITY * UP
    # The floor holds the model until the vehicle is seen to lift off or, unseen, until it must have.
    standing = (reading.footing == Footing.STANDING) * ca.logic_or(aided, thrust < hover)
    standing = filters.store("standing", stood * standing)

    modelled = _Witness(filters, "modelled", reading.velocity)
    # What a new weighing takes from the lift, the bias no longer needs to stand for.
    reweighed = aided * ca.logic_not(standing) * (hover / filters.previous("hover", hover) - 1)
    steady_bias = filters.recall("steady_bias", ca.DM.zeros(3)) + reweighed * GRAVITY * UP
    bias = ca.if_else(aided, modelled.bias, steady_bias)
    modelled_acceleration = (by_thrust - drag * modelled.velocity + bias) * ca.logic_not(standing)
    # The wind and the weight are unknown at lift-off, so the model first learns quickly.
    haste = 1 + _FIRST_HASTE * filters.store(
        "novice", ca.if_else(standing, 1, filters.recall("novice", 1) * (1 - dt / _NOVICE_TIME))
    )
    modelled.advance(modelled_acceleration, aided, ca.logic_or(resumed, aided * standing), haste * _BANDWIDTH)

    has_force = timing.in_range(reading.specific_force) * (ca.sumsqr(reading.specific_force) > 0)
    force = ca.if_else(has_force, rotation @ reading.specific_force, 0)
    has_force *= filters.previous("had_force", has_force)
    last_force = filters.previous("force", force)
    change = rotations.norm(force - last_force)
    unfelt = has_force * ca.logic_or(dt > GAP, change > _KNOCK) * dt * change
    unfelt += reoriented * _HEADING_UPSET
    force = (force + last_force) / 2
    felt = _Witness(filters, "felt", reading.velocity)
    felt_acceleration = ca.if_else(has_force, force - GRAVITY * UP + felt.bias, modelled_acceleration)
    bias_share = ca.vertcat(1, 1, _VERTICAL_BIAS_SHARE)
    felt.advance(
        felt_acceleration,
        aided,
        ca.logic_or(reoriented, aided * ca.logic_not(judged * has_force)),
        _BANDWIDTH,
        bias_share,
    )

    by_accelerometer = trust.accelerometer * has_force
    # The model runs free on the mean of what it lacks, since a descent is not like the last manoeuvre.
    # The accelerometer shows that at once, also in the seconds after a take-off.
    lacking = felt_acceleration - (by_thrust - drag * modelled.velocity)
    lacking = ca.if_else(by_accelerometer * reading.thrust_known, lacking, modelled.bias) * ca.logic_not(
        standing
    )
    learning = aided * haste * ca.fmin(dt, GAP) / _STEADY_BIAS_TIME
    filters.store("steady_bias", steady_bias + learning * (lacking - steady_bias))
    velocity = ca.if_else(trust.accelerometer, felt.velocity, modelled.velocity)
    travelled = filters.recall("position", reading.position) + dt * velocity
    acceleration = ca.if_else(by_accelerometer, felt_acceleration, modelled_acceleration)
    recent = filters.low_pass("recent", ca.vertcat(thrust, ca.norm_2(force)), _PUSH_SMOOTHING / 4)
    # With an unknown thrust, all that the accelerometer feels along the body's z is taken for thrust.
    felt_lift = ca.if_else(by_accelerometer * ca.logic_not(reading.thrust_known), ca.dot(force, axis), lift)
    pushing = (acceleration + GRAVITY * UP - felt_lift * axis) * ca.logic_not(standing)
    push = filters.low_pass("push", pushing, _PUSH_SMOOTHING)
    reckoned = RECKONED.join(
        position=filters.store("position", ca.if_else(aided, reading.position, travelled)),
        velocity=ca.if_else(aided * (trust.rate_source != RateSource.COMMANDS), reading.velocity, velocity),
        quaternion_xyzw=attitude,
        push=push,
        reported_lean=_reported_lean(filters, reading, rotation[:, 2], aided),
        felt_hover=GRAVITY * recent[0] / ca.fmax(recent[1], _LEAST_FORCE),
    )
    turning = filters.low_pass("turning", ca.fmin(rotations.norm(rates.gyro[:2]), _FAST_TURN), _TURN_MEMORY)
    return Reckoning(
        reckoned=reckoned,
        rates=rates,
        judged=judged,
        has_force=has_force,
        attitude_error=attitude_error,
        felt_error=felt.error,
        modelled_error=modelled.error,
        felt_velocity=felt.velocity,
        modelled_velocity=modelled.velocity,
        lift=lift,
        felt_offset=felt.bias + 2 * _DAMPING * _BANDWIDTH * felt.error,
        acceleration=acceleration,
        modelled_acceleration=modelled_acceleration,
        force_change=change,
        push=push,
        unfelt=unfelt,
        gyro_doubt=1 + _DOUBT_PER_RATE * turning,
    )


class _Witness:
    """A velocity that is carried on an acceleration, with a bias, and that the estimate may correct."""

    def __init__(self, filters: Filters, name: str, estimated: ca.SX) -> None:
        self._filters = filters
        self._name = name
        self._estimated = estimated
        self.velocity = filters.recall(f"{name}_velocity", estimated)
        self.bias = filters.recall(f"{name}_bias", ca.DM.zeros(3))
        self.error = ca.SX.zeros(3)

    def advance(
        self, acceleration: ca.SX, aided: ca.SX, restart: ca.SX, bandwidth: Any, bias_share: Any = 1
    ) -> None:
        """Carry the velocity over the step. If `aided`, correct it; at a `restart`, take the estimate's."""
        dt = self._filters.dt
        predicted = ca.if_else(restart, self._estimated, self.velocity + dt * acceleration)
        self.error = ca.if_else(timing.in_range(self._estimated), self._estimated - predicted, 0)
        correction = aided * ca.fmin(dt, GAP) * self.error
        self.velocity = predicted + 2 * _DAMPING * bandwidth * correction
        self._filters.store(f"{self._name}_velocity", self.velocity)
        self._filters.store(f"{self._name}_bias", self.bias + bias_share * bandwidth**2 * correction)


def _reported_lean(filters: Filters, reading: Any, axis: ca.SX, aided: ca.SX) -> ca.SX:
    """Return how far the vehicle's own idea of its thrust's `axis` has lately been from the reckoned one."""
    attitude = reading.reported_quaternion_xyzw / ca.norm_2(reading.reported_quaternion_xyzw)
    lean = (rotations.matrix(attitude)[:, 2] - axis)[:2]
    before = filters.recall("reported_lean", ca.DM.zeros(2))
    change = ca.if_else(aided * timing.in_range(lean), lean - before, 0)
    return filters.store("reported_lean", before + change * filters.dt / (filters.dt + _LEAN_SMOOTHING))


def _rates(filters: Filters, reading: Any, loop: Loop, standing: ca.SX) -> Rates:
    dt = filters.dt
    arrived = filters.delay("rate_delay", reading.rate_command[:2], loop.delay)
    before = filters.recall("commanded_rates", ca.DM.zeros(2))
    change = dt * loop.acceleration(filters, arrived * ca.logic_not(standing), before)
    filters.store("commanded_rates", before + change)
    commands = ca.vertcat(before + change / 2, 0)

    fresh = ca.logic_not(_is_repeated(filters, reading))
    length = ca.norm_2(reading.reported_quaternion_xyzw)
    has_attitude = timing.in_range(reading.reported_quaternion_xyzw) * (length > timing.LEAST_QUATERNION)
    has_attitude *= fresh
    reported = ca.if_else(has_attitude, reading.reported_quaternion_xyzw / length, ca.DM([0, 0, 0, 1]))
    turn = rotations.multiply(rotations.conjugate(filters.previous("reported_attitude", reported)), reported)
    has_attitude *= filters.previous("had_attitude", has_attitude)
    attitude = ca.if_else(has_attitude, rotations.log(turn + ca.DM([0, 0, 0, 1e-12])) / dt, commands)

    has_gyro = timing.in_range(reading.gyro) * fresh
    gyro = ca.if_else(has_gyro, reading.gyro, 0)
    has_gyro *= filters.previous("had_gyro", has_gyro)
    gyro = ca.if_else(has_gyro, (gyro + filters.previous("gyro_sample", gyro)) / 2, commands)
    return Rates(gyro, attitude, commands, measured=has_gyro * has_attitude * (dt < GAP))


def _is_repeated(filters: Filters, reading: Any) -> ca.SX:
    """Return whether this is the last sample again: the gyro says that it turns, yet nothing has changed."""
    sample = ca.vertcat(reading.gyro, reading.reported_quaternion_xyzw, reading.reported_position)
    sample = ca.if_else(timing.in_range(sample), sample, 0)
    unchanged = ca.sumsqr(sample - filters.previous("sample", sample)) == 0
    return unchanged * (rotations.norm(sample[:3]) > _TURNING)


def _chosen(rates: Rates, trust: Any, aided: ca.SX, dt: ca.SX) -> ca.SX:
    """Return the rates that the attitude is carried on."""
    across_gap = ca.if_else(aided, rates.attitude, (rates.gyro + rates.commands) / 2)
    by_gyro = ca.if_else(dt < GAP, rates.gyro, across_gap)
    fallback = ca.if_else(trust.rate_source == RateSource.COMMANDS, rates.commands, rates.attitude)
    return ca.if_else(trust.rate_source == RateSource.GYRO, by_gyro, fallback)
