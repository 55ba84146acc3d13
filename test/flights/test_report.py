import re
from pathlib import Path

import numpy as np
import pytest

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.plots import flight_charts
from ocp_ros.flights.recording import read_flight
from ocp_ros.flights.report import flight_report
from ocp_ros.flights.side_by_side import comparison_report, labelled, ranking
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings.catalog.controller import GAIN_NAMES

MARKUP = '</title></script><!--<img src=x onerror="document.title=1"> & <b>'
POINT_AND_DRAG = """
const error = plots['Distance from the target'];
const range = (title) => [plots[title].scales.x.min, plots[title].scales.x.max];
await mouse(error, 'mousemove', 9);
found.mark = error.over.textContent;
found.mass = plots['Estimated mass'].root.querySelectorAll('.u-value')[1].textContent;
const drag = [['mousedown', 9], ['mousemove', 14], ['mouseup', 14]];
for (const [type, x] of drag) await mouse(error, type, x);
found.zoomed = ['Gains', 'Wind', "The tuner's state", 'Error per lap'].map(range);
found.zoomed_path = coloured(plots['Path from above']);
await mouse(plots.Wind, 'dblclick', 10);
found.whole = range('Gains');
"""


def test_a_browser_draws_every_chart_zooms_them_together_and_shows_names_as_text(saved_flight, browse):
    flown, _ = saved_flight
    events = [*flown.events, Event(flown.steps[0, RECORD.time] + 9, "guard", "rollback", MARKUP)]
    settings = flown.settings | {"logbook.airframe": MARKUP, "logbook.note": MARKUP}
    log = FlightLog(settings, flown.steps, flown.updates, events, flown.truth, name=MARKUP)
    page = browse(flight_report(log), POINT_AND_DRAG)
    assert page["headline"] == verdict(log).headline
    assert page["text"].count(MARKUP) == 5
    assert page["mark"] == MARKUP
    assert float(page["mass"]) == pytest.approx(47, abs=2)
    assert page["zoomed"][:3] == [pytest.approx([9, 14], abs=0.1)] * 3 and page["zoomed"][3][1] < 4
    assert 0 < page["zoomed_path"] != page["drawn"]["Path from above"]
    assert page["whole"] == pytest.approx([0, log.elapsed[-1]], abs=0.1)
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
    good = circling([0.08, 0.02])
    crashed = circling([0.01], overrides={"tuner.method": "mgaps"})
    crashed.crashed = True
    page = browse(comparison_report([crashed, good, FlightLog(good.settings, [])]))
    assert "Lowest RMS error: 5.8 cm, in flight 2." in page["text"]
    assert "tuner.method\tmgaps\tguarded\tguarded" in page["text"]
    assert "nominal.mass" not in page["text"]
    assert page["overflow"] == 0


def test_a_smaller_path_does_not_win_the_ranking(circling):
    logs = [circling([error] * 2) for error in (0.03, 0.02, 0.01)]
    assert "Lowest RMS error: 1.0 cm, in flight 3." in ranking(labelled(logs))
    worn = circling([0.01] * 2)
    for field in (RECORD.position, RECORD.target_position):
        worn.steps[:, field][:, :2] /= 2
    sentence = ranking(labelled([*logs[:2], worn]))
    assert "not ranked" in sentence and "1.00 × 1.00 × 0.00 m in 4 s in flight 3" in sentence


def test_a_near_tie_is_called_one(circling):
    assert "cannot be told from" in ranking(labelled([circling([0.02] * 2), circling([0.0195] * 2)]))


@pytest.mark.parametrize(
    ("address", "words"), [("udp://127.0.0.1:19850", "Emulated flight"), ("radio://0/80/2M", "Real flight")]
)
def test_it_says_what_flew(circling, address, words):
    log = circling(overrides={"crazyflie.uri": address})
    log.facts["sensing"] = "lighthouse"
    top = re.search("<header.*</header>", flight_report(log))[0]
    assert words in top and "a Lighthouse deck" in top


def test_an_event_is_marked_at_its_time(circling):
    log = circling(start=1.8e9)
    log.events += [
        Event(1.8e9 + 6.5, "guard", "rollback", "Back."),
        Event(1.8e9, "flight", "take_off", "Up."),
    ]
    assert [(mark.at, mark.label) for mark in flight_charts(log)["gains"].x_marks] == [(6.5, "Back.")]


def test_the_chart_has_the_gains_that_acted(circling):
    def shown(log):
        return [series.label for series in flight_charts(log)["gains"].series]

    assert shown(circling(overrides={"nominal.tunable": GAIN_NAMES[:10]})) == list(GAIN_NAMES)
    assert shown(circling()) == [*GAIN_NAMES[:7], *GAIN_NAMES[10:]]
    assert shown(circling(overrides={"onboard.controller": "lee"})) == list(GAIN_NAMES[:7])
    assert shown(read_flight(Path(__file__).parent / "version1")) == list(GAIN_NAMES[:7])


@pytest.mark.parametrize("activity", list(Activity))
def test_each_state_of_the_tuner_has_its_own_words(circling, activity):
    log = circling([0.02])
    log.updates[:, UPDATE.activity] = activity
    page = re.search("<main>.*</main>", flight_report(log), re.DOTALL)[0]
    assert ("Converged" in page) == (activity is Activity.CONVERGED)
    assert "_" not in re.search(r"</i>([^<]*) 100%</span>", page)[1]


def test_confidences_are_shown_only_with_a_forecast(circling):
    assert "confidence" not in flight_charts(circling(confidence=0.5))
    chart = flight_charts(circling(confidence=(0.9, 0.2), forecast_force=0.1))["confidence"]
    assert [series.y[-1] for series in chart.series] == [0.9, 0.2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 2, 50, 150])
def test_a_flight_that_barely_began(circling, rows):
    log = circling()
    page = flight_report(FlightLog(log.settings, log.steps[:rows]))
    assert not re.search(r"\bnan\b", re.search("<main>.*</main>", page, re.DOTALL)[0], re.IGNORECASE)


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
