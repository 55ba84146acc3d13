import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from ocp_ros.cli.main import main
from ocp_ros.flights.folder import conclude
from ocp_ros.flights.logbook.airframe_page import airframe_charts, airframe_page
from ocp_ros.flights.logbook.entry import entry_of
from ocp_ros.flights.logbook.index import last_accepted, read_logbook
from ocp_ros.flights.logbook.wear import signs_of_wear
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.settings import InputError, load_config

VERSION_1 = Path(__file__).parent / "version1"
RADIO = "radio://0/80/2M/E7E7E7E701"
MARKUP = "</title></script><img src=x> \x1b[2J"


@pytest.fixture(scope="module")
def entry(circling, tmp_path_factory):
    """The entry of a real flight of the airframe `alpha`, whose tuned gains were accepted."""
    log = circling(overrides={"logbook.airframe": "alpha", "crazyflie.uri": RADIO})
    return entry_of(log, tmp_path_factory.mktemp("entry"))


@pytest.fixture
def fill(tmp_path, entry):
    """Return a writer of flights into the test's folder, a day apart, from how each differs from `entry`."""

    def write(*changes):
        for day, change in enumerate(changes, 1):
            folder = tmp_path / f"flight{day}"
            folder.mkdir()
            dated = entry | {"time": f"2027-01-{day:02}T10:00:00+00:00"}
            (folder / "summary.json").write_text(json.dumps(dated | change))
            (folder / "gains.yaml").touch()
        return read_logbook(tmp_path).entries

    return write


@pytest.fixture
def listed(tmp_path, capsys):
    """Return a runner of `ocp flights`, which gives the numbers of the flights that it lists."""

    def run(*words):
        assert main(["flights", str(tmp_path), *words, "--json"]) == 0
        flights = json.loads(capsys.readouterr().out)["flights"]
        return [int(flight["folder"][-1]) for flight in flights]

    return run


