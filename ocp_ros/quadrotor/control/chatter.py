"""Chatter: roll and pitch rates that shake quickly about the ones that the reference needs.

A quick force estimate passes its noise on to the rates. That is harmless until it rings with the rate loop,
as it does under a swinging load, or on a Lighthouse in gusts. The motors then saturate, and the vehicle
sinks. The oscillation monitor sees none of this, since the shaking is feed-forward.
"""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters

_BAND = 0.06  # s, twice over: what passes is faster than a load's swing, and near the rate loop's resonance.
_MEMORY = 2.0  # s: two swings of a load, so that the answer does not swing with it.
_MUCH = 0.33  # rad/s RMS: a third more than the strongest gusts cause under motion capture.
_STEEPNESS = 3  # So that half that chatter costs under 2% of the bandwidth.


def composure(filters: Filters, rate_error: ca.SX) -> ca.SX:
    """Return the share of its bandwidth that the force estimate may use: 1 while the rates are quiet."""
    chatter = filters.high_pass("chatter_1", rate_error, _BAND)
    chatter = filters.high_pass("chatter_2", chatter, _BAND)
    power = filters.low_pass("chatter_power", ca.sumsqr(chatter), _MEMORY)
    return 1 / (1 + (power / _MUCH**2) ** _STEEPNESS)
