"""Checks of the symbols, expressions and numbers that users pass. Each error names its argument."""

from __future__ import annotations

import reprlib
from typing import Any, TypeVar

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError, Setting

T = TypeVar("T")


def instance(name: str, value: Any, kind: type[T]) -> T:
    """Return `value` if it is of that class."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be of class {kind.__name__}, not {type(value).__name__}")
    return value


def symbols(name: str, value: Any) -> ca.SX:
    """Return `value` if it is a column of symbols."""
    if not (isinstance(value, ca.SX) and value.is_column() and value.is_symbolic() and value.is_dense()):
        examples = f"casadi.SX.sym({name!r}, 2), or casadi.vertcat or casadi.vec of some"
        raise InputError(f"{name} must be a column of symbols, such as {examples}")
    return value


def expression(name: str, value: Any, size: int | None, allowed: dict[str, ca.SX]) -> ca.SX:
    """Return `value` as a column of `size` entries that uses only the `allowed` symbols."""
    try:
        column = ca.SX(ca.vertcat(*value) if isinstance(value, (list, tuple)) else value)
    except (NotImplementedError, TypeError):
        raise InputError(f"{name} must be a casadi.SX expression, not {type(value).__name__}") from None
    if not column.is_column() or size not in (None, column.numel()):
        raise InputError(f"{name} has shape {column.shape}, but must have shape ({size or 'n'}, 1)")
    check = ca.Function("check", list(allowed.values()), [column], {"allow_free": True})
    if check.has_free():
        raise InputError(f"{name} uses {check.get_free()[0]}, which is not in {', '.join(allowed)}")
    if _holds_nan(check):
        raise InputError(f"{name} holds a NaN. The math module makes one of a symbol: use casadi's functions")
    return ca.densify(column)


def _holds_nan(function: ca.Function) -> bool:
    """Say whether NaN is among a function's constants. The search is slow, so a value is tried first."""
    return np.isnan(function.call([1.0] * function.n_in())[0].full()).any() and any(
        function.instruction_id(k) == ca.OP_CONST and np.isnan(function.instruction_constant(k))
        for k in range(function.n_instructions())
    )


def floats(name: str, value: Any) -> Array:
    """Return `value` as an array of any shape."""
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be numbers, in rows of one length, not {reprlib.repr(value)}"
        ) from None


def numbers(name: str, value: ArrayLike, size: int) -> Array:
    """Return `size` numbers; a single one stands for all."""
    array = floats(name, value).ravel()
    if array.size not in (1, size) or np.isnan(array).any():
        raise InputError(f"{name} must be one number or {size}, none of them NaN, not {array.tolist()}")
    return np.resize(array, size)


def sizes(name: str, value: ArrayLike, size: int) -> Array:
    """Return `numbers` that are finite and not negative, such as rates or standard deviations."""
    array = numbers(name, value, size)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be finite and not negative, not {value!r}")
    return array


def bounded(initial: ArrayLike, lower: ArrayLike, upper: ArrayLike, size: int) -> tuple[Array, Array, Array]:
    """Return a starting point and the box that holds it."""
    start = numbers("initial", initial, size)
    low = numbers("lower", lower, size)
    high = numbers("upper", upper, size)
    for index in np.flatnonzero(~np.isfinite(start) | (start < low) | (start > high)):
        raise InputError(f"initial[{index}] = {start[index]:g} is outside {low[index]:g} to {high[index]:g}")
    return start, low, high


def distinct(**columns: ca.SX) -> dict[str, ca.SX]:
    """Return `columns`, having checked that no symbol is in them twice."""
    joined = ca.vertcat(*columns.values())
    if len(ca.symvar(joined)) != joined.numel():
        raise InputError(f"{', '.join(columns)} must not share or repeat a symbol")
    return columns


def whole(name: str, value: Any, low: float, high: float = np.inf) -> int:
    """Return `value` as a whole number from `low` to `high`."""
    return int(Setting(name, 0, "", low=low, high=high).check(value))


def fill(name: str, buffer: Array, value: Any) -> None:
    """Copy `value` into a flat `buffer`. It must have as many numbers, so that none is silently repeated."""
    try:
        if len(value) == len(buffer):
            buffer[...] = value
            return
    except (TypeError, ValueError):
        pass  # Not a flat sequence, so it takes the slower path.
    if isinstance(value, (list, tuple)):  # Such as (x[0], x[1] + u), where u is an array of one.
        value = [number for part in value for number in floats(name, part).flat]
    array = floats(name, () if value is None else value)
    if array.size != len(buffer):
        raise InputError(f"{name} must be {len(buffer)} numbers, not {array.size}")
    buffer[...] = array.ravel()
