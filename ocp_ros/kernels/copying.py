"""Copying and pickling objects that keep views of kernel buffers.

NumPy copies a view into an array of its own, and so a plain `copy.deepcopy` would cut an object off from its
kernels without any error. The pickler here stores a view as a place in the array that owns the memory.
"""

from __future__ import annotations

import functools
import io
import pickle
import struct
from types import FunctionType
from typing import Any, SupportsIndex, TypeVar

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.compiler import Program

_PROTOCOL = 4  # In later ones, NumPy may rebuild an array on memory that it does not own.
_IMMUTABLE = (Program, ca.Function, ca.SX, ca.MX, FunctionType)  # A copy shares these with its original.

SomeCopyable = TypeVar("SomeCopyable", bound="Copyable")


class Copyable:
    """Inherit from this, and `copy.deepcopy` and `pickle` give an independent object in the same state.

    It covers everything that the object holds, at any depth: kernels, their `run`, views of any array, and
    CasADi symbols. The parts need no code of their own. Two objects that share a buffer still do so
    afterwards only if one `Copyable` holds both.
    """

    def copy(self: SomeCopyable) -> SomeCopyable:
        """Return an independent object in the same state, much faster than building one."""
        stream = io.BytesIO()
        pickler = _SharingPickler(stream, _PROTOCOL)
        pickler.shared = []
        pickler.dump(self)
        stream.seek(0)
        unpickler = _SharingUnpickler(stream)
        unpickler.shared = pickler.shared
        twin: SomeCopyable = unpickler.load()
        return twin

    def __deepcopy__(self: SomeCopyable, memo: object) -> SomeCopyable:
        return self.copy()

    def __copy__(self: SomeCopyable) -> SomeCopyable:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        stream = io.BytesIO()
        with ca.global_pickle_context():
            _ViewPickler(stream, _PROTOCOL).dump(self)
        return _unpickle, (stream.getvalue(),)


class _ViewPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Copyable):
            return object.__reduce_ex__(value, _PROTOCOL)  # Within this pickle, so that sharing is kept.
        if isinstance(value, np.ndarray):
            return _reduce_view(value)
        if isinstance(value, functools.partial) and hasattr(value, "kernel"):
            return getattr, (value.kernel, "run")
        if isinstance(value, memoryview) and value.shape == np.shape(value.obj):
            return memoryview, (value.obj,)
        if isinstance(value, struct.Struct):
            return struct.Struct, (value.format,)
        return NotImplemented


class _SharingPickler(_ViewPickler):
    """Passes immutable objects and classes by reference, as `copy.deepcopy` does."""

    shared: list[Any]

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, (*_IMMUTABLE, type)):
            return None
        self.shared.append(value)
        return len(self.shared) - 1


class _SharingUnpickler(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, index: int) -> Any:
        return self.shared[index]


def _unpickle(content: bytes) -> Any:
    with ca.global_unpickle_context():
        return pickle.loads(content)


def _reduce_view(array: NDArray[Any]) -> Any:
    """Describe a view by its owner and its place there. An array that owns its memory is left to NumPy."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if owner is array or not (array.size and owner.flags.forc):
        return NotImplemented
    offset = array.ctypes.data - owner.ctypes.data
    return np.ndarray, (array.shape, array.dtype, owner, offset, array.strides)
