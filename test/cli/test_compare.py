import csv
from pathlib import Path

import pytest

from ocp_ros.cli.main import main
from ocp_sim.experiments import compare, entrants
from ocp_sim.rivals.mpc import MpcTuning
from ocp_sim.scenarios import load_scenario

FIGURES = ("trajectories", "cumulative_cost", "position_error", "lap_error", "ablation", "rivals")


def test_detuned_ranks_the_tuners_and_draws_the_figures(ocp_json, monkeypatch):
    monkeypatch.setattr(entrants, "_RATES", {"mgaps": (0.1, 2, 1000), "difftune": (3,), "orpf": (3,)})
    monkeypatch.setattr(compare, "_MPC_SWEEP", (MpcTuning(5.0, 8.0, 0.1),))
    clean = ("--set", "plant.sensing=clean")
    status, result = ocp_json("compare", "detuned", "--seeds", 2, "--duration", 16, "--jobs", 1, *clean)
    tuners = result["tuners"]
    error = {name: tuner["rms_error_m"] for name, tuner in tuners.items()}
    assert status == 0
    assert error["guarded"] < error["estimator"] < error["expert"] < error["difftune"] < error["start"]
    assert error["guarded"] < error["tuner"] < error["mgaps_best"] < error["mgaps"] < error["difftune"]
    assert tuners["guarded"]["times_better_than_mgaps"] == pytest.approx(error["mgaps"] / error["guarded"])
    assert tuners["guarded"]["time_to_expert_s"] < 4
    assert tuners["tuner"]["time_to_expert_s"] < tuners["mgaps"]["time_to_expert_s"] / 2
    assert tuners["start"]["time_to_expert_s"] is None
    assert tuners["mgaps_best"]["settings"]["tuner.rate_scale"] == 2
    assert tuners["mgaps_best"]["sweep"][-1]["failures"] == 2
    assert len(set(tuners["orpf"]["seed_rms_error_m"])) == 2
    assert error["mpc"] == error["mpc_best"] < min(0.002, tuners["mpc_best"]["sweep"][0]["rms_error_m"])
    assert 3 * error["guarded"] < min(error["lee"], error["mellinger"])
    assert not any(tuners[rival]["failures"] for rival in compare.RIVALS)
    # The figure-8 itself needs 0.95 rad/s and 2.4 m/s², and neither adds much to that in still air.
    for name in ("guarded", "mpc"):
        assert (tuners[name]["rate_effort"], tuners[name]["thrust_effort"]) == pytest.approx(
            (1, 2.5), rel=0.15
        )

    folder = Path(result["out"])
    assert all((folder / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in FIGURES)
    with (folder / "lap_error.csv").open(encoding="utf-8") as file:
        drawn = [float(row["y"]) / 100 for row in csv.DictReader(file) if row["series"] == "M-GAPS"]
    assert drawn == pytest.approx(tuners["mgaps"]["lap_rms_error_m"])


@pytest.mark.parametrize(("words", "status"), [([], 0), (["--set", "plant.payload=0.05"], 1)])
def test_flights_with_no_lap_or_no_take_off_still_give_a_report(capsys, tmp_path, words, status):
    quick = ["--seeds", "1", "--duration", "1", "--no-sweep", "--jobs", "1", "--format", "svg"]
    assert main(["compare", "fan", *quick, *words, "--out", str(tmp_path)]) == status
    assert "Guarded" in capsys.readouterr().out
    assert "Error per lap" in next(tmp_path.glob("*/report.html")).read_text(encoding="utf-8")


def test_each_kind_of_sensing_gets_a_column_and_no_rival_sags(ocp_json):
    quick = ("--seeds", 1, "--duration", 3, "--no-sweep", "--jobs", 1)
    status, result = ocp_json("compare", "payload", "--sensing", "Clean, lighthouse", *quick)
    assert status == 0 and list(result["sensing"]) == ["clean", "lighthouse"]
    clean, lighthouse = (
        {name: entry["rms_error_m"] for name, entry in entries.items()}
        for entries in result["sensing"].values()
    )
    assert max(clean["lee"], clean["mellinger"], clean["mgaps_weighed"]) < 0.08 < clean["mgaps"]
    assert max(clean["guarded"], clean["mpc"]) < 0.005 and clean["mpc"] < lighthouse["mpc"] < 0.02
    with (Path(result["out"]) / "results.csv").open(encoding="utf-8") as file:
        saved = {row["name"]: float(row["rms_error_m"]) for row in csv.DictReader(file)}
    assert saved == pytest.approx(lighthouse)  # Its rows come last.


def test_the_mpc_flies_on_the_filter_that_our_flight_tuned(monkeypatch):
    noises = []
    fly_mpc = compare.fly_mpc

    def watched(config, seed, tuning):
        noises.append(config["onboard.filter_noise"])
        return fly_mpc(config, seed, tuning)

    monkeypatch.setattr(compare, "fly_mpc", watched)
    config = load_scenario("figure8", None, {"plant.sensing": "lighthouse", "flight.duration": 6})
    compare.Contest(config, [0], swept=False, only=("guarded", "mgaps", "mpc")).run(jobs=1)
    assert noises == [1.5]


@pytest.mark.parametrize(("kinds", "complaint"), [("mocap,flo", "flow"), (" ", "at least one kind")])
def test_unknown_sensing_is_refused_before_anything_flies(capsys, tmp_path, kinds, complaint):
    assert main(["compare", "--sensing", kinds, "--out", str(tmp_path)]) == 2
    assert complaint in capsys.readouterr().err and not list(tmp_path.iterdir())
