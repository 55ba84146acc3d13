"""A progress bar for long runs."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")

_DELAY = 2.0  # s: a shorter run needs no bar.
_SHAPE = "{percentage:3.0f}% |{bar:30}| {n:.0f} of {total:.0f} {unit}, {remaining} left"


@contextmanager
def progress(total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done. A bar shows on standard error after `_DELAY`."""
    start = time.monotonic()
    bar = None

    def report(done: float) -> None:
        nonlocal bar
        done = min(done, total)
        if bar is not None:
            bar.update(done - bar.n)
        elif time.monotonic() - start > _DELAY:
            from tqdm import tqdm  # Most runs end before they need it.

            interval = 0.2 if sys.stderr.isatty() else 10
            bar = tqdm(
                total=total, initial=done, unit=unit, mininterval=interval, leave=False, bar_format=_SHAPE
            )
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield report


def collect(results: Iterable[T], total: int, unit: str, save: Callable[[list[T]], None]) -> list[T]:
    """Return the results of a long run, up to a Ctrl-C. Whatever ends the run, `save` gets those so far."""
    done: list[T] = []
    try:
        with suppress(KeyboardInterrupt), progress(total, unit) as report:
            for result in results:
                done.append(result)
                report(len(done))
    finally:
        save(done)
    return done
