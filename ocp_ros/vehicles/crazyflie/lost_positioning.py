"""How unsure the vehicle's Kalman filter must be before its positioning counts as lost.

A blind filter coasts on the IMU, so its estimate agrees with every other sensor. Only its variance tells.
"""

from __future__ import annotations

_LOST = 0.05  # m²: 22 cm, which the filter reaches within seconds of losing its positioning.
_LOST_LIGHTHOUSE = 0.0025  # m²: 5 cm, or a second and a half blind. A working Lighthouse leaves millimetres.


def lost_variance(sensing: str) -> float:
    """Return the variance of a coordinate, in m², above which this sensing is taken to be lost."""
    return _LOST_LIGHTHOUSE if sensing == "lighthouse" else _LOST
