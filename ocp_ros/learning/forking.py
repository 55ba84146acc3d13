"""Work on every core that needs no pickling, since CasADi's symbols and users' closures allow none."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_function: Callable[..., Any]  # In a worker.


def forked_map(function: Callable[..., T], calls: Sequence[tuple[Any, ...]], jobs: int) -> Iterator[T]:
    """Yield `function(*call)` for each call, in order. `jobs` 0 uses every core, and 1 this process alone.

    Forking is safe only on Linux, so elsewhere there is one process.
    """
    workers = min(jobs or len(os.sched_getaffinity(0)), len(calls)) if sys.platform == "linux" else 1
    if workers <= 1:
        yield from (function(*call) for call in calls)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (function,))
    try:
        futures = [pool.submit(_call, *call) for call in calls]
        for call, future in zip(calls, futures, strict=True):
            # A call that failed is made again here, where its traceback can name the user's line.
            yield function(*call) if future.exception() else future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[..., Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the parent's to report.


def _call(*arguments: Any) -> Any:
    return _function(*arguments)