def test_a_flight_and_its_gains_say_what_they_belong_to(circling, tmp_path):
    told = {"crazyflie.uri": RADIO, "nominal.payload": 0.005, "tuner.pinned": ["position_z"]}
    log = circling(
        overrides=told | {"logbook.airframe": "alpha", "logbook.note": "camera"}, thrust_scale=39 / 45
    )
    log.facts |= {"serial": "0123ABCD", "sensing": "lighthouse", "software": "1.2.3"}
    conclude(log, tmp_path)
    expected = {
        "airframe": "alpha",
        "address": RADIO,
        "serial": "0123ABCD",
        "where": "real",
        "sensing": "lighthouse",
        "payload_g": 5,
        "weighed_mass_g": 45,
        "note": "camera",
        "software": "1.2.3",
    }
    [flight] = read_logbook(tmp_path).entries
    gains = yaml.safe_load((tmp_path / "gains.yaml").read_text())
    assert flight.items() >= (expected | {"pinned": ["position_z"], "final_rms_error_m": 0.02}).items()
    assert gains["ocp_saved_gains"]["ros__parameters"].items() >= (expected | {"rms_error_m": 0.02}).items()
    assert gains["/**"]["ros__parameters"]["tuner"]["pinned"] == ["position_z"]


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("", [1, 2, 3, 4]),
        ("--airframe BETA", [2]),
        (f"--airframe {RADIO}", [1, 3, 4]),
        ("--payload 10g", [3]),
        ("--where simulated", [2]),
        ("--sensing Flow", [4]),
        ("--gains crashed", [4]),
        ("--gains accepted --last 2", [2, 3]),
        ("--since 2027-01-02 --until 2027-01-03", [2, 3]),
        ("--note CAMERA", [3]),
    ],
)
def test_filters(fill, listed, words, numbers):
    fill(
        {},
        {"airframe": "beta", "address": None, "where": "simulated"},
        {"payload_g": 10.0, "note": "With the camera"},
        {"sensing": "flow", "crashed": True},
    )
    assert listed(*words.split()) == numbers


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--airframe alpa", "did you mean 'alpha'"),
        ("--since 01/02/2027", "YEAR-MONTH-DAY"),
        ("--page", "choose one of alpha, beta"),
        ("--airframe beta --page summary.json", "HTML file"),
    ],
)
def test_a_bad_option_names_its_cause(fill, tmp_path, capsys, words, cause):
    fill({}, {"airframe": "beta"})
    assert main(["flights", str(tmp_path), *words.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_note_cannot_steer_the_terminal(fill, tmp_path, capsys):
    fill({"note": MARKUP})
    main(["flights", str(tmp_path)])
    assert capsys.readouterr().out.splitlines()[1].endswith("</title></script><img src=x>  [2J")


def test_a_flight_with_no_name_takes_that_of_its_serial_number(fill):
    entries = fill({"airframe": None, "serial": "01"}, {"serial": "01"}, {"airframe": None, "serial": "02"})
    assert [entry["label"] for entry in entries] == ["alpha", "alpha", "02"]


@pytest.mark.parametrize("stored", [None, "", "[1]", '{"version": 1, "time": "2027-01-01"}'])
def test_a_flight_whose_entry_is_missing_or_damaged_is_listed_from_its_recording(tmp_path, stored):
    folder = shutil.copytree(VERSION_1, tmp_path / "2026-12-31_09-00-00_old")
    if stored is not None:
        (folder / "summary.json").write_text(stored)
    [flight] = read_logbook(tmp_path).entries
    assert (flight["time"][:16], flight["rms_error_m"]) == (
        "2026-12-31T09:00",
        pytest.approx(0.063, abs=1e-3),
    )
    assert json.loads((folder / "summary.json").read_text())["time"] == flight["time"]


def test_what_cannot_be_read_is_named_and_hides_no_other_flight(fill, tmp_path):
    (tmp_path / "empty/recording").mkdir(parents=True)
    fill({}, {"version": 2}, {"payload_g": "heavy"})
    logbook = read_logbook(tmp_path)
    assert len(logbook.entries) == 1
    assert "format version 2" in logbook.unreadable[str(tmp_path / "flight2")]
    assert "no recording" in logbook.unreadable[str(tmp_path / "empty")]


@pytest.mark.parametrize(("payload", "flight"), [(0, "flight2"), (0.01, "flight3")])
def test_the_last_accepted_gains_are_of_this_airframe_and_weight(fill, tmp_path, payload, flight):
    fill(
        {},
        {},
        {"announced_mass_g": 49.0, "weighed_mass_g": 50.0},
        {"tuned": False, "accepted": False},
        {"airframe": "beta"},
        {"where": "emulated"},
        {"controller": "lee"},
    )
    today = {"logbook.airframe": "Alpha", "crazyflie.uri": "radio://0/60/2M", "nominal.payload": payload}
    assert last_accepted(tmp_path, load_config(overrides=today)) == tmp_path / flight / "gains.yaml"


@pytest.mark.parametrize(
    ("today", "cause"),
    [
        ({"logbook.airframe": "gamma"}, "for gamma: tune it first"),
        ({"nominal.payload": 0.015}, "only for 39 g"),
    ],
)
def test_no_other_gains_are_passed_off_as_the_last(fill, tmp_path, today, cause):
    fill({})
    with pytest.raises(InputError, match=cause):
        last_accepted(tmp_path, load_config(overrides={"crazyflie.uri": RADIO} | today))


@pytest.mark.parametrize(
    ("field", "values", "words"),
    [
        ("hover_command_g", [39, 42, 46], "to hover rose from 100 to 118%"),
        ("motor_lag_s", [0.07, 0.072, 0.069, 0.08, 0.09, 0.095], "motor lag rose from 71 to 92.5 ms"),
        ("battery_sag_v", [0.39, 0.5, 0.585], "sag rose from 10 to 15 mV a gram"),
        ("hover_command_g", [39, 46], None),
        (
            "hover_command_g",
            [39, 39.5, 38.8, 39.2, 46],
            None,
        ),  # One flight with a load that nobody announced.
        ("motor_lag_s", [0.07, 0.076, 0.068, 0.074], None),
    ],
)
def test_wear_is_a_lasting_rise(fill, field, values, words):
    signs = signs_of_wear(fill(*({field: value} for value in values)))
    assert [words in sign for sign in signs] == ([True] if words else [])


def test_an_announced_load_is_not_wear(fill):
    loaded = ({"announced_mass_g": grams, "hover_command_g": grams} for grams in (39.0, 45.0, 52.0))
    assert signs_of_wear(fill(*loaded)) == []


def test_an_entry_has_the_lag_and_the_sag_that_the_flight_measured(circling, tmp_path):
    log = circling()
    log.steps[:100, RECORD.phase] = 0
    log.updates[:, UPDATE.delay] = 0.027
    log.battery = np.array([[0.5, 4.1], [1.5, 3.0], [5.0, 3.7], [6.0, 3.7], [12.0, 3.4]])
    entry = entry_of(log, tmp_path)
    assert (entry["motor_lag_s"], entry["battery_sag_v"]) == pytest.approx((0.07, 0.4))
    assert entry["thrust_margin"] == pytest.approx(0.66 / (0.039 * 9.81), rel=1e-3)


def test_errors_on_a_shrunken_path_get_a_line_of_their_own(fill, entry):
    shrunk = {"path": entry["path"] | {"size_m": [1.0, 1.0, 0.0]}, "final_rms_error_m": 0.005}
    errors = airframe_charts(fill({}, {}, shrunk))[-1]
    assert {line.label: list(line.x) for line in errors.series} == {
        "1.00 × 1.00 × 0.00 m in 4 s": [3],
        "2.00 × 2.00 × 0.00 m in 4 s": [1, 2],
    }


def test_the_airframes_page_in_a_browser(fill, browse):
    measured = {"airframe": MARKUP[:-5], "note": MARKUP[:-5], "motor_lag_s": 0.08, "battery_sag_v": 0.4}
    page = browse(airframe_page(fill(*(measured | {"hover_command_g": grams} for grams in (39, 43, 47)))))
    assert page["headline"] == f"{MARKUP[:-5]} is wearing"
    assert page["drawn"].keys() == {
        "Thrust margin",
        "Motor lag",
        "Battery sag",
        "Error on the accepted gains",
    }
    assert min(page["drawn"].values()) > 20 and page["images"] == 0
