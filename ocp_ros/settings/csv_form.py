"""How a CSV file was saved, worked out from its first lines: its delimiter, header and decimal mark."""

from __future__ import annotations

import csv
import re
from collections import Counter
from typing import NamedTuple

COMMENT = re.compile(r"```|#(?!(DIV/0|REF|VALUE|NUM|NULL)!|NAME\?|N/A)")  # Not a spreadsheet's error.
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be a thousand or a fraction.
_NUMBER = re.compile(r"[+−-]?(\d+([.,]\d+)*\.?|\.\d+)(e[+-]?\d+)?|[+-]?inf|nan", re.IGNORECASE)
_UNIT = re.compile(r"|-|[\[(].*[\])]|(m?s|[mc]?m|k?g|n|v|rad|deg|°)(/s.*)?", re.IGNORECASE)
_SNIFFED_ROWS = 20  # Enough to outvote a title,
_SNIFFED_LENGTH = 2000  # and few and short enough to take milliseconds.


class Form(NamedTuple):
    """Where a file's table is, and how its cells are separated."""

    delimiter: str
    header: list[str] | None
    first: int  # The index of the first line of numbers.


def find_form(lines: list[str]) -> Form | None:
    """Return the form of these lines, or None if they hold no numbers."""
    delimiter = _delimiter(lines)
    counts = [_count_numbers(line, delimiter) for line in lines]
    if not any(counts):
        return None
    rows = [cells_of(line.lstrip("# "), delimiter) for line in lines]
    first = _first_row(rows, counts)
    header = _header(rows[:first], width=max(map(len, rows[first:])))
    if header and len(header) == 1 and delimiter == "," and any(len(row) > 1 for row in rows[first:]):
        delimiter = ";"  # Its one name shows that its commas are decimal ones.
    return Form(delimiter, header, first)


def has_decimal_commas(lines: list[str], delimiter: str) -> bool:
    """Say whether the commas in these rows' numbers can only be decimal ones."""
    numbers = [cell for line in lines for cell in cells_of(line, delimiter) if _NUMBER.fullmatch(cell)]
    commas = [cell for cell in numbers if "," in cell and "." not in cell]
    if commas and delimiter == ";" and not any("." in cell for cell in numbers):
        return True
    return any(cell.count(",") == 1 and not GROUPED.fullmatch(cell) for cell in commas)


def cells_of(line: str, delimiter: str) -> list[str]:
    """Split a line, leaving out empty cells at its end."""
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error:  # An endless cell or, before Python 3.11, a NUL: in any case, text.
        cells = [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _delimiter(lines: list[str]) -> str:
    """Return what separates the cells of the last lines, which are below any title."""
    from clevercsv import Detector  # It takes 0.1 s to import, and most flights read no table.

    rows = [line[:_SNIFFED_LENGTH] for line in lines if not COMMENT.match(line)][-_SNIFFED_ROWS:]
    sample = "\n".join(rows).replace("\0", "")  # CleverCSV refuses a NUL, which a cell's reader will name.
    dialect = Detector().detect(sample, delimiters=list(";\t|, "), method="consistency")
    return (dialect and dialect.delimiter) or ";"  # One column has none, and its commas are decimal ones.


def _count_numbers(line: str, delimiter: str) -> int:
    if COMMENT.match(line):
        return 0
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells_of(line, delimiter))


def _first_row(rows: list[list[str]], counts: list[int]) -> int:
    """Return the first row with over half the usual count of numbers, or with only numbers and gaps."""
    usual = Counter(count for count in reversed(counts) if count).most_common(1)[0][0]
    return next(
        index
        for index, (row, count) in enumerate(zip(rows, counts, strict=True))
        if 2 * count > usual or 0 < count == sum(map(bool, row))
    )


def _header(above: list[list[str]], width: int) -> list[str] | None:
    """Return the lowest row above the numbers that is about as wide as they are, and is not their units."""
    above = [row for row in above if row]
    names = [row for row in above if not all(map(_UNIT.fullmatch, row))] or above
    fitting = [row for row in names if len(row) == width] or [row for row in names if 2 * len(row) >= width]
    return fitting[-1] if fitting else None
