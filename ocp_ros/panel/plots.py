"""The panel's live plots.

Redrawing an axis costs more than its curves. So time is shown as seconds ago, and a range changes only when
the data leaves it or has become small in it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from pyqtgraph.Qt import QtCore, QtGui

from ocp_ros.flights.chart import ALARM, TARGET
from ocp_ros.flights.estimates import GAIN_COLOURS
from ocp_ros.kernels.layout import Array
from ocp_ros.panel.history import SAMPLE, SECONDS, History
from ocp_ros.panel.style import ACCENT, INK, QUIET
from ocp_ros.settings.catalog.controller import GAIN_NAMES

TRAIL_SECONDS = 8.0  # Two laps of the default figure-8.
ERROR_SECONDS = 20.0  # Five such laps.
VIEWS = {"above (x, y)": (0, 1), "the side (x, z)": (0, 2), "the front (y, z)": (1, 2)}


class Plot(pg.PlotWidget):
    """A plain plot that the mouse cannot drag out of view."""

    def __init__(self) -> None:
        super().__init__(background="w", enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.disableAutoRange()
        self.setFocusPolicy(QtCore.Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(160, 90)
        self._top = math.nan
        font = QtGui.QFont()
        font.setPixelSize(11)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen("#aab1bc")
            axis.setTextPen(QUIET)
            axis.setStyle(maxTickLevel=0, tickLength=3, tickFont=font)
            axis.setTickDensity(1.3)
        self.getAxis("left").setWidth(40)
        self.getPlotItem().setContentsMargins(0, 8, 4, 0)

    def curve(self, colour: str, dashed: bool = False, width: float = 1.0) -> Any:
        """Add a line."""
        style = QtCore.Qt.PenStyle.DashLine if dashed else QtCore.Qt.PenStyle.SolidLine
        self.addItem(item := pg.PlotCurveItem(pen=pg.mkPen(colour, width=width, style=style), antialias=True))
        return item

    def blank(self) -> None:
        """Empty the lines."""
        for item in self.getPlotItem().items:
            if isinstance(item, (pg.PlotCurveItem, pg.ScatterPlotItem)):
                item.setData([], [])

    def fit_height(self, highest: float) -> None:
        """Keep the y axis from zero to somewhat over `highest`."""
        if highest > 0 and not 0.3 * self._top < highest <= self._top:
            self._top = 1.4 * highest
            self.setYRange(0, self._top, padding=0)


class PathPlot(Plot):
    """The last seconds of the path, against the target's."""

    def __init__(self) -> None:
        super().__init__()
        self.setAspectLocked()
        self._axes = next(iter(VIEWS.values()))
        self._box = np.full((2, 2), np.nan)
        self.target = self.curve(TARGET, width=5)
        self.flown = self.curve(ACCENT)
        self._now = pg.ScatterPlotItem(pen=None, size=8, brush=ACCENT)
        self.addItem(self._now)

    def look_from(self, view: str) -> None:
        """Choose one of `VIEWS`."""
        self._axes = VIEWS[view]

    def draw(self, history: History) -> None:
        if not len(samples := history.recent(TRAIL_SECONDS)):
            return
        flown, target = (samples[:, field][:, self._axes] for field in (SAMPLE.position, SAMPLE.target))
        self.flown.setData(*flown.T)
        self.target.setData(*target.T)
        self._now.setData(*flown[-1:].T)
        both = np.concatenate([flown, target])
        low = both.min(axis=0) - 0.05
        high = both.max(axis=0) + 0.05
        inside = (self._box[0] <= low).all() and (high <= self._box[1]).all()
        if not inside or (high - low).max() < 0.5 * (self._box[1] - self._box[0]).max() - 0.2:
            self._box = np.array([low - 0.1, high + 0.1])
            self.setRange(xRange=tuple(self._box[:, 0]), yRange=tuple(self._box[:, 1]), padding=0)


class ErrorPlot(Plot):
    """The distance from the target in cm, with a line at each of the guard's events."""

    def __init__(self) -> None:
        super().__init__()
        self.setXRange(-ERROR_SECONDS, 0, padding=0.02)
        self.error = self.curve(ACCENT)
        self._marks = self.curve(ALARM)

    def draw(self, history: History, marks: Iterable[float]) -> None:
        if not len(samples := history.recent(ERROR_SECONDS)):
            return
        now = samples[-1, SAMPLE.time]
        error = 100 * samples[:, SAMPLE.error]
        self.error.setData(samples[:, SAMPLE.time] - now, error, connect="finite")
        self.fit_height(np.nan_to_num(error).max())
        ago = np.array([time - now for time in marks if 0 <= now - time < ERROR_SECONDS])
        if len(ago) or len(self._marks.getData()[0]):
            self._marks.setData(ago.repeat(2), np.tile([0, self._top], len(ago)), connect="pairs")


class LapPlot(Plot):
    """The RMS error of each lap, in cm."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: list[tuple[int, float]] = []
        self._bars = pg.BarGraphItem(x=[], height=[], width=0.75, brush=ACCENT, pen=pg.mkPen(None))
        self.addItem(self._bars)
        self._label(1, 8)

    def draw(self, history: History) -> None:
        if (laps := list(history.laps)) != self.shown:
            self.shown = laps
            numbers, errors = np.reshape(laps, (-1, 2)).T
            self._bars.setOpts(x=numbers, height=100 * errors)
            self.fit_height(100 * errors.max(initial=0))
            first, last = (laps[0][0], laps[-1][0]) if laps else (1, 1)
            self._label(first, max(last, first + 7))

    def _label(self, first: int, last: int) -> None:
        self.setXRange(first - 0.6, last + 0.6, padding=0)
        self.getAxis("bottom").setTicks(
            [[(n, str(n)) for n in range(first, last + 1, (last - first) // 9 + 1)]]
        )


class GainPlot(Plot):
    """Each gain over its starting value, on a logarithmic scale."""

    def __init__(self) -> None:
        super().__init__()
        self.setXRange(-SECONDS, 0, padding=0.02)
        self.curves = {name: self.curve(GAIN_COLOURS[name], name.endswith("_z"), 1.5) for name in GAIN_NAMES}
        self.addItem(pg.InfiniteLine(0, angle=0, pen=pg.mkPen(INK, width=0.3)))
        self._octaves = (0, 0)
        self._fit(np.zeros(1))

    def draw(self, history: History, start: Mapping[str, float]) -> None:
        """`start` has the starting value of each gain to show."""
        if not len(samples := history.recent(SECONDS)[::-12]):
            return
        ago = samples[:, SAMPLE.time] - samples[0, SAMPLE.time]
        shown = [np.zeros(1)]
        for log_gain, (name, curve) in zip(samples[:, SAMPLE.log_gains].T, self.curves.items(), strict=True):
            curve.setVisible(name in start)
            if name in start:
                shown.append((log_gain - math.log(start[name])) / math.log(2))
                curve.setData(ago, shown[-1])
        self._fit(np.concatenate(shown))

    def _fit(self, octaves: Array) -> None:
        if (span := (math.floor(octaves.min() - 0.05), math.ceil(octaves.max() + 0.05))) != self._octaves:
            self._octaves = span
            self.setYRange(*span, padding=0.06)
            shown = [n for n in range(span[0], span[1] + 1) if n % ((span[1] - span[0]) // 5 + 1) == 0]
            ticks = [(n, f"×{2**n}" if n >= 0 else f"÷{2**-n}") for n in shown]
            self.getAxis("left").setTicks([ticks])
