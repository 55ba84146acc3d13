import csv
import shlex
from pathlib import Path

import pytest

from ocp_ros.cli import campaign
from ocp_ros.cli.main import main

SHORT = ("campaign", "--flights", 2, "--duration", 8, "--jobs", 1)


def rows(result):
    with (Path(result["out"]) / "cases.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_replay_command_gives_the_very_same_flight(ocp_json):
    _, result = ocp_json(
        "campaign", "--flights", 1, "--seed", 5, "--duration", 4, "--jobs", 1, "--tuners", "all"
    )
    assert len(result["tuners"]) == len(rows(result)) == 5
    for row in rows(result):
        _, flight = ocp_json(*shlex.split(row["replay"])[1:])
        assert flight["rms_error_m"] == float(row["rms_error_m"])


def test_a_reckless_tuner_is_caught_and_its_failures_replay(ocp_json):
    status, result = ocp_json(*SHORT, "--set", "tuner.method=mgaps", "--set", "tuner.rate_scale=10000")
    assert status == 1
    failed = result["failed"][0]
    assert result["tuners"]["mgaps"][failed["faults"][0]] >= 1
    _, flight = ocp_json(*shlex.split(failed["replay"])[1:])
    assert (flight["failure"], flight["rms_error_m"]) == (failed["failure"], failed["rms_error_m"])


def test_a_dask_cluster_gives_the_same_result(ocp_json):
    distributed = pytest.importorskip("distributed")
    _, local = ocp_json(*SHORT)
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 2}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        _, remote = ocp_json(*SHORT[:-2], "--dask", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 1
    assert rows(remote) == rows(local)


def test_ctrl_c_keeps_the_finished_cases(ocp_json, monkeypatch):
    run_campaign = campaign.run_campaign

    def interrupted(config, cases, *rest):
        yield from run_campaign(config, [next(cases)], *rest)
        raise KeyboardInterrupt

    monkeypatch.setattr(campaign, "run_campaign", interrupted)
    status, result = ocp_json(*SHORT)
    assert (status, result["flights"], len(rows(result))) == (1, 1, 2)


@pytest.mark.parametrize(
    "words",
    [
        ["--tuners", "pid"],
        ["--set", "plant.lag=1"],
        ["--vehicle", "x"],
        ["--faults", "gremlins"],
        ["--faults", "--tuners", "all"],
    ],
)
def test_bad_input_is_refused_before_any_flight(tmp_path, words):
    assert main(["campaign", *words, "--out", str(tmp_path)]) == 2
    assert not list(tmp_path.iterdir())


def test_a_tuning_is_judged_by_the_gains_that_it_keeps_against_a_twin_that_flies(ocp_json):
    words = ["campaign", "--flights", 1, "--seed", 1, "--duration", 8, "--jobs", 1]
    gentle = ("plant.sensing=clean", "plant.payload=0", "plant.motor_lag=0.07", "flight.height=1.2")
    for setting in ("flight.auto_tune=true", "controller.gain_scale=0.5", *gentle):
        words += ["--set", setting]
    status, result = ocp_json(*words)
    assert (status, result["held_fixed_survived"]) == (0, 1)
    assert result["tuners"]["guarded"]["median_ratio"] < 0.8
    for row in rows(result):
        assert ocp_json(*shlex.split(row["replay"])[1:])[1]["rms_error_m"] == float(row["rms_error_m"])


@pytest.mark.parametrize(("change", "setting"), [("delay", "plant.added_delay"), ("lag", "plant.added_lag")])
def test_a_change_comes_in_mid_flight(ocp_json, change, setting):
    words = ("campaign", "--flights", 1, "--duration", 4, "--jobs", 1, "--set", "plant.sensing=clean")
    plain = rows(ocp_json(*words)[1])[0]
    changed = rows(ocp_json(*words, "--change", change)[1])[0]
    assert 6 < float(changed["plant.change_time"]) < 8
    assert float(changed[setting]) > 0
    assert changed["rms_error_m"] != plain["rms_error_m"]


def test_a_fault_campaign_counts_each_kind_and_its_flights_replay(ocp_json):
    _, result = ocp_json(*SHORT, "--faults", "Frozen_Sample, not_finite", "--set", "plant.sensing=lighthouse")
    assert set(result["kinds"]) <= {"frozen_sample", "not_finite"}
    assert sum(kind["flights"] for kind in result["kinds"].values()) == result["flights"] == 2
    assert result["sensing_alarms"] >= 1
    row = rows(result)[1]
    assert rows(ocp_json(*shlex.split(row["replay"])[1:])[1]) == [row]


def test_a_false_alarm_is_counted_by_both_kinds_of_campaign(ocp_json):
    jumpy = ("--set", "plant.sensing=realistic", "--set", "plant.gap_rate=5", "--set", "plant.gap=0.3")
    assert ocp_json(*SHORT, *jumpy)[1]["false_alarms"] == [0, 1]
    status, result = ocp_json(*SHORT, "--faults", "none", *jumpy)
    assert (status, result["sensing_alarms"], len(result["failed"])) == (1, 2, 2)
