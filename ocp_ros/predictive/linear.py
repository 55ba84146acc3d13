"""Linear systems with quadratic costs, and their Riccati recursion (the thesis's 4.7 to 4.9)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import about
from ocp_ros.settings.files import read_settings

SYSTEM_VERSION = 1


@dataclass(frozen=True)
class Stage:
    """One step of the Riccati recursion, from the cost-to-go `xᵀ P_next x` to `xᵀ P x`.

    The optimal action is `u = −K x − G s`, where the costate `s_t = P_next E w_t + F_{t+1}ᵀ s_{t+1}`
    gathers the coming disturbances. Missing it by `δ` costs `δᵀ M δ`.
    """

    P: Array
    M: Array  # R + Bᵀ P_next B
    G: Array  # M⁻¹ Bᵀ
    K: Array  # G P_next A
    F: Array  # A − B K, the closed loop
    PE: Array  # P_next E


class LinearSystem:
    """`x⁺ = A x + B u + E w`, at a cost of `xᵀ Q x + uᵀ R u` a step. `E` is the identity unless given.

    A number for `Q` or `R` multiplies the identity, and a flat list is its diagonal; a flat `B` or `E` is
    one column. A system that varies in time is a sequence of these.
    """

    def __init__(
        self, A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike, E: ArrayLike | None = None
    ) -> None:
        self.A = np.atleast_2d(_numbers("A", A))
        self.states = len(self.A)
        if self.A.shape != (self.states, self.states):
            raise InputError(f"A must be square, not {_shape(self.A)}")
        self.B = self._tall("B", B)
        self.E = np.eye(self.states) if E is None else self._tall("E", E)
        self.actions = self.B.shape[1]
        self.disturbances = self.E.shape[1]
        self.Q = weight("Q", Q, self.states)
        self.R = weight("R", R, self.actions)

    def _tall(self, name: str, value: ArrayLike) -> Array:
        matrix = _numbers(name, value)
        if matrix.ndim < 2:
            matrix = matrix.reshape((1, -1) if self.states == 1 else (-1, 1))
        if len(matrix) != self.states:
            raise InputError(f"{name} is {_shape(matrix)}, but needs {self.states} rows, as A has")
        return matrix

    def backup(self, P_next: Array) -> Stage:
        """Return this step's optimal policy and cost-to-go, given the next step's (equation 4.8)."""
        M = self.R + self.B.T @ P_next @ self.B
        try:
            G: Any = np.linalg.solve(M, self.B.T)
        except np.linalg.LinAlgError:
            raise InputError("R + BᵀPB is singular: give every action a positive weight in R") from None
        K = G @ P_next @ self.A
        F = self.A - self.B @ K
        return Stage(self.Q + K.T @ self.R @ K + F.T @ P_next @ F, M, G, K, F, P_next @ self.E)

    @cached_property
    def lqr(self) -> Stage:
        """The recursion's fixed point: the infinite-horizon regulator."""
        from scipy.linalg import solve_discrete_are

        try:
            stage = self.backup(solve_discrete_are(self.A, self.B, self.Q, self.R))
        except (np.linalg.LinAlgError, ValueError):
            stage = None
        if stage is None or _radius(stage.F) > 1 - 1e-9:
            raise InputError(
                "no regulator stabilises this system: B must reach, and Q must weigh, "
                "every mode of A that does not decay"
            )
        return stage

    @property
    def decay(self) -> float:
        """The factor by which a disturbance matters less to today's action for each step that it is ahead."""
        return _radius(self.lqr.F)


def backward_pass(systems: Sequence[LinearSystem], terminal: ArrayLike | None = None) -> list[Stage]:
    """Return each step's `Stage`. The terminal weight defaults to the last system's regulator's."""
    last = systems[-1]
    if any((system.B.shape, system.E.shape) != (last.B.shape, last.E.shape) for system in systems):
        raise InputError("every step's system needs the same numbers of states, actions and disturbances")
    P = last.lqr.P if terminal is None else weight("terminal", terminal, last.states)
    stages = []
    for system in reversed(systems):
        stages.append(system.backup(P))
        P = stages[-1].P
    return stages[::-1]


def preview_gains(stages: Sequence[Stage]) -> Array:
    """Return the `K⁽ⁱ⁾` of the first action, `u = −K x − Σᵢ K⁽ⁱ⁾ wᵢ`, as steps × actions × disturbances."""
    reach = stages[0].G
    gains = [stages[0].G @ stages[0].PE]
    for stage in stages[1:]:
        reach = reach @ stage.F.T
        gains.append(reach @ stage.PE)
    return np.array(gains)


def weight(name: str, value: ArrayLike, size: int) -> Array:
    """Return a cost's weight as a symmetric matrix, having checked that no cost can be negative."""
    matrix = _numbers(name, value)
    if matrix.ndim < 2 and matrix.size in (1, size):
        matrix = np.eye(size) * matrix
    if matrix.shape != (size, size):
        raise InputError(f"{name} must be {size}×{size}, not {_shape(matrix)}")
    matrix = (matrix + matrix.T) / 2
    if (lowest := np.linalg.eigvalsh(matrix)[0]) < -1e-9 * np.abs(matrix).max():
        raise InputError(f"{name} must be positive semidefinite, but has the eigenvalue {lowest:.3g}")
    return matrix


def read_system(path: str | Path) -> LinearSystem:
    """Return the system in a YAML file with `A`, `B`, `Q`, `R` and, optionally, `E`."""
    values = {name.upper(): value for name, value in read_settings(path, SYSTEM_VERSION).items()}
    with about(path):
        if missing := [name for name in "ABQR" if values.get(name) is None]:
            raise InputError(f"{', '.join(missing)} missing; a system has A, B, Q, R and optionally E")
        if unknown := values.keys() - {*"ABQRE", "NAME", "DT"}:
            raise InputError(
                f"unknown key {min(unknown).lower()!r}; a system has A, B, Q, R and optionally E"
            )
        return LinearSystem(**{name: _parse(name, values[name]) for name in "ABQRE" if name in values})


def _parse(name: str, value: Any) -> Any:
    """Return nested lists of floats: YAML leaves `1e-3` as text."""
    if isinstance(value, list):
        return [_parse(name, item) for item in value]
    return Setting(f"each entry of {name}", 0.0, "").check(value)


def _numbers(name: str, value: ArrayLike) -> Array:
    try:
        matrix = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be rows of numbers, all of one length") from None
    if matrix.ndim > 2 or not matrix.size or not np.isfinite(matrix).all():
        raise InputError(f"{name} must be a matrix of finite numbers")
    return matrix


def _shape(matrix: Array) -> str:
    return "×".join(map(str, matrix.shape)) or "a number"


def _radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())
