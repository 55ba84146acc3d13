import copy
import json

import numpy as np
import pytest
import yaml
from fixtures.onboard import tuning_flight

from ocp_ros.cli.main import main
from ocp_ros.flights.folder import save
from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie.onboard.maps import GROUPS, NUMBERS


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {name: tmp_path_factory.mktemp(name) for name in GROUPS}
    for name, folder in made.items():
        save(tuning_flight(name)[1], folder)
    return made


def test_both_formats_hold_the_controller_the_mass_and_the_gains_that_flew(folders, onboard, capsys):
    assert main(["export", str(folders[onboard])]) == 0
    text = capsys.readouterr().out
    block = yaml.safe_load(text)["firmware_params"]
    assert "SIMULATION ONLY" in text and block.pop("stabilizer") == {"controller": NUMBERS[onboard]}
    pasted = {f"{GROUPS[onboard]}.{name}": value for name, value in block[GROUPS[onboard]].items()}
    assert pasted == pytest.approx(tuning_flight(onboard)[0].plant.parameters, rel=0.01)

    assert main(["export", str(folders[onboard]), "--format", "cfclient"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if not line.startswith("#")]
    assert {name: float(value) for name, value in lines} == {
        "stabilizer.controller": NUMBERS[onboard]
    } | pasted


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("sim --duration 5", "never flew on the firmware's"),
        ("sim --onboard lee --duration 1", "No whole lap"),
        (
            "tune --onboard lee --set plant.endurance=25 --set plant.battery_reserve=0",
            "not accepted. The flight ended",
        ),
        ("tune --onboard mellinger --set tuner.max_sensitivity=1.3", "not accepted"),
    ],
)
def test_gains_that_were_not_proven_are_refused(ocp_json, capsys, words, why):
    assert main(["export", ocp_json(*words.split())[1]["out"]]) == 2
    printed = capsys.readouterr()
    assert not printed.out and why in printed.err


@pytest.mark.parametrize(("controller", "why"), [("lee", "none of Lee's"), ("mellinger", "simulation only")])
def test_storing_is_refused_before_connecting(folders, emulate, capsys, controller, why):
    emulator = emulate()
    assert main(["export", str(folders[controller]), "--store", emulator.uri]) == 2
    assert why in capsys.readouterr().err and not emulator.received


def test_a_rehearsal_on_the_emulator_is_not_passed_off_as_a_flight(tmp_path, capsys, monkeypatch):
    log = copy.copy(tuning_flight("mellinger")[1])
    log.settings = log.settings | {"crazyflie.uri": "udp://127.0.0.1:19850"}
    monkeypatch.setattr("ocp_ros.cli.export.read_flight", lambda _: log)
    monkeypatch.setattr("ocp_ros.cli.export.check_hardware", lambda _: pytest.fail("it went on to connect"))
    assert main(["export", str(tmp_path)]) == 0
    assert "SIMULATION ONLY" in capsys.readouterr().out
    assert main(["export", str(tmp_path), "--store", "radio://0/80/2M"]) == 2
    assert "simulation only" in capsys.readouterr().err


@pytest.mark.parametrize("phase", [Phase.EXIT, Phase.LANDING])
def test_gains_that_the_guard_rejected_after_the_last_lap_are_refused(onboard, phase):
    log = copy.copy(tuning_flight(onboard)[1])
    log.steps = log.steps.copy()
    log.steps[np.flatnonzero(log.steps[:, RECORD.phase] == phase)[-20] :, RECORD.rollbacks] += 1
    with pytest.raises(InputError, match="not accepted"):
        proven_parameters(log)


def test_a_deck_and_the_released_binary_give_the_filters_values_and_a_true_mass(onboard, ocp_json, capsys):
    options = f"--onboard {onboard} --payload 12 --set plant.sensing=lighthouse --set plant.firmware=released"
    assert main(["export", ocp_json("tune", *options.split())[1]["out"], "--json"]) == 0
    exported = json.loads(capsys.readouterr().out)
    parameters = exported["parameters"]
    assert exported["mass_kg"] == pytest.approx(0.051)
    assert parameters["kalman.dragB_x"] == parameters["kalman.dragB_y"] == pytest.approx(0.31, rel=0.3)
    assert parameters["kalman.pNAcc_xy"] == 1
    assert "lh2maxRate: 100\n" in exported["crazyswarm"] + "\n"  # A whole number, as the firmware's is.
    assert "for a Lighthouse deck" in exported["crazyswarm"]
    if onboard == "mellinger":
        assert parameters["ctrlMel.mass"] == 0.051
    else:
        assert parameters["ctrlLee.mass"] < 0.035
        assert "ctrlLee.mass makes up" in exported["crazyswarm"]


def test_saved_settings_fly_the_same_flight_again(folders, ocp_json, capsys):
    main(["export", str(folders["lee"]), "--json"])
    first = json.loads(capsys.readouterr().out)["parameters"]
    main(["export", ocp_json("sim", folders["lee"] / "settings.yaml")[1]["out"], "--json"])
    assert json.loads(capsys.readouterr().out)["parameters"] == first


def test_a_fleets_folder_gives_its_one_block_and_nothing_else(tmp_path, capsys):
    block = "robots:\n  cf1:\n    firmware_params: {}\n"
    (tmp_path / "paste.yaml").write_text(block)
    assert main(["export", str(tmp_path)]) == 0
    assert capsys.readouterr().out == block
    assert main(["export", str(tmp_path), "--format", "cfclient"]) == 2
    assert "give one vehicle's folder" in capsys.readouterr().err
