"""Complex arithmetic on CasADi expressions, which are real."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import casadi as ca


@dataclass(frozen=True)
class Phasor:
    """A complex number. In a sum or a product with a real expression, write the phasor first."""

    real: Any
    imag: Any = 0

    @classmethod
    def unit(cls, angle: Any) -> Phasor:
        """exp(j · angle)."""
        return cls(ca.cos(angle), ca.sin(angle))

    @property
    def squared_magnitude(self) -> Any:
        return self.real**2 + self.imag**2

    @property
    def inverse(self) -> Phasor:
        scale = 1 / self.squared_magnitude
        return Phasor(scale * self.real, -scale * self.imag)

    def __add__(self, other: Any) -> Phasor:
        other = _as_phasor(other)
        return Phasor(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Any) -> Phasor:
        other = _as_phasor(other)
        return Phasor(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def __truediv__(self, other: Any) -> Phasor:
        return self * (other.inverse if isinstance(other, Phasor) else 1 / other)


def _as_phasor(value: Any) -> Phasor:
    return value if isinstance(value, Phasor) else Phasor(value)
