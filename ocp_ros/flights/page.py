"""The parts of a self-contained HTML page. Every `str` is escaped; only `Html` is markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from ocp_ros.flights import svg
from ocp_ros.flights.chart import RAMP, Chart

# Pixels of a chart that spans so many of the grid's six columns.
_SIZES = {2: (360, 260), 3: (556, 270), 4: (752, 260), 6: (1144, 250)}
# The page runs no script and fetches nothing, whatever a flight's names and notes hold.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
*{box-sizing:border-box}
body{margin:0;background:#f4f5f7;color:#1c2430;font:15px/1.45 system-ui,"Segoe UI",Roboto,Arial,sans-serif}
main{max-width:1220px;margin:auto;padding:24px 24px 56px;overflow-wrap:anywhere}
h1{font-size:32px;line-height:1.15;margin:2px 0 4px;letter-spacing:-.02em}
h2{font-size:19px;margin:30px 0 10px}
p{margin:0}
.quiet,figcaption p,th{color:#5b6675;font-size:13px}
header,figure,.card,.sheet{background:#fff;border:1px solid #e1e4e9;border-radius:10px;break-inside:avoid}
header{padding:18px 22px;border-left:6px solid #7b8491}
header.good{border-left-color:#009e73}header.bad{border-left-color:#c62f3e}
header .quiet+h1{margin-top:6px}
.cards{display:grid;grid-template-columns:repeat(auto-fit,minmax(190px,1fr));gap:12px;margin-top:12px}
.card{padding:12px 16px}.card b{display:block;font-size:22px;font-weight:600;margin-bottom:2px}
.advice{margin:12px 0 0;padding:12px 18px 12px 34px;background:#fff8e6;border:1px solid #f0dca4;
  border-radius:10px}
.grid6{display:grid;grid-template-columns:repeat(6,1fr);gap:12px}
.span2{grid-column:span 2}.span3{grid-column:span 3}.span4{grid-column:span 4}.span6{grid-column:span 6}
figure{margin:0;padding:12px 12px 6px;min-width:0;display:flex;flex-direction:column;
  justify-content:space-between}
figcaption{padding:0 4px 4px}figcaption b{font-weight:600;margin-right:14px}
.key{display:inline-block;margin-right:12px;font-size:12.5px;color:#3d4654}
.key i{display:inline-block;width:16px;margin-right:5px;border-top:2.5px solid;vertical-align:middle}
.key i.dashed{border-top-style:dashed}.key i.ramp{width:56px;height:7px;border:0;
  border-radius:4px;margin:0 5px}
svg{display:block;width:100%;height:auto}svg text{font-size:11.5px;fill:#5b6675}
.grid{stroke:#eceef2}.axis{stroke:#aab1bc}.off{fill:#f1f3f6}.limit{stroke-dasharray:2 3;stroke-width:1.2}
.series{fill:none;stroke-width:1.5;stroke-linejoin:round;stroke-linecap:round}
.series.guide{stroke-width:7}.key i.guide{border-top-width:7px}
.series.dashed{stroke-dasharray:5 4;stroke-linecap:butt}
.sheet{padding:6px 16px;overflow-x:auto}.sheet+.sheet,details{margin-top:12px}
.grid6>.sheet{margin:0}
table{width:100%;border-collapse:collapse;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:6px 14px 6px 0;text-align:left;vertical-align:top;overflow-wrap:break-word}
th{font-weight:500}td{border-top:1px solid #eceef2}
summary{cursor:pointer;font-weight:600;padding:8px 0}
.strip{display:flex;height:16px;margin:4px 1.05% 8px 4.55%;border-radius:4px;overflow:hidden}
@media(max-width:800px){.grid6>*{grid-column:span 6}}
@media print{body{background:#fff}*{print-color-adjust:exact}}
"""


class Html(str):
    """Markup that is already escaped."""


def tag(name: str, *content: Any, **attributes: Any) -> Html:
    """Return an element. Write `class` as `css`."""
    words = "".join(
        f' {"class" if key == "css" else key}="{escape(str(v))}"' for key, v in attributes.items()
    )
    inner = "".join(item if isinstance(item, Html) else escape(str(item)) for item in content)
    return Html(f"<{name}{words}>{inner}</{name}>")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], css: str = "") -> Html:
    """Return a table on a sheet of its own."""
    head = tag("tr", *(tag("th", cell) for cell in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", head, *body), css=f"sheet {css}")


def key(label: str, colour: str, style: str = "") -> Html:
    """Return one entry of a legend."""
    return tag("span", tag("i", css=style, style=f"color:{colour}"), label, css="key")


def figure(chart: Chart, span: int = 3) -> Html:
    """Return a chart with its title and legend, for `span` of a grid's six columns."""
    keys = []
    for series, colour in zip(chart.series, chart.colours(), strict=True):
        if series.shade is not None:
            ramp = tag("i", css="ramp", style=f"background:linear-gradient(90deg,{','.join(RAMP)})")
            first, last = np.nanmin(series.shade), np.nanmax(series.shade)
            form = ".0f" if last - first > 5 else ".1f"
            keys.append(tag("span", f"{chart.shade_label} {first:{form}}", ramp, f"{last:{form}}", css="key"))
        elif len(chart.series) > 1:
            keys.append(key(series.label, colour, series.style))
    caption = tag("figcaption", tag("b", chart.title), tag("p", *keys, chart.caption))
    return tag("figure", caption, Html(svg.draw(chart, *_SIZES[span])), css=f"span{span}")


def grid(charts: Sequence[Chart]) -> Html:
    """Return charts in full rows, three to a row where their number allows."""
    pairs = {0: 0, 1: 4, 2: 2}[len(charts) % 3]
    spans = [6] if len(charts) == 1 else [2] * (len(charts) - pairs) + [3] * pairs
    return tag("div", *map(figure, charts, spans), css="grid6")


def document(title: str, *content: Html) -> str:
    """Return a whole page."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"{tag('title', title)}<style>{_STYLE}</style></head><body>{tag('main', *content)}</body></html>\n"
    )
