"""Turns a CasADi function into machine code, once per machine, and keeps the result in a cache."""

from __future__ import annotations

import functools
import hashlib
import logging
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import casadi as ca
from platformdirs import user_cache_path

_FLAGS = (
    "-O3",
    "-march=native" if platform.machine() in ("x86_64", "AMD64") else "-mcpu=native",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fPIC",
    "-shared",
    # These two let the compiler make one flat function.
    "-fno-semantic-interposition",
    "-finline-limit=100000",
    # CasADi has merged the repeated work, and a second search takes a quarter of the compiler's time.
    "-fno-gcse",
    "-fno-gcse-after-reload",
    # In C89, CasADi's code inlines its own fmin and fmax, where it would otherwise call libm's.
    "-std=gnu89",
)
_HUGE_SOURCE = 30_000  # Lines. Compile time grows faster than the source, so beyond this -O1 is used.
_VAST_SOURCE = 45_000  # Beyond this even -O1 takes minutes, so nothing is optimised.
_KEY_LENGTH = 24  # Hexadecimal digits: 96 bits, so that two functions never share a file.
_CHECKSUM_LENGTH = hashlib.sha256().digest_size  # Bytes.
_NULL_ARGUMENT = re.compile(r"\b(arg|res)\d*\[[^]]*\] ?= ?0;")
_NULL_CHECK = re.compile(r"arg\[\d+\]\? (arg\[\d+\]\[\d+\]) : 0|if \(res\[\d+\]!=0\) ")

# CasADi writes `if_else` as branches, and thousands of them in one function take the compiler 2.5 times as
# long. A bit mask gives the same numbers with no branch, and runs a fifth slower.
_BRANCH = re.compile(r"\((a\d+)\?(a\d+):0\)")
_MANY_BRANCHES = 350  # Below this, compiling takes under a second either way.
_MASK_MACRO = """
typedef double pair __attribute__((vector_size(16)));
typedef long long bits __attribute__((vector_size(16)));
#define OR_ZERO(keep, x) ((pair)((bits)(pair){x, x} & (bits)((pair){keep, keep} != 0)))[0]
"""


@dataclass
class _Batch:
    """The compilers that a `compiling_in_parallel` block has started, and what to do once they are done."""

    pool: ThreadPoolExecutor
    builds: dict[Path, Future[None]] = field(default_factory=dict)
    afterwards: list[Callable[[], None]] = field(default_factory=list)


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def compiling_in_parallel() -> Iterator[None]:
    """Compile the kernels that this block makes on every core, while it goes on. Also a decorator.

    A kernel that runs inside the block waits for its own machine code. The outermost block ends once all
    of them have theirs, so nothing is left to compile in flight.
    """
    if _batch.get() is not None:
        yield
        return
    batch = _Batch(ThreadPoolExecutor(os.cpu_count()))
    token = _batch.set(batch)
    try:
        yield
        for finish in batch.afterwards:
            finish()
    finally:
        _batch.reset(token)
        batch.pool.shutdown()


