"""CasADi functions, compiled once per machine and called on fixed NumPy buffers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.compiler import Program, cache_dir, compiling_in_parallel
from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.layout import Array

__all__ = ["Kernel", "cache_dir", "compiling_in_parallel"]


class Kernel(Copyable):
    """A function from named symbols to named expressions, with a buffer for each.

        kernel = Kernel("decay", {"x": x, "rate": rate}, {"x": x * (1 - rate), "energy": x.T @ x})
        kernel["rate"][:] = 0.1     # A view: keep it, and write to it in place.
        kernel.run()

    An output named like an input is state: it shares that input's buffer, so each `run` advances it.
    A column is a 1-D buffer, and a matrix a 2-D one. `compiled` is false where there is no C compiler,
    and CasADi's interpreter runs the same graph. Pass `compile=False` for a kernel that seldom runs.
    With `exact_division=False`, x / y may become x · (1 / y), which is faster and may differ in the last bit.
    """

    run: Callable[[], None]

    def __init__(
        self,
        name: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        *,
        compile: bool = True,
        exact_division: bool = True,
    ) -> None:
        self._arrays = {key: _zeros(value) for key, value in {**outputs, **inputs}.items()}
        self._inputs = list(inputs)
        self._outputs = list(outputs)
        results = [ca.densify(value) for value in outputs.values()]
        for key, result in zip(outputs, results, strict=True):
            if result.numel() != self._arrays[key].size:
                raise ValueError(
                    f"{name}: state {key!r} goes in with {inputs[key].shape}, out with {result.shape}"
                )
        definition = ca.Function(f"{name}_graph", list(inputs.values()), results)
        self._program = Program(name, definition, compile, exact_division)
        self._make_run()

    @property
    def compiled(self) -> bool:
        """Whether `run` is machine code."""
        return self._program.compiled

    @property
    def graph(self) -> ca.Function:
        """The kernel as an ordinary CasADi function."""
        return self._program.graph

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def share(self, **arrays: Array) -> None:
        """Use the caller's contiguous arrays as these buffers, so that kernels chain with no copy."""
        for name, array in arrays.items():
            if array.size != self._arrays[name].size or not array.flags.f_contiguous:
                raise ValueError(f"{name} needs a contiguous array of {self._arrays[name].size} numbers")
        self._arrays.update(arrays)
        if self._buffer is not None:
            self._point_at_arrays()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("run", "_run", "_buffer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_run()

    def _make_run(self) -> None:
        self._buffer: Any = None
        run: Any = functools.partial(self._connect_and_run)
        run.kernel = self  # Keeps the buffers alive as long as `run`, and tells `Copyable` whose it is.
        self.run = self._run = run
        self._program.when_ready(self._connect)

    def _connect_and_run(self) -> None:
        self._connect()
        self._run()

    def _connect(self) -> None:
        """Point `run` at the machine code. It is changed in place, since callers may hold it already."""
        if self._buffer is None:
            self._buffer, call = self._program.function.buffer()
            self._point_at_arrays()
            self._run.__setstate__((call.func, call.args, None, vars(self._run)))

    def _point_at_arrays(self) -> None:
        for index, key in enumerate(self._inputs):
            self._buffer.set_arg(index, self._arrays[key].reshape(-1, order="F").data)
        for index, key in enumerate(self._outputs):
            self._buffer.set_res(index, self._arrays[key].reshape(-1, order="F").data)


def _zeros(expression: Any) -> Array:
    rows, columns = expression.shape
    return np.zeros(rows if columns == 1 else (rows, columns), order="F")
