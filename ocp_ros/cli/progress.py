"""A progress bar for long runs."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_DELAY = 2.0  # s
_SHAPE = "{percentage:3.0f}% |{bar:30}| {n:.0f} of {total:.0f} {unit}, {remaining} left"


@contextmanager
def progress(total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done. A bar shows on standard error after `_DELAY`."""
    start, bar = time.monotonic(), None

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