class Program:
    """A function, ready to be called on buffers. It holds no state, so kernels and their copies share it.

    `compiled` is false where there is no C compiler or none is wanted. CasADi's interpreter then runs it.
    """

    def __init__(
        self, name: str, definition: ca.Function, want_compiled: bool = True, exact_division: bool = True
    ) -> None:
        self._name = name
        self._definition = definition
        self._want_compiled = want_compiled
        self._exact_division = exact_division
        self._build: Future[None] | None = None  # A compiler that runs in the background.
        self._library = self._find_or_build() if want_compiled else None

    @property
    def compiled(self) -> bool:
        return self._machine_code is not None

    @functools.cached_property
    def function(self) -> ca.Function:
        """The machine code, or else the graph for CasADi's interpreter."""
        return self._interpreted() if self._machine_code is None else self._machine_code

    def when_ready(self, callback: Callable[[], None]) -> None:
        """Call back now, or at the end of the `compiling_in_parallel` block that is still building this."""
        batch = _batch.get()
        if self._build is None or batch is None:
            callback()
        else:
            batch.afterwards.append(callback)

    def __reduce__(self) -> tuple[type[Program], tuple[str, ca.Function, bool, bool]]:
        """Pickle the definition alone, since the machine that loads it may need other machine code."""
        return Program, (self._name, self._definition, self._want_compiled, self._exact_division)

    @functools.cached_property
    def graph(self) -> ca.Function:
        """The function with repeated work merged. That takes a while, and a cached program does without."""
        definition = self._definition
        arguments = definition.sx_in() if definition.is_a("SXFunction") else definition.mx_in()
        results = definition.call(arguments, True, False)
        return ca.Function(definition.name(), arguments, results, {"cse": True})

    def _interpreted(self) -> ca.Function:
        """Return the function with every result computed before any is stored, as shared buffers need.

        CasADi stores each result as soon as it has it. An outer MX function gives it scratch space.
        """
        arguments = self.graph.mx_in()
        return ca.Function(self._name, arguments, self.graph.call(arguments, False, True))

    def _find_or_build(self) -> Path | None:
        """Return the library's place in the cache, and build it if it is missing or damaged."""
        compiler = shlex.split(os.environ.get("CC") or "cc")
        if not shutil.which(compiler[0]):
            _warn("no C compiler was found")
            return None
        compiler += _FLAGS if self._exact_division else (*_FLAGS, "-freciprocal-math")
        identity = [self._definition.serialize(), ca.__version__, *compiler, _processor()]
        key = hashlib.sha256("\n".join(identity).encode()).hexdigest()[:_KEY_LENGTH]
        library = cache_dir() / f"{self._name}-{key}.so"
        if _is_whole(library):
            return library
        with compiling_in_parallel():
            batch = _batch.get()
            assert batch
            if library not in batch.builds:
                # Flattening a graph of calls would compile each function once for each call.
                calls = [] if self.graph.is_a("SXFunction") else ["-finline-limit=200"]
                command = [*compiler, *calls]
                batch.builds[library] = batch.pool.submit(_build, self._source(), command, library)
            self._build = batch.builds[library]
        return library

    @functools.cached_property
    def _machine_code(self) -> ca.Function | None:
        if self._library is None:
            return None
        try:
            if self._build is not None:
                self._build.result()
            return ca.external(self._name, str(self._library))
        except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
            _warn(f"compiling into {self._library.parent} failed ({type(error).__name__})")
            return None

    def _source(self) -> str:
        """Return the function as C."""
        generator = ca.CodeGenerator("kernel.c")
        generator.add(self._interpreted())
        source: str = generator.dump()
        is_flat = self.graph.is_a("SXFunction") and not self.graph.find_functions()
        if is_flat or not _NULL_ARGUMENT.search(source):
            # CasADi checks a pointer at every read and write, which doubles the time to compile.
            # Only a call that leaves out an argument or a result ever passes a null one.
            source = _NULL_CHECK.sub(r"\1", source)
        masked, branches = _BRANCH.subn(r"OR_ZERO(\1, \2)", source)
        return _MASK_MACRO + masked if branches > _MANY_BRANCHES else source


def cache_dir() -> Path:
    """Return where compiled kernels are kept: `$OCP_ROS_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("OCP_ROS_CACHE") or user_cache_path("ocp_ros"))


def _is_whole(library: Path) -> bool:
    """Say whether a library ends in its own checksum. Loading a cut one kills the process with SIGBUS."""
    try:
        content = library.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_CHECKSUM_LENGTH]).digest() == content[-_CHECKSUM_LENGTH:]


def _build(source: str, compiler: list[str], library: Path) -> None:
    """Compile `source`, and append the checksum, which the loader ignores."""
    library.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    lines = source.count("\n")
    lighter = ["-O0"] if lines > _VAST_SOURCE else ["-O1"] if lines > _HUGE_SOURCE else []
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        source_file = Path(folder, "kernel.c")
        source_file.write_text(source)
        built = Path(folder, library.name)
        command = [*compiler, *lighter, str(source_file), "-o", str(built), "-lm"]
        subprocess.run(command, check=True, capture_output=True)
        content = built.read_bytes()
        built.write_bytes(content + hashlib.sha256(content).digest())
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
