"""Discrete filters as CasADi expressions, each declaring its own state, exact for uneven steps."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout


class Filters:
    """Collects named state while one step of length `dt` is written down.

    Where `fresh` is true, each state takes its initial value, and so each filter starts at rest on its input.
    """

    def __init__(self, dt: Any, fresh: Any = False) -> None:
        self.dt = dt
        self.fresh = fresh
        self._old: dict[str, ca.SX] = {}
        self._new: dict[str, ca.SX] = {}

    def recall(self, name: str, initial: Any) -> ca.SX:
        """Return the state as the last step stored it. It has the shape of `initial`."""
        initial = ca.densify(ca.SX(initial))
        if name in self._old:
            raise ValueError(f"state {name!r} is declared twice")
        self._old[name] = ca.SX.sym(name, *initial.shape)
        return ca.if_else(self.fresh, initial, self._old[name])

    def store(self, name: str, value: ca.SX) -> ca.SX:
        """Keep `value` for the next step, and return it."""
        self._new[name] = value
        return value

    def previous(self, name: str, value: ca.SX) -> ca.SX:
        """Return what `value` was one step ago."""
        return self.recall(name, self.store(name, value))

    def low_pass(self, name: str, value: ca.SX, seconds: Any) -> ca.SX:
        """1/(τs + 1), at the end of the step."""
        return self.store(name, value + (self.recall(name, value) - value) * ca.exp(-self._ratio(seconds)))

    def high_pass(self, name: str, value: ca.SX, seconds: Any) -> ca.SX:
        """τs/(τs + 1), at the end of the step."""
        return value - self.low_pass(name, value, seconds)

    def lag(self, name: str, value: ca.SX, seconds: Any) -> ca.SX:
        """1/(τs + 1) of a value held through the step: its mean over the step."""
        ratio = self._ratio(seconds)
        gap = self.recall(name, value) - value
        self.store(name, value + gap * ca.exp(-ratio))
        return value + gap * (1 - ca.exp(-ratio)) / ratio

    def delay(self, name: str, value: ca.SX, seconds: Any, sections: int = 1) -> ca.SX:
        """exp(−sT) as a chain of Padé sections (1 − sτ)/(1 + sτ), so that T may be differentiated."""
        for index in range(sections):
            value = 2 * self.lag(f"{name}_{index}", value, seconds / (2 * sections)) - value
        return value

    def slope(self, name: str, value: ca.SX, seconds: Any) -> ca.SX:
        """s/(τs + 1): the smoothed rate of change."""
        return self.low_pass(name, (value - self.previous(f"{name}_before", value)) / self.dt, seconds)

    def _ratio(self, seconds: Any) -> ca.SX:
        return self.dt / (seconds + 1e-9)

    @property
    def layout(self) -> Layout:
        """Where each state sits in `old` and `new`."""
        return Layout(**{name: symbol.numel() for name, symbol in self._old.items()})

    @property
    def old(self) -> ca.SX:
        """All the state before the step, as a column of symbols."""
        return ca.veccat(*self._old.values())

    @property
    def new(self) -> ca.SX:
        """All the state after the step."""
        return ca.densify(ca.veccat(*(self._new[name] for name in self._old)))
