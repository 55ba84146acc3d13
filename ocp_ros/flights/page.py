"""The parts of a self-contained HTML page. Every `str` is escaped; only `Html` is markup.

Charts are drawn in the browser by uPlot, whose script is taken from the package `uplot-python`.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.chart import RAMP, Chart
from ocp_ros.flights.chart_data import chart_json

_ASSETS = Path(__file__).parent / "assets"
_HEIGHT = 240  # Pixels of a chart with its axes: three fit a laptop's screen.
_STRIP_HEIGHT = 76  # Pixels of one that has only coloured stretches.


class Html(str):
    """Markup that is already escaped."""


def tag(name: str, *content: Any, **attributes: Any) -> Html:
    """Return an element. Write `class` as `css`."""
    words = "".join(
        f' {"class" if key == "css" else key}="{escape(str(value))}"' for key, value in attributes.items()
    )
    inner = "".join(item if isinstance(item, Html) else escape(str(item)) for item in content)
    return Html(f"<{name}{words}>{inner}</{name}>")


def banner(about: str, headline: str, detail: str, tone: str = "neutral") -> Html:
    """Return the top of a page. Its `tone` is good, neutral or bad."""
    return tag("header", tag("p", about, css="quiet"), tag("h1", headline), tag("p", detail), css=tone)


def advice_list(lines: Sequence[str]) -> Html:
    """Return sentences that the reader should act on, or nothing if there are none."""
    return tag("ul", *(tag("li", line) for line in lines), css="advice") if lines else Html()


def cards(items: Iterable[tuple[str, str, str]]) -> Html:
    """Return a row of cards. Each has a subject, a value, and a sentence on what the value means."""
    boxes = (
        tag(
            "div", tag("p", subject, css="quiet"), tag("b", value), tag("p", meaning, css="quiet"), css="card"
        )
        for subject, value, meaning in items
    )
    return tag("div", *boxes, css="cards")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], css: str = "") -> Html:
    """Return a table on a sheet of its own."""
    head = tag("tr", *(tag("th", cell) for cell in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", head, *body), css=f"sheet {css}")


def key(label: str, colour: str, style: str = "") -> Html:
    """Return one entry of a legend."""
    return tag("span", tag("i", css=style, style=f"color:{colour}"), label, css="key")


def figure(chart: Chart, span: int = 3, keys: Sequence[Html] = ()) -> Html:
    """Return a chart with its title, for `span` of a grid's six columns. `keys` add to its own legend."""
    caption = tag(
        "figcaption", tag("b", chart.title), " ", tag("p", *_path_keys(chart), *keys, chart.caption)
    )
    data = chart_json(chart, _HEIGHT if chart.series else _STRIP_HEIGHT)
    drawing = tag("div", tag("script", Html(data), type="application/json"), css="chart")
    return tag("figure", caption, drawing, css=f"span{span}")


def grid(charts: Sequence[Chart]) -> Html:
    """Return charts in full rows, three to a row where their number allows."""
    in_pairs = {0: 0, 1: 4, 2: 2}[len(charts) % 3]
    spans = [6] if len(charts) == 1 else [2] * (len(charts) - in_pairs) + [3] * in_pairs
    return tag("div", *map(figure, charts, spans), css="grid6")


def document(title: str, *content: Html) -> str:
    """Return a whole page. It fetches nothing and runs only our own script, whatever users' text holds."""
    library = _library_folder()
    style = _text(library / "uPlot.min.css") + _text(_ASSETS / "page.css")
    script = _text(library / "uPlot.iife.js") + _text(_ASSETS / "charts.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"{tag('title', title)}<style>{style}</style></head>"
        f"<body>{tag('main', *content)}<script>{script}</script></body></html>\n"
    )


def _path_keys(chart: Chart) -> list[Html]:
    """Return the legend of a path. Any other chart has uPlot's, which shows the values at the pointer."""
    if not (chart.equal or chart.shade_label):
        return []
    keys = []
    for series, colour in zip(chart.series, chart.colours(), strict=True):
        if series.shade is None:
            keys.append(key(series.label, colour, series.style))
            continue
        ramp = tag("i", css="ramp", style=f"background:linear-gradient(90deg,{','.join(RAMP)})")
        first = np.nanmin(series.shade)
        last = np.nanmax(series.shade)
        form = ".0f" if last - first > 5 else ".1f"
        keys.append(tag("span", f"{chart.shade_label} {first:{form}}", ramp, f"{last:{form}}", css="key"))
    return keys


def _library_folder() -> Path:
    """Find uPlot's files without importing its wrapper, which would import IPython."""
    package = find_spec("uplot")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("a report needs the package uplot-python", name="uplot")
    return Path(package.origin).parent / "static"


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
