"""Tables of numbers in CSV files, as programs and spreadsheets save them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ocp_ros.settings.csv_form import COMMENT, GROUPED, cells_of, find_form, has_decimal_commas
from ocp_ros.settings.errors import InputError, suggestion
from ocp_ros.settings.files import read_lines

MAX_TABLE_BYTES = 1_000_000_000  # A file is held in memory, at several times its size.
MAX_LINE = 100_000  # Characters: thousands of columns.
_SAMPLE = 100  # Lines from which the form is worked out: more than any title takes.
_SEPARATORS = re.compile(r"[\s_^]")
_PLAIN = str.maketrans(",−", ".-", "\u00a0\u202f")
_SI_UNIT = re.compile(r"[\[(](-|s|v|(m|rad)(/s[2²]?)?)[\])]$")  # Any other would need a factor.
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")


class Table(Mapping[str, NDArray[np.float64]]):
    """Columns by name, in any letter case, with or without spaces, `_` and `^`. An empty cell is NaN.

    A column is parsed when it is first asked for, so text in other columns does no harm.
    """

    def __init__(self, path: str | Path, lines: list[str], names: Sequence[str] | None = None) -> None:
        self.path = path
        self._line_numbers = [n for n, line in enumerate(lines, 1) if line.strip(' \t,;|"')]
        lines = [lines[n - 1] for n in self._line_numbers]
        if max(map(len, lines), default=0) > MAX_LINE:
            raise InputError(f"{path} has a line of over {MAX_LINE:,} characters: it is not a table")
        form = find_form(lines[:_SAMPLE])
        if form is None:
            raise InputError(f"{path} has no rows of numbers")
        self._delimiter, header, first = form
        if header is None and names is None:
            raise InputError(f"{path} has no header: put the columns' names above line {self.line(first)}")
        self._names = [name.lower() for name in header or names or ()]
        kept = [row for row in range(first, len(lines)) if not COMMENT.match(lines[row])]
        self._lines = [lines[row] for row in kept]
        self._line_numbers = [self._line_numbers[row] for row in kept]
        self.rows = len(kept)
        self.has_header = header is not None
        sample = self._lines[:_SAMPLE]
        self.width = max(len(cells_of(line, self._delimiter)) for line in sample)  # Of the rows.
        self._decimal_comma = has_decimal_commas(sample, self._delimiter)
        self._check_widths()
        self._parsed: dict[int, NDArray[np.float64]] = {}

    def line(self, row: int) -> int:
        """Return the line of the file that holds a row."""
        return self._line_numbers[row]

    def columns(self, names: Iterable[str], finite: bool = True) -> NDArray[np.float64]:
        """Return columns side by side, read in one pass. Unless `finite` is false, a gap is refused."""
        indices = [self._index(name) for name in names]
        if new := sorted(set(indices) - set(self._parsed)):
            self._parsed.update(zip(new, self._parse(new).T, strict=True))
        values = np.column_stack([self._parsed[index] for index in indices])
        if finite and not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise self._error(row, f"{self._names[indices[column]]} is empty or not finite")
        return values

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self.columns([name], finite=False)[:, 0]

    def __contains__(self, name: object) -> bool:
        return bool(self._matches(str(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(filter(None, self._names)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _index(self, name: str) -> int:
        if not (matches := self._matches(name)):
            hint = suggestion(name.lower(), self) or f"; it has {', '.join(list(self)[:12])}"
            raise InputError(f"{self.path} has no column {name!r}{hint}")
        if len(matches) > 1:
            raise InputError(f"{self.path} has more than one column called {name!r}")
        return matches[0]

    def _matches(self, name: str) -> list[int]:
        """Return the columns of this name or, failing that, those that only add separators or an SI unit."""
        name = name.strip().lower()
        exact = [index for index, known in enumerate(self._names) if known == name]
        bare = _SEPARATORS.sub("", name)
        known = [_SEPARATORS.sub("", each) for each in self._names]
        return exact or [i for i, each in enumerate(known) if bare in (each, _SI_UNIT.sub("", each))]

    def _check_widths(self) -> None:
        """Refuse a row with more cells than names, since its numbers would fall under the wrong ones."""
        width = len(self._names)
        delimiter = self._delimiter
        for row, line in enumerate(self._lines):
            if line.rstrip(delimiter).count(delimiter) >= width and len(cells_of(line, delimiter)) > width:
                hint = "; with decimal commas, separate the cells by semicolons" * (delimiter == ",")
                raise self._error(row, f"{len(cells_of(line, delimiter))} cells for {width} columns{hint}")

    def _parse(self, indices: list[int]) -> NDArray[np.float64]:
        """Use NumPy's reader on plain numbers. Go cell by cell where there is a gap or a fault to name."""
        lines: Iterable[str] = self._lines
        if self._decimal_comma and self._delimiter != ",":
            lines = (line.replace(".", "?").replace(",", ".") for line in lines)
        delimiter = None if self._delimiter == " " else self._delimiter
        try:
            return np.loadtxt(
                lines, delimiter=delimiter, usecols=indices, ndmin=2, quotechar='"', comments=None
            )
        except ValueError:
            values = np.full((self.rows, len(indices)), np.nan)
        for row, line in enumerate(self._lines):
            cells = cells_of(line, self._delimiter)
            values[row] = [self._number(row, i, cells[i]) if i < len(cells) else np.nan for i in indices]
        return values

    def _number(self, row: int, index: int, cell: str) -> float:
        if ("." if self._decimal_comma else ",") in cell and GROUPED.fullmatch(cell):
            problem = "is ambiguous: save the file without thousands separators"
        else:
            try:
                return np.nan if cell.lower() in _MISSING else float(cell.translate(_PLAIN))
            except ValueError:
                problem = "is not a number"
        raise self._error(row, f"{self._names[index]} = {cell[:40]!r} {problem}")

    def _error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line(row)}: {problem}")


def read_table(
    path: str | Path, max_bytes: int = MAX_TABLE_BYTES, names: Sequence[str] | None = None
) -> Table:
    """Return a CSV file's columns. `names` are those of a file with no header, which is otherwise refused.

    Cells are separated by commas, semicolons, tabs, bars or spaces, and may have decimal commas.
    Titles above the header, a row of units, blank rows and `#` comments are skipped.
    """
    return Table(path, read_lines(path, max_bytes), names)
