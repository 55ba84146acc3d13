from pathlib import Path

import pytest

from ocp_ros import InputError, load_config
from ocp_ros.settings.files import built_in_names, read_settings
from ocp_sim.scenarios import load_scenario


@pytest.mark.parametrize("scenario", built_in_names("scenarios"))
@pytest.mark.parametrize("vehicle", built_in_names("vehicles"))
def test_the_controller_sees_nothing_of_the_truth(scenario, vehicle):
    config = load_scenario(scenario, vehicle)
    assert config.without("plant").section("nominal") == load_config(vehicle).section("nominal")
    assert config["plant.mass"] == config["nominal.mass"] and not config["nominal.payload"]


def test_a_users_scenario_builds_on_a_built_in_one_and_finds_files_beside_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: cf21\nnominal: {mass: 0.03}\n")
    path = tmp_path / "windy.yaml"
    path.write_text(
        "base: payload\nvehicle: mine.yaml\nplant: {wind: [1, 0, 0]}\ntrajectory.name: loop.csv\n"
    )
    config = load_scenario(path, overrides={"plant.gust": 0.5})
    assert (config["plant.payload"], config["plant.wind"], config["plant.gust"]) == (0.015, (1, 0, 0), 0.5)
    assert (config["nominal.name"], config["trajectory.name"]) == ("mine", str(tmp_path / "loop.csv"))
    assert load_scenario(path, "ideal")["nominal.name"] == "ideal"


def test_a_users_profile_is_true_unless_it_says_otherwise(tmp_path):
    path = tmp_path / "big.yaml"
    path.write_text("nominal: {mass: 0.05, drag: 0.4, max_thrust: 1.2, delay: 0.03}\nplant: {delay: 0.01}\n")
    plant = load_scenario("hover", path, {"nominal.mass": 0.06}).section("plant")
    assert (plant["mass"], plant["delay"]) == (0.05, 0.01)
    assert plant["drag"] == pytest.approx([0.02] * 3)
    assert plant["motor_thrust"] == pytest.approx(0.3 * 65535 / 60000)


def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path):
    clean = tmp_path / "clean.yaml"
    saved = tmp_path / "saved.yaml"
    clean.write_text("base: fan\nplant:\n  payload: 0.001\n  wind: [1.5, 0.0, 0.0]\n")
    saved.write_bytes(b"\xef\xbb\xbfBase: FAN\r\n\r\nPlant:\r\n  Payload: 1e-3\r\n  wind: 1,5; 0; 0\r\n")
    assert load_scenario(saved) == load_scenario(clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("plant: {wnd: [1, 0, 0]}", "did you mean 'plant.wind'"),
        ("plant: {loss: 5}", "outside its range"),
        ("plant: {mass: .nan}", "finite"),
        ("base: storm", "base must be one of"),
        ("vehicle: [1]", "vehicle must be a name or a file"),
        ("version: 2", "format version 2"),
    ],
)
def test_a_bad_scenario_is_refused_by_name_and_cause(tmp_path, text, cause):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.yaml.*{cause}"):
        load_scenario(path)


def test_a_scenario_may_describe_itself_and_name_its_trajectory_as_the_option_does(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("description: In the small room\ntrajectory: circle\n")
    assert load_scenario(path) == load_scenario(overrides={"trajectory.name": "circle"})


@pytest.mark.parametrize("vehicle", ["cf21", "cf21_upgrade", "cf21_brushless"])
def test_no_real_vehicle_has_the_delay_or_the_lag_that_its_controller_is_told(vehicle):
    config = load_scenario(vehicle=vehicle)
    assert config["plant.sensing"] == "mocap"
    for name in ("delay", "motor_lag"):
        assert config[f"plant.{name}"] != pytest.approx(config[f"nominal.{name}"], rel=0.05)


def test_a_large_vehicle_gets_a_large_airframe_but_for_what_it_states(tmp_path):
    path = tmp_path / "big.yaml"
    path.write_text("nominal: {mass: 0.5, max_thrust: 12}\nplant: {arm: 0.17}\n")
    plant = load_scenario("hover", path).section("plant")
    assert plant["arm"] == 0.17
    assert plant["inertia"][0] == pytest.approx(3.65e-3, rel=0.25)  # A Hummingbird's, which is this size.
    assert plant["drag"][0] / 0.5 == pytest.approx(0.4)


def test_the_settings_that_the_first_release_saved_open_whole():
    path = Path(__file__).parents[1] / "flights" / "version1" / "settings.yaml"
    saved = read_settings(path, 1)
    config = load_scenario(path)
    assert len(saved) == 66
    assert {name: config[name] for name in saved} == {
        name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
    }


@pytest.mark.parametrize(
    ("plant", "sensing"),
    [
        ("{velocity_lag: 0.03}", "clean"),
        ("{attitude_bias: 0.01}", "clean"),
        ("{velocity_lag: 0.03, sensing: mocap}", "mocap"),
        ("{velocity_lag: 0, noise: 2}", "mocap"),
    ],
)
def test_an_error_of_the_true_state_brings_the_sensing_in_which_it_acts(tmp_path, plant, sensing):
    path = tmp_path / "mine.yaml"
    path.write_text(f"version: 1\nplant: {plant}\n")
    assert load_scenario(path)["plant.sensing"] == sensing
    assert load_scenario(vehicle=path)["plant.sensing"] == sensing
