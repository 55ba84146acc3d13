"""CasADi functions, compiled once per machine and called on fixed NumPy buffers."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
from platformdirs import user_cache_path

from ocp_ros.kernels.layout import Array

_NATIVE = "-march=native" if platform.machine() in ("x86_64", "AMD64") else "-mcpu=native"
_FLAGS: tuple[str, ...] = (
    "-O3",
    _NATIVE,
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fPIC",
    "-shared",
)
_FLAGS += ("-fno-semantic-interposition", "-finline-limit=100000")  # One flat function, with no null checks.
# Compile time grows faster than the graph, so a huge one gets lighter optimisation.
_HUGE_GRAPH = 30_000
# CasADi's generated code calls libm's fmin and fmax; its own C89 forms are inlined instead.
_DIALECT = "-std=gnu89"


class Kernel:
    """A function from named symbols to named expressions, with a buffer for each.

        kernel = Kernel("decay", {"x": x, "rate": rate}, {"x": x * (1 - rate), "energy": x.T @ x})
        kernel["rate"][:] = 0.1     # A view: keep it, and write to it in place.
        kernel.run()

    An output named like an input is state: it shares that input's buffer, so each `run` advances it.
    A column is a 1-D buffer, and a matrix a 2-D one. `compiled` is false where there is no C compiler,
    and CasADi's interpreter runs the same graph.
    """

    run: Callable[[], None]

    def __init__(self, name: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
        self._arrays = {key: _zeros(value) for key, value in {**outputs, **inputs}.items()}
        self._inputs, self._outputs = list(inputs), list(outputs)
        results = [ca.densify(value) for value in outputs.values()]
        for key, result in zip(outputs, results, strict=True):
            if result.numel() != self._arrays[key].size:
                raise ValueError(
                    f"{name}: state {key!r} goes in with {inputs[key].shape}, out with {result.shape}"
                )
        self._name, self._definition = name, (f"{name}_graph", list(inputs.values()), results)
        self._function, self.compiled = self._load()
        self._bind()

    @functools.cached_property
    def graph(self) -> ca.Function:
        """The function with repeated work merged. That takes a while, and a cached kernel does without."""
        return ca.Function(*self._definition, {"cse": True})

    def _load(self) -> tuple[ca.Function, bool]:
        """Return machine code from the cache, building it if need be, and whether that worked."""
        compiler = shlex.split(os.environ.get("CC") or "cc")
        if not shutil.which(compiler[0]):
            _warn("no C compiler was found")
            return _reading_first(self._name, self.graph), False
        source = ca.Function(*self._definition).serialize()
        identity = "\n".join([source, ca.__version__, *compiler, *_FLAGS, _processor()])
        library = cache_dir() / f"{self._name}-{hashlib.sha256(identity.encode()).hexdigest()[:24]}.so"
        try:
            if not library.exists():
                _build(_reading_first(self._name, self.graph), compiler, library)
            return ca.external(self._name, str(library)), True
        except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
            if library.exists():
                library.unlink()  # A damaged file is built anew next time.
            _warn(f"compiling into {library.parent} failed ({type(error).__name__})")
            return _reading_first(self._name, self.graph), False

    def _bind(self) -> None:
        self._buffer, self.run = self._function.buffer()
        for index, key in enumerate(self._inputs):
            self._buffer.set_arg(index, self._arrays[key].reshape(-1, order="F").data)
        for index, key in enumerate(self._outputs):
            self._buffer.set_res(index, self._arrays[key].reshape(-1, order="F").data)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def share(self, **arrays: Array) -> None:
        """Use the caller's contiguous arrays as these buffers, so that kernels chain with no copy."""
        for name, array in arrays.items():
            if array.size != self._arrays[name].size or not array.flags.f_contiguous:
                raise ValueError(f"{name} needs a contiguous array of {self._arrays[name].size} numbers")
        self._arrays.update(arrays)
        self._bind()

    def copy(self) -> Kernel:
        """Return the same function on buffers of its own, without building the graph again."""
        twin = object.__new__(Kernel)
        vars(twin).update(vars(self), _arrays={key: a.copy(order="F") for key, a in self._arrays.items()})
        twin._bind()
        return twin

    def __deepcopy__(self, memo: object) -> Kernel:
        return self.copy()


def _zeros(expression: Any) -> Array:
    rows, columns = expression.shape
    return np.zeros(rows if columns == 1 else (rows, columns), order="F")


def _reading_first(name: str, graph: ca.Function) -> ca.Function:
    """Return the function with every result computed before any is stored, as shared buffers need.

    CasADi stores each result as soon as it has it. An outer MX function gives it scratch space.
    """
    arguments = graph.mx_in()
    return ca.Function(name, arguments, graph.call(arguments, False, True))


def cache_dir() -> Path:
    """Return where compiled kernels are kept: `$OCP_ROS_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("OCP_ROS_CACHE") or user_cache_path("ocp_ros"))


def _build(function: ca.Function, compiler: list[str], library: Path) -> None:
    library.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        generator = ca.CodeGenerator("kernel.c")
        generator.add(function)
        source, built = generator.generate(folder + os.sep), Path(folder, library.name)
        huge = Path(source).read_text().count("\n") > _HUGE_GRAPH
        flags = [*_FLAGS, _DIALECT, *(["-O1"] if huge else [])]
        subprocess.run([*compiler, *flags, source, "-o", built, "-lm"], check=True, capture_output=True)
        built.replace(library)  # Atomic, since several nodes may build the same kernel at once.


@functools.cache
def _processor() -> str:
    """Identify the instruction set, since machines may share a home folder."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return platform.machine() + next((line for line in lines if line.startswith(("flags", "Features"))), "")


@functools.cache
def _warn(reason: str) -> None:
    logging.getLogger("ocp_ros").warning("Kernels run uncompiled, several times slower: %s.", reason)
