"""What the model leaves out between an action and its effect: a gain, a first-order lag and a delay."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array

COEFFICIENTS = 3  # For each action, in `actuator_filter`: gain, pole and all-pass coefficient.
FILTER_STATES = 3  # For each action: the lag, and two all-pass sections.
_MOST_SECTIONS = 6  # Of a delay in state-space form. Up to this many whole steps, the form is exact.

StateSpace = tuple[Array, Array, Array, Array]


@dataclass(frozen=True)
class Actuator:
    """One gain, lag and delay for each action. Lags and delays are in steps, and add to the model's own."""

    gain: tuple[float, ...]
    lag: tuple[float, ...]
    delay: tuple[float, ...]

    @classmethod
    def ideal(cls, actions: int) -> Actuator:
        """Return the actuator of a model that is right."""
        return cls(gain=(1.0,) * actions, lag=(0.0,) * actions, delay=(0.0,) * actions)

    def describe(self) -> str:
        """Return a sentence for the user."""
        parts = []
        for index, (gain, lag, delay) in enumerate(zip(self.gain, self.lag, self.delay, strict=True)):
            late = (
                f" and has {lag or delay:g} more steps of {'lag' if lag else 'delay'}" if lag or delay else ""
            )
            if late or gain != 1:
                parts.append(f"action {index} seems {gain:.2f} times as strong{late}")
        return f"Against the model, {'; '.join(parts)}." if parts else "The model's actions seem right."

    def coefficients(self) -> Array:
        """Return the numbers that `actuator_filter` takes."""
        return np.concatenate([self.gain, lag_pole(np.array(self.lag)), _all_pass(np.array(self.delay) / 2)])

    def response(self, z: NDArray[np.complexfloating], model_delay: int) -> NDArray[np.complexfloating]:
        """Return the transfer function at each z, with the model's own delay: frequencies × actions."""
        z = z[:, None]
        pole = lag_pole(np.array(self.lag))
        delay = z ** -np.add(self.delay, model_delay)
        return np.multiply(self.gain, (1 - pole) / (1 - pole / z)) * delay

    def state_space(self, model_delay: int) -> StateSpace:
        """Return (A, B, C, D) of the same transfer function, with a long delay as all-pass sections."""
        actions = len(self.gain)
        chains = [_chain(lag, delay + model_delay) for lag, delay in zip(self.lag, self.delay, strict=True)]
        size = sum(map(len, chains))
        # Each row is a signal, as a combination of the states and the actions.
        next_states = np.zeros((size, size + actions))
        outputs = np.eye(actions, size + actions, size) * np.array(self.gain)[:, None]
        state = 0
        for output, chain in zip(outputs, chains, strict=True):
            for pole, to_state, direct in chain:
                next_states[state] = to_state * output
                next_states[state, state] += pole
                output *= direct
                output[state] += 1
                state += 1
        return next_states[:, :size], next_states[:, size:], outputs[:, :size], outputs[:, size:]


def lag_pole(lag: Any) -> Any:
    """Return p, so that yₜ = p yₜ₋₁ + (1 − p) uₜ is late by `lag` steps on average."""
    return lag / (1 + lag)


def actuator_filter(coefficients: ca.SX, memory: ca.SX, action: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return the action as the robot feels it, and the filter's next memory."""
    gain, pole, all_pass = ca.vertsplit_n(coefficients, COEFFICIENTS)
    lagged, *sections = ca.vertsplit_n(memory, FILTER_STATES)
    signal = pole * lagged + (1 - pole) * action
    next_memory = [signal]
    for section in sections:
        delayed = all_pass * signal + section
        next_memory.append(signal - all_pass * delayed)
        signal = delayed
    return gain * signal, ca.vertcat(*next_memory)


def _all_pass(delay: Any) -> Any:
    """Return a, so that (a + z⁻¹) / (1 + a z⁻¹) delays slow signals by `delay` steps (Thiran)."""
    return (1 - delay) / (1 + delay)


def _chain(lag: float, delay: float) -> list[tuple[float, float, float]]:
    """Return first-order sections s⁺ = pole · s + to_state · u, y = s + direct · u."""
    sections = []
    if lag:
        pole = lag_pole(lag)
        sections.append((pole, pole * (1 - pole), 1 - pole))
    count = min(math.ceil(delay), _MOST_SECTIONS)
    for _ in range(count):
        all_pass = _all_pass(delay / count)
        sections.append((-all_pass, 1 - all_pass**2, all_pass))
    return sections
