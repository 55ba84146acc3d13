"""Acting on a forecast of the disturbance before it arrives, as far as it is trusted (thesis Example 5.1.1).

The estimator already cancels a disturbance w, but late: it gives E·w, for a low-pass E. A forecast supplies
the rest, (1 − E)·w, which depends on ẇ alone. So a forecast's offset does no harm, and one that has stopped
or run out adds nothing.
"""

from __future__ import annotations

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.estimation.forces import SMOOTHING, Forces, change_smoothing
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import FeedForward
from ocp_ros.quadrotor.rotations import UP
from ocp_ros.quadrotor.signals import GRAVITY, Forecast

_KNOTS, _SPACING = 12, 0.04  # s
REFILL = 0.2  # s after which a window no longer reaches far enough ahead.
WINDOW = Layout(time=1, slopes=3 * _KNOTS)  # The next half second of ẇ.
_STEEPEST = 30.0  # m/s³


def window(forecast: Forecast, time: float) -> Array:
    """Return the part of a forecast that the controller needs from `time` on."""
    times = time + _SPACING * np.arange(-1, _KNOTS + 1)
    values = np.array([np.interp(times, forecast.times, axis) for axis in forecast.accelerations.T]).T
    slopes = (values[2:] - values[:-2]) / (2 * _SPACING)
    return WINDOW.pack(time=time, slopes=np.clip(slopes, -_STEEPEST, _STEEPEST).ravel())


def unestimated(
    filters: Filters, ahead: ca.SX, time: ca.SX, loop: Loop, forces: Forces
) -> tuple[ca.SX, ca.SX]:
    """Return the force that the estimator will have missed, and its rate, by the time a command acts."""
    known = WINDOW.split(ahead)

    def slope(lead: ca.SX) -> ca.SX:
        place = (time + lead - known.time) / _SPACING
        return ca.reshape(known.slopes, 3, _KNOTS) @ ca.fmax(1 - ca.fabs(place - ca.DM(range(_KNOTS))), 0)

    # The estimator's filters, one after the other, applied to the forecast's slope.
    smoothed = filters.low_pass("forecast_smoothed", slope(0), SMOOTHING)
    estimated = filters.low_pass("forecast_estimated", smoothed, 1 / forces.bandwidth)
    followed = filters.low_pass("forecast_followed", estimated, change_smoothing(forces.bandwidth))
    force = SMOOTHING * smoothed + estimated / forces.bandwidth
    force += ((loop.delay + loop.motor_lag) * slope(loop.delay)[2] - loop.motor_lag * followed[2]) * UP
    return force, slope(loop.delay + 1 / loop.rate_gain + loop.rate_damping) - followed


def anticipate(
    feed: FeedForward, confidence: ca.SX, force: ca.SX, rate: ca.SX, rotation: ca.SX
) -> FeedForward:
    """Add what `unestimated` returned to the feed-forward, times a (horizontal, vertical) confidence."""
    trust = ca.vertcat(confidence[0], confidence)
    turn = ca.cross(feed.force, -trust * rate) / ca.fmax(ca.sumsqr(feed.force), (0.2 * GRAVITY) ** 2)
    rates = feed.rates + ca.vertcat(rotation[:, :2].T @ turn, 0)
    return feed._replace(force=feed.force - trust * force, rates=rates)
