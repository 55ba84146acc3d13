"""The built-in loops, about the hover point. Each is a sum of sines of the lap angle φ."""

from __future__ import annotations

import numpy as np

from ocp_ros.quadrotor.trajectories.spline import ORDERS, Spline

# For x, y and z: amplitude (m), multiple of φ, and phase (quarter turns) of a sine.
_SINES = {
    # x = 0.75 cos φ, z = −y = 0.375 sin 2φ, begun at φ = π/2, where it crosses the hover point.
    "figure8": ((-0.75, 1, 0), (0.375, 2, 0), (-0.375, 2, 0)),
    "circle": ((0.75, 1, 1), (0.75, 1, 0), (0.0, 0, 0)),
    "line": ((0.75, 1, 0), (0.0, 0, 0), (0.0, 0, 0)),
}
_PIECES = 32  # Enough to follow the sines to a nanometre.


def sine_loop(name: str, period: float) -> Spline:
    """Return `figure8`, `circle` or `line`, at a constant heading."""
    amplitude, multiple, phase = np.array([*_SINES[name], (0.0, 0, 0)]).T
    angle = np.linspace(0, 2 * np.pi, _PIECES + 1)[:, None, None]  # Indexed [knot, order, axis].
    order = ORDERS[:, None]
    scale = amplitude * (multiple * 2 * np.pi / period) ** order
    jets = scale * np.sin(multiple * angle + (phase + order) * np.pi / 2)
    return Spline.through(jets, np.full(_PIECES, period / _PIECES))
