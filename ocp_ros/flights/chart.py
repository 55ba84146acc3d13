"""A chart as plain data. `page` draws it for reports, and `figures` for papers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

# Okabe and Ito's colours, which stay distinct for colour-blind readers, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a51a3", "#8c6d31")
GREY = "#7b8491"
ALARM = "#c62f3e"
TARGET = "#cfd6df"
# From early to late: stops along a light-to-dark ramp, so that the last laps stand out.
RAMP = ("#f5b83d", "#ec7748", "#c53f73", "#7a2a8e", "#1d1160")


@dataclass(frozen=True)
class Series:
    """Points to draw. NaN breaks a line."""

    label: str
    x: Any
    y: Any
    # `points` is a line with markers, and `guide` a broad one for others to be drawn over.
    style: Literal["line", "dashed", "points", "bars", "guide"] = "line"
    colour: str | None = None  # By default the next in `PALETTE`.
    shade: Any = None  # A value for each point, which colours the line along `RAMP`.
    band: tuple[Any, Any] | None = None  # Lower and upper edges of a band around the line.


@dataclass(frozen=True)
class Mark:
    """A labelled place on an axis: an event in time, or a limit."""

    at: float
    label: str
    colour: str = GREY


@dataclass(frozen=True)
class Stretch:
    """A coloured range of x, which a page names when the pointer is over it."""

    start: float
    end: float
    label: str
    colour: str


@dataclass(frozen=True)
class Chart:
    """One pair of axes. Labels carry their units."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_y: bool = False
    equal: bool = False  # Both axes at one scale, as for a path.
    x_marks: Sequence[Mark] = ()
    y_marks: Sequence[Mark] = ()
    shaded: Sequence[tuple[float, float]] = ()  # Stretches of x to grey out.
    shade_label: str = ""
    caption: str = ""
    stretches: Sequence[Stretch] = ()

    def colours(self) -> list[str]:
        """Return the colour of each series."""
        unnamed = iter(range(len(self.series)))
        return [series.colour or PALETTE[next(unnamed) % len(PALETTE)] for series in self.series]
