import argparse

import pytest

from ocp_ros import InputError
from ocp_ros.cli.flight_options import add_flight_arguments, resolve
from ocp_ros.flights.gains import save_gains


def resolved(*words, **options):
    add_flight_arguments(parser := argparse.ArgumentParser())
    return resolve(parser.parse_args(words), **options)


def test_a_stated_payload_is_both_carried_and_known():
    config = resolved("payload", "--payload", "7,5g")
    assert config["plant.payload"] == config["nominal.payload"] == 0.0075


@pytest.mark.parametrize(
    "space", ["3x2.5x2", "3,2.5,2", "3 2.5 2", "3 X 2,5 X 2 m", "3×2.5×2", "[3, 2.5, 2]"]
)
def test_a_space_as_people_type_it(space):
    assert resolved("--space", space)["safety.space"] == (3, 2.5, 2)


def test_set_has_the_last_word():
    config = resolved("--set", "Flight.Duration = 3", "--duration", "9", "--set", "flight.duration=5")
    assert config["flight.duration"] == 5


def test_saved_gains_replace_a_scenarios_halved_ones_on_their_own_vehicle(tmp_path):
    path = str(save_gains(tmp_path / "gains.yaml", {"position_xy": 11}, "cf21_upgrade", "first"))
    config = resolved("detuned", "--gains", path)
    assert (config["gains.position_xy"], config["controller.gain_scale"]) == (11, 1)
    with pytest.raises(InputError, match="tuned for"):
        resolved("--gains", path, "--vehicle", "cf21")
    assert resolved("--gains", path, "--vehicle", "cf21", "--force")["gains.position_xy"] == 11


def test_a_real_vehicle_needs_a_profile_and_has_no_plant():
    config = resolved("--vehicle", "cf21", "--payload", "3", simulated=False)
    assert config["nominal.payload"] == 0.003 and not config.section("plant")
    with pytest.raises(InputError, match="needs --vehicle"):
        resolved(simulated=False)
    with pytest.raises(InputError, match="takes no scenario"):
        resolved("fan", "--vehicle", "cf21", simulated=False)
