"""Thrust that is not in proportion to its command.

    T(ξ) = ξ + bend · ξ (ξ/hover − 1)

It leaves the hover's command as it is. A bend of 0 is a straight line, and 1 a parabola.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca


class ThrustCurve(NamedTuple):
    """Thrusts and commands are in m/s², before the thrust scale."""

    bend: Any
    hover: Any  # The command that holds the weight.

    @staticmethod
    def bent_part(command: Any, hover: Any) -> Any:
        """Return the thrust that one unit of bend adds."""
        return command * (command / hover - 1)

    def thrust(self, command: Any) -> Any:
        """Return T(ξ)."""
        return command + self.bend * self.bent_part(command, self.hover)

    def command(self, thrust: ca.SX) -> ca.SX:
        """Return the ξ that gives `thrust`, by the form of the quadratic's root that is exact at no bend."""
        linear = 1 - self.bend
        discriminant = linear**2 + 4 * self.bend * thrust / self.hover
        return 2 * thrust / (linear + ca.sqrt(ca.fmax(discriminant, 1e-4)))
