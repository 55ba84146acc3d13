"""The oscillation monitor, which needs no model: it counts large swings of the feedback commands."""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters

_RATE_SWING = 0.5  # rad/s
_THRUST_SWING = 1.2  # m/s²
# A gust rings for fewer swings, and a radio gap with less energy. Larger swings raise the alarm sooner.
_SWINGS, _ENERGY = 5, 1.0  # The energy is ∫ (signal / size)² dt, in s.
_GROWTH, _LARGE = 1.5, 0.4  # A swing with so many times the last one's energy, and so much, counts double.
_SLOWEST = 1.0  # s between two swings of one oscillation.


def oscillation(filters: Filters, feedback: ca.SX, feed_forward: ca.SX, counting: ca.SX) -> ca.SX:
    """Return a level for tilt and one for thrust, which reaches 1 in a sustained oscillation.

    `feedback` and `feed_forward` are the two parts of the commands (roll rate, pitch rate, thrust). An agile
    trajectory swings the feedback too, so the size that counts grows with the feed-forward's.
    """
    zero = ca.DM.zeros(3)
    agility = ca.sqrt(filters.low_pass("agility", filters.high_pass("steady", feed_forward, 1.0) ** 2, 1.0))
    size = ca.DM([_RATE_SWING, _RATE_SWING, _THRUST_SWING]) + 0.4 * agility
    signal = filters.low_pass("swing_smooth", filters.high_pass("swing_mean", feedback, 0.4), 0.015)

    side = filters.recall("side", zero)
    swung = counting * (ca.fabs(signal) > size) * (signal * side <= 0)
    since = filters.recall("since_swing", zero) + filters.dt
    going = counting * (since < _SLOWEST)
    filters.store("side", ca.if_else(swung, ca.sign(signal), side * going))
    filters.store("since_swing", since * (1 - swung))
    count = filters.recall("swings", zero) * going
    pending = (filters.recall("pending_energy", zero) + filters.dt * (signal / size) ** 2) * (count > 0)
    filters.store("pending_energy", pending * (1 - swung))
    energy = filters.store("energy", (filters.recall("energy", zero) + swung * pending) * (count > 0))
    before = filters.recall("last_energy", zero) * (count > 0)
    filters.store("last_energy", ca.if_else(swung, pending, before))
    growing = (before > 0) * (pending > ca.fmax(_GROWTH * before, _LARGE))
    level = ca.fmin(filters.store("swings", count + swung * (1 + growing)) / _SWINGS, energy / _ENERGY)
    return ca.vertcat(ca.fmax(level[0], level[1]), level[2])
