"""The oscillation monitor, which needs no model: it counts large swings of the feedback commands."""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters

# The smallest swing that counts.
_RATE_SWING = 0.5  # rad/s
_THRUST_SWING = 1.2  # m/s²
_AGILITY_SHARE = 0.4  # An agile trajectory swings the feedback too, by this share of its own RMS swing.
# So do gusts: by these many times the RMS of the estimated force's change, in rad/s and m/s² for each m/s³.
_GUST_SWING = ca.DM([0.3, 0.3, 0.1])
_MOST_GUST_SWING = 2.0  # Times the smallest swing, lest an oscillation of the estimate excuse itself.

# A gust rings for fewer swings, and a radio gap with less energy. Larger swings raise the alarm sooner.
_SWINGS = 5
_ENERGY = 1.0  # s: the integral of (signal / smallest swing)².
# A swing counts double if it has so many times the last one's energy, and at least so much.
_GROWTH = 1.5
_LARGE = 0.4
_DECAY = 0.6  # One with less than this share of the last one's energy is dying away, and does not count.
_SLOWEST = 1.0  # s between two swings of one oscillation.

_RMS_MEMORY = 1.0  # s
_TRIM = 0.4  # s: what lasts longer is no swing.
_VIBRATION = 0.015  # s: nor is what is faster.


def oscillation(
    filters: Filters, feedback: ca.SX, feed_forward: ca.SX, force_change: ca.SX, counting: ca.SX
) -> ca.SX:
    """Return a level for tilt and one for thrust, which reaches 1 in a sustained oscillation.

    `feedback` and `feed_forward` are the two parts of the motion (roll rate, pitch rate, thrust).
    """
    zero = ca.DM.zeros(3)
    smallest = _smallest_swing(filters, feed_forward, force_change)
    signal = filters.low_pass("swing_smooth", filters.high_pass("swing_mean", feedback, _TRIM), _VIBRATION)

    # A swing is a large excursion to the other side from the last.
    side = filters.recall("side", zero)
    swung = counting * (ca.fabs(signal) > smallest) * (signal * side <= 0)
    since_swing = filters.recall("since_swing", zero) + filters.dt
    going_on = counting * (since_swing < _SLOWEST)
    filters.store("side", ca.if_else(swung, ca.sign(signal), side * going_on))
    filters.store("since_swing", since_swing * (1 - swung))
    count = filters.recall("swings", zero) * going_on
    begun = count > 0

    # Each swing's energy counts once the next one has come.
    pending = begun * (filters.recall("pending_energy", zero) + filters.dt * (signal / smallest) ** 2)
    filters.store("pending_energy", pending * (1 - swung))
    energy = filters.store("energy", begun * (filters.recall("energy", zero) + swung * pending))
    last_energy = begun * filters.recall("last_energy", zero)
    filters.store("last_energy", ca.if_else(swung, pending, last_energy))
    growing = (last_energy > 0) * (pending > ca.fmax(_GROWTH * last_energy, _LARGE))
    decaying = pending < _DECAY * last_energy
    swings = filters.store("swings", count + swung * (1 + growing - decaying))

    level = ca.fmin(swings / _SWINGS, energy / _ENERGY)
    return ca.vertcat(ca.fmax(level[0], level[1]), level[2])


def _smallest_swing(filters: Filters, feed_forward: ca.SX, force_change: ca.SX) -> ca.SX:
    least = ca.DM([_RATE_SWING, _RATE_SWING, _THRUST_SWING])
    varying = filters.high_pass("steady", feed_forward, _RMS_MEMORY)
    agility = ca.sqrt(filters.low_pass("agility", varying**2, _RMS_MEMORY))
    power = ca.vertcat(ca.sumsqr(force_change[:2]), force_change[2] ** 2)
    gusts = ca.sqrt(filters.low_pass("gustiness", power, _RMS_MEMORY))
    for_gusts = ca.fmin(_GUST_SWING * ca.vertcat(gusts[0], gusts), _MOST_GUST_SWING * least)
    return least + _AGILITY_SHARE * agility + for_gusts
