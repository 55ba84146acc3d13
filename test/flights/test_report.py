import json
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.plots import flight_charts
from ocp_ros.flights.report import comparison_report, flight_report
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event

MARKUP = '</title></svg><img src=x onerror="document.title=1"> & <b>'
# The report allows no script, so a second page measures it through a frame.
PROBE = """<iframe src="report.html" width=1280 height=900 onload="
const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
document.body.textContent = JSON.stringify({
  headline: page.querySelector('h1').innerText, text: page.body.innerText, images: all('img').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  marks: all('.event title').map((title) => title.textContent),
  drawn: Object.fromEntries(all('svg').map((svg) => [svg.getAttribute('aria-label'), Math.max(
    ...[...svg.querySelectorAll('.series, path[fill]')].map((line) => line.getBoundingClientRect().width))])),
})"></iframe>"""


@pytest.fixture
def browse(tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("needs Chromium")

    def load(html):
        (tmp_path / "report.html").write_text(html, encoding="utf-8")
        (tmp_path / "probe.html").write_text(PROBE)
        options = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom".split()  # noqa: SIM905
        options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        options += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"]
        done = subprocess.run([browser, *options, tmp_path / "probe.html"], capture_output=True, timeout=120)
        assert b"CONSOLE" not in done.stderr  # Where a malformed path or a refused fetch would be named.
        return json.loads(unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))

    return load


def test_a_browser_draws_every_chart_and_shows_names_as_text(saved_flight, browse):
    flown, _ = saved_flight
    events = [*flown.events, Event(9, "guard", "rollback", MARKUP)]
    settings = flown.settings | {"nominal.name": MARKUP}
    page = browse(
        flight_report(FlightLog(settings, flown.steps, flown.updates, events, flown.truth, name=MARKUP))
    )
    assert re.fullmatch(r"Tracking got [\d.]+× better", page["headline"])
    assert page["text"].count(MARKUP) == 3
    assert MARKUP in page["marks"]
    assert (page["images"], page["fetched"], page["overflow"]) == (0, 0, 0)
    wanted = {
        "Path from above",
        "Error per lap",
        "Gains",
        "Thrust and saturation",
        "Loop timing",
        "Estimated mass",
    }
    assert wanted <= page["drawn"].keys()
    assert min(page["drawn"].values()) > 20


def test_flights_side_by_side(circling, browse):
    good, crashed = circling([0.08, 0.02]), circling([0.01], overrides={"tuner.method": "mgaps"})
    crashed.crashed = True
    page = browse(comparison_report([crashed, good, FlightLog(good.settings, [])]))
    assert "Lowest RMS error: 5.8 cm, in flight 2." in page["text"]
    assert "tuner.method\tmgaps\tguarded\tguarded" in page["text"]
    assert "nominal.mass" not in page["text"]
    assert page["overflow"] == 0


def test_an_event_is_marked_at_its_time(circling):
    log = circling(start=1.8e9)
    log.events += [
        Event(1.8e9 + 6.5, "guard", "rollback", "Back."),
        Event(1.8e9, "flight", "take_off", "Up."),
    ]
    assert [(mark.at, mark.label) for mark in flight_charts(log)["gains"].x_marks] == [(6.5, "Back.")]


def test_confidences_are_shown_only_with_a_forecast(circling):
    assert "confidence" not in flight_charts(circling(confidence=0.5))
    chart = flight_charts(circling(confidence=(0.9, 0.2), forecast_force=0.1))["confidence"]
    assert [series.y[-1] for series in chart.series] == [0.9, 0.2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 2, 50, 150])
def test_a_flight_that_barely_began(circling, rows):
    log = circling()
    assert "nan" not in flight_report(FlightLog(log.settings, log.steps[:rows])).split("</style>")[1]


@pytest.mark.filterwarnings("error")
def test_a_vehicle_that_never_lifted_off_has_no_empty_charts(circling):
    log = circling(lap=-1, mode=0)
    assert not {"path_top", "error", "mass", "wind"} & flight_charts(log).keys()
    assert "Thrust and saturation" in flight_report(log)
    assert "Lowest RMS error" in comparison_report([log, circling()])


def test_the_size_does_not_grow_with_the_flight(circling):
    log = circling([0.05] * 300)
    log.steps[:, RECORD.position] += np.random.default_rng(0).normal(0, 0.01, (len(log.steps), 3))
    log.events += [Event(n / 10, "guard", "rollback", f"Rollback {n}.") for n in range(12_000)]
    assert len(flight_report(log)) < 1_500_000
