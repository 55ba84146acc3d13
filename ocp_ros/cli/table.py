"""Columns of text for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any


def text_table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """Return the rows under their header, with the first column flush left and the others flush right."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in cells
    )
