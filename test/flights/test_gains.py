import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import ocp_ros
from ocp_ros.flights.gains import is_saved_gains, load_gains, mismatches, origin_of, save_gains
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.controller import GAINS, INNER_GAINS

SAMPLE = Path(__file__).parent / "version1" / "gains.yaml"
CONFIG = ocp_ros.load_config("cf21_upgrade")
ANY_GAINS = st.fixed_dictionaries({s.name.removeprefix("gains."): st.floats(s.low, s.high) for s in GAINS})


@given(ANY_GAINS, st.text(min_size=1, max_size=20))
def test_any_gains_and_name_come_back(gains, vehicle):
    with tempfile.TemporaryDirectory() as folder:
        path = save_gains(Path(folder, "g.yaml"), gains, vehicle, "flight")
        loaded = load_gains(path, {"nominal.name": vehicle})
    assert {name: loaded[f"gains.{name}"] for name in gains} == gains


def test_loading_does_not_scale_the_gains_again(tmp_path):
    halved = CONFIG.replace({"controller.gain_scale": 0.5})
    flown = ocp_ros.Autopilot(halved).gains
    path = save_gains(tmp_path / "gains.yaml", flown, "cf21_upgrade", "flight")
    assert ocp_ros.Autopilot(halved.replace(load_gains(tmp_path, halved))).gains == pytest.approx(flown)
    assert is_saved_gains(path)


def test_another_vehicle_needs_force(tmp_path):
    path = save_gains(tmp_path / "g.yaml", {"position_xy": 9}, "cf21", "flight")
    with pytest.raises(InputError, match="tuned for 'cf21', not 'cf21_upgrade'"):
        load_gains(path, CONFIG)
    assert load_gains(path, CONFIG, force=True)["gains.position_xy"] == 9


def test_the_previous_file_is_kept(tmp_path):
    for gain in (5, 6, 7):
        save_gains(tmp_path / "g.yaml", {"position_xy": gain}, "cf21_upgrade", f"flight {gain}")
    assert {path.name: load_gains(path, CONFIG)["gains.position_xy"] for path in tmp_path.iterdir()} == {
        "g.yaml": 7,
        "g.previous.yaml": 6,
    }


def test_ros_reads_the_file_as_parameters():
    rclpy = pytest.importorskip("rclpy")
    rclpy.init(args=["--ros-args", "--params-file", str(SAMPLE)], context=(context := rclpy.Context()))
    node = rclpy.create_node(
        "controller", context=context, automatically_declare_parameters_from_overrides=True
    )
    values = [node.get_parameter(name).value for name in ("gains.position_xy", "controller.gain_scale")]
    node.destroy_node()
    context.shutdown()
    assert values == [yaml.safe_load(SAMPLE.read_text())["/**"]["ros__parameters"]["gains"]["position_xy"], 1]


def test_version_1_opens():
    assert load_gains(SAMPLE, CONFIG)["gains.position_xy"] == 8


@pytest.mark.parametrize(
    "text",
    [
        "gains: {position_xy: 9}",
        "position_xy: 9",
        "\ufeffGains:\r\n  Position_XY: 9,0\r\n",
        "gains.position_xy: 9e0",
        "/cf/controller:\n  ros__parameters:\n    use_sim_time: false\n    gains: {position_xy: 9.0}",
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    (tmp_path / "gains.yaml").write_bytes(text.encode())
    assert load_gains(tmp_path, CONFIG) == {"gains.position_xy": 9, "controller.gain_scale": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gains: {position_xy: 900}", "outside its range"),
        ("gains: {position_xy: .nan}", "finite"),
        ("gains: {postion_xy: 9}", "did you mean 'gains.position_xy'"),
        ("position_z: 9\npostion_xy: 9", "did you mean 'gains.position_xy'"),
        ("tuner: {method: fixed}", "no gains"),
        ("ocp_saved_gains: {ros__parameters: {version: 2}}\ngains: {other: 1}", "version 2"),
        ("a: {ros__parameters: {gains.rate_z: 9}}\nb: {ros__parameters: {gains.rate_z: 8}}", "twice"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, cause):
    (tmp_path / "gains.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_gains(tmp_path, CONFIG)


def test_a_folder_of_flights_serves_while_it_holds_one(tmp_path):
    save_gains(tmp_path / "first" / "gains.yaml", {"position_xy": 5}, "cf21_upgrade", "first")
    assert load_gains(tmp_path, CONFIG)["gains.position_xy"] == 5
    save_gains(tmp_path / "second" / "gains.yaml", {"position_xy": 6}, "cf21_upgrade", "second")
    with pytest.raises(ocp_ros.InputError, match=r"holds 2 flights.*second"):
        load_gains(tmp_path, CONFIG)


def test_gains_from_before_the_inner_ones_put_those_back_to_neutral():
    tuned_since = CONFIG.replace({"gains.rate_feedback": 3, "gains.thrust_feedback": 2})
    loaded = tuned_since.replace(load_gains(SAMPLE, tuned_since))
    assert [loaded[setting.name] for setting in INNER_GAINS] == [1, 1, 1]


ALPHA = {"logbook.airframe": "alpha", "logbook.serial": "01", "crazyflie.uri": "radio://0/80/2M"}


@pytest.mark.parametrize(
    ("then", "now", "words"),
    [
        ({}, {}, None),
        ({}, {"logbook.airframe": "renamed", "crazyflie.uri": "radio://0/60/2M"}, None),
        ({}, {"logbook.serial": "02"}, "another airframe: alpha radio://0/80/2M 01, not"),
        ({}, {"logbook.serial": "", "logbook.airframe": "beta"}, "another airframe"),
        ({}, {"nominal.payload": 0.002}, None),
        ({}, {"nominal.payload": 0.01}, "39 g announced, against 49 g announced now"),
        ({"weighed_mass_g": 54}, {}, "39 g announced and 54 g weighed"),
        ({"weighed_mass_g": 54}, {"nominal.payload": 0.015}, None),
        ({"where": "simulated"}, {}, "have never flown"),
        ({"sensing": "flow"}, {"crazyflie.mocap": "/poses"}, "other sensing: flow, not mocap"),
        ({"accepted": False, "reason": "It crashed."}, {}, "only their flight's fallback. It crashed."),
    ],
)
def test_gains_that_belong_to_another_flight_say_so(tmp_path, then, now, words):
    origin = origin_of(CONFIG.replace(ALPHA)) | then
    path = save_gains(tmp_path / "g.yaml", {"position_xy": 9}, "cf21_upgrade", "flight", origin=origin)
    sentences = mismatches(path, CONFIG.replace(ALPHA | now))
    assert [words in sentence for sentence in sentences] == ([True] if words else [])


def test_pins_survive_even_on_another_vehicle_but_what_was_measured_does_not(tmp_path):
    carried = {"tuner.pinned": ("position_z",), "nominal.delay": 0.03}
    path = save_gains(tmp_path / "g.yaml", {"position_xy": 9}, "cf21_upgrade", "flight", settings=carried)
    assert load_gains(path, CONFIG).items() >= carried.items()
    forced = load_gains(path, ocp_ros.load_config("cf21"), force=True)
    assert forced["tuner.pinned"] == ("position_z",) and "nominal.delay" not in forced
