"""A progress bar for long runs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done. A bar shows on standard error after 2 s."""
    shape = "{percentage:3.0f}% |{bar:30}| {n:.0f} of {total:.0f} {unit}, {remaining} left"
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(total=total, unit=unit, delay=2, mininterval=interval, leave=False, bar_format=shape) as bar:

        def report(done: float) -> None:
            bar.update(min(done, total) - bar.n)

        yield report
