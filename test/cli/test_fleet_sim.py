"""`ocp sim --crazyswarm FILE --all`, and the fleet's campaign."""

from pathlib import Path

import pytest
import yaml

from ocp_ros.cli.main import main

QUICK = ("--set", "plant.sensing=clean", "--set", "flight.height=0.8")


def write_fleet(folder, **changes):
    robots = {
        name: {
            "enabled": True,
            "uri": f"radio://0/80/2M/E7E7E7E70{index}",
            "initial_position": [5, index, 0],
            "type": "cf",
        }
        for index, name in enumerate(("cf1", "cf2", "spare"))
    }
    robots["spare"]["enabled"] = False
    for name, change in changes.items():
        robots[name] |= change
    path = folder / "crazyflies.yaml"
    path.write_text(yaml.safe_dump({"robots": robots, "robot_types": {"cf": {"ocp": {"payload": 2}}}}))
    return path


def saved_settings(summary):
    return yaml.safe_load(Path(summary["out"], "settings.yaml").read_text())


def test_every_enabled_robot_flies_and_the_pasted_block_gives_the_next_flight_its_gains(ocp_json, tmp_path):
    file = write_fleet(tmp_path, cf2={"ocp": {"Payload": "8 g", "set": {"plant": {"wind": [0.5, 0, 0]}}}})
    status, data = ocp_json("sim", "detuned", "--crazyswarm", file, "--all", "--duration", 8, *QUICK)
    assert (status, data["crashed"], list(data["vehicles"])) == (0, False, ["cf1", "cf2"])
    assert data["min_separation_m"] == pytest.approx(1.0, abs=0.1)
    plants = [saved_settings(each)["plant"] for each in data["vehicles"].values()]
    assert [(plant["payload"], plant["wind"][0], plant["start"][1]) for plant in plants] == [
        (0.002, 0, 0),
        (0.008, 0.5, 1),
    ]
    assert [each["tracked_s"] for each in data["vehicles"].values()] == pytest.approx([8, 8], abs=0.05)
    assert 'href="cf2/report.html"' in Path(data["report"]).read_text()

    assert "SIMULATION ONLY" in data["paste"]
    file = write_fleet(tmp_path, **yaml.safe_load(data["paste"])["robots"])
    _, again = ocp_json(
        "sim", "detuned", "--crazyswarm", file, "--all", "--duration", 1, "--formation", "line", *QUICK
    )
    for name, summary in again["vehicles"].items():
        learned = data["vehicles"][name]["gains"]["position_xy"]
        assert saved_settings(summary)["gains"]["position_xy"] == pytest.approx(learned, rel=0.01)


def test_a_fleet_tunes_side_by_side_and_exports_one_block_for_the_firmware(ocp_json, tmp_path):
    words = ("--crazyswarm", write_fleet(tmp_path), "--all", "--onboard", "mellinger", "--payload", 10)
    status, data = ocp_json("sim", *words, "--set", "flight.auto_tune=true", "--set", "plant.sensing=clean")
    assert (status, data["failure"]) == (0, None)
    assert data["events"][0]["message"] == "cf1, cf2 tune side by side."
    for name, summary in data["vehicles"].items():
        assert summary["after_rms_error_m"] < summary["before_rms_error_m"]
        assert yaml.safe_load(data["paste"])["robots"][name]["firmware_params"]["ctrlMel"]["kp_xy"] > 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"uri": "radio://0/80/2M/E7E7E7E700"}, [], "cf1 and cf2"),
        ({"initial_position": [5, 0.2, 0]}, [], "cf1 and cf2 stand 0.20 m apart"),
        ({"initial_position": [5, 9, 0]}, [], "--space of at least 0.4 x 9.4 m"),
        ({"ocp": {"paylod": 3}}, [], "cf2: `ocp` has 'paylod'"),
        ({"ocp": {"payload": -3}}, [], "cf2: payload"),
        ({"ocp": "heavy"}, [], "cf2: `ocp`"),
        ({"ocp": {"set": {"safety.space": [9, 9, 3]}}}, [], "a fleet shares it"),
        ({}, ["--formation", "blob"], "none of line, circle"),
        ({}, ["--spacing", "1"], "add --formation"),
        ({}, ["--duration", "80000"], "is limited to"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_folder(change, options, message, tmp_path, capsys):
    file = write_fleet(tmp_path, cf2=change)
    assert main(["sim", "--crazyswarm", str(file), "--all", "--out", str(tmp_path / "out"), *options]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert len(error.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_the_campaign_fails_a_flight_in_which_two_come_too_near(ocp_json, monkeypatch):
    words = ("campaign", "--fleet", "--flights", 1, "--seed", 11, "--jobs", 1)
    monkeypatch.setattr("ocp_ros.cli.fleet_campaign.TOO_NEAR", 5.0)
    status, data = ocp_json(*words)
    assert (status, data["too_near"], data["others_lost"], data["failed"][0]["seed"]) == (1, 1, 0, 11)
    assert 0.25 < data["min_separation_m"] < 0.9
    assert len(Path(data["out"], "cases.csv").read_text().splitlines()) == 2
