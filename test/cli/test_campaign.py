import csv
import shlex
from pathlib import Path

import pytest

from ocp_ros.cli import campaign
from ocp_ros.cli.main import main

SHORT = ("campaign", "--flights", 3, "--duration", 8, "--jobs", 1)


def rows(result):
    with (Path(result["out"]) / "cases.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_replay_command_gives_the_very_same_flight(ocp_json):
    _, result = ocp_json(
        "campaign", "--flights", 1, "--seed", 5, "--duration", 8, "--jobs", 1, "--tuners", "all"
    )
    assert len(result["tuners"]) == len(rows(result)) == 5
    for row in rows(result):
        _, flight = ocp_json(*shlex.split(row["replay"])[1:])
        assert flight["rms_error_m"] == float(row["rms_error_m"])


def test_a_reckless_tuner_is_caught_and_its_failures_replay(ocp_json):
    status, result = ocp_json(*SHORT, "--set", "tuner.method=mgaps", "--set", "tuner.rate_scale=10000")
    assert status == 1 and result["failed"] and result["held_fixed_survived"] == 3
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


@pytest.mark.parametrize("words", [["--tuners", "pid"], ["--set", "plant.lag=1"], ["--vehicle", "x"]])
def test_bad_input_is_refused_before_any_flight(tmp_path, words):
    assert main(["campaign", *words, "--out", str(tmp_path)]) == 2
    assert not list(tmp_path.iterdir())


def test_a_tuning_is_judged_by_the_gains_that_it_keeps_against_a_twin_that_flies(ocp_json):
    words = "campaign --flights 1 --seed 2001 --duration 8 --jobs 1 --onboard mellinger"
    status, result = ocp_json(
        *words.split(), "--set", "flight.auto_tune=true", "--set", "plant.motor_lag=0.05"
    )
    assert (status, result["held_fixed_survived"]) == (0, 1)
    assert result["tuners"]["guarded"]["median_ratio"] < 0.8
    for row in rows(result):
        assert ocp_json(*shlex.split(row["replay"])[1:])[1]["rms_error_m"] == float(row["rms_error_m"])
