"""The transfer functions of the four loops, linearised at hover."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.control import inner_feedback
from ocp_ros.quadrotor.control.inner_feedback import InnerGains
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.policy import Gains
from ocp_ros.quadrotor.tuning.phasor import Phasor

# What the loops depend on, besides the gains.
VEHICLE = Layout(
    loop=len(Loop._fields),
    thrust_gain=1,  # The true thrust scale over the one that the controller divides by.
    period=1,  # s between commands.
    ideal=1,  # Whether the vehicle closes the thesis's own rate loop.
    attitude_integral=2,  # 1/s: the attitude loop's I over its P, in xy and z.
)

_HEADING_PID = (6.0, 1.0, 0.35)  # The firmware's P, I and D on the heading.
_YAW_RATE_GAIN = 13.0  # 1/s: the firmware's P on the yaw rate, through the inertia.


def open_loops(law: Law, log_gains: ca.SX, vehicle: Any, frequency: ca.SX) -> list[Phasor]:
    """Return L(jω) of tilt, yaw, xy and z."""
    gains = Gains.from_log(log_gains)
    bandwidth = gains.attitude / gains.rate
    loop = _weakest_loop(law, Loop(*ca.vertsplit(vehicle.loop)), gains.rate[0])
    inner = InnerGains.of(log_gains, bandwidth[0], loop)

    s = Phasor(0, frequency)
    integrator = Phasor(0, -1 / frequency)
    half_step = Phasor.unit(-frequency * vehicle.period / 2)  # A command is held for a period.
    delay = Phasor.unit(-frequency * loop.delay) * half_step
    motors = s * loop.motor_lag + 1
    # The reciprocal of the way from a commanded angular acceleration to the measured rate.
    sensing = half_step.inverse * vehicle.ideal + (s * GYRO_LAG + 1) * (1 - vehicle.ideal)
    rate_plant = s * motors * sensing

    def slope(smoothing: float) -> Phasor:
        """What `Filters.slope` does to a sampled sine."""
        step_back = half_step * half_step
        kept = ca.exp(-vehicle.period / smoothing)
        return (step_back * -1 + 1) * ((1 - kept) / vehicle.period) / (step_back * -kept + 1)

    rate_gain = ca.if_else(vehicle.ideal, gains.rate[0], loop.rate_gain)
    trailing = (rate_plant / rate_gain + s * loop.rate_damping) * s / (s + loop.rate_integral)
    rate_loop = delay * (s * loop.rate_kick + 1) / (trailing + 1)
    rates = (slope(inner_feedback.RATE_LEAD_SMOOTHING) * inner.rate_lead + 1) * rate_loop
    on_tilt = (integrator * vehicle.attitude_integral[0] + 1) * integrator * bandwidth[0]
    on_rates = slope(inner_feedback.SPIN_SMOOTHING) * inner.spin + inner.rate
    tilt = (on_tilt + on_rates) * rates

    on_heading = (integrator * vehicle.attitude_integral[1] + 1) * integrator * bandwidth[2]
    yaw = on_heading * delay / (rate_plant / gains.rate[2] + 1)
    if not law.runs_on_board:
        # Over a radio, the firmware's PID holds the heading, whatever the gains.
        pid = integrator * (integrator * _HEADING_PID[1] + _HEADING_PID[0]) + _HEADING_PID[2]
        firmware = pid / (s * motors / _YAW_RATE_GAIN + 1)
        yaw = yaw * vehicle.ideal + firmware * (1 - vehicle.ideal)

    def on_position(axis: int) -> Phasor:
        reported_velocity = s / (s * loop.velocity_lag + 1)
        pid = (
            integrator * gains.integral[axis]
            + gains.position[axis]
            + reported_velocity * gains.velocity[axis]
        )
        return pid * (-vehicle.thrust_gain / frequency**2)

    xy = on_position(0) * on_tilt * rates / (tilt + 1)
    thrust = (slope(inner_feedback.THRUST_LEAD_SMOOTHING) * inner.thrust_lead + 1) * delay / motors
    return [tilt, yaw, xy, on_position(2) * thrust]


def _weakest_loop(law: Law, identified: Loop, rate_gain_xy: ca.SX) -> Loop:
    """The loop that the margins must hold for: the one that a large motion meets."""
    loop = law.feedback_loop(identified, rate_gain_xy)
    return loop._replace(
        rate_gain=ca.fmin(loop.rate_gain, law.limits.saturated_rate_gain),
        motor_lag=ca.fmax(loop.motor_lag, law.limits.saturated_motor_lag),
    )
