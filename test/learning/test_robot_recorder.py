import json
import shutil

import numpy as np
import pytest
from robot_zoo import servo

from ocp_ros.flights.robot_recorder import RobotRecorder


def push_about(recorder, steps):
    state = np.zeros(2)
    actions = []
    for push in np.random.default_rng(0).normal(size=steps):
        actions.append(recorder.step(state, [0.0])[0])
        state = state + 0.01 * np.array([state[1], actions[-1] + 10 * push])
    return actions


def test_a_recording_holds_every_step_the_result_and_a_report(tmp_path):
    policy = servo().policy()
    with RobotRecorder(policy, tmp_path, "<servo>") as recorder:
        actions = push_about(recorder, 3333)
    steps = np.genfromtxt(recorder.folder / "steps.csv", delimiter=",", names=True)
    assert steps["action0"].tolist() == actions
    law = -steps["parametersk_0"] * steps["state0"] - steps["parametersk_1"] * steps["state1"]
    np.testing.assert_allclose(law, actions, atol=1e-12)
    summary = json.loads((recorder.folder / "summary.json").read_text())
    assert summary["cost_per_step"] == pytest.approx(steps["cost"].mean())
    assert ",tuning," in (recorder.folder / "events.csv").read_text()

    untuned = servo().policy("fixed")
    with RobotRecorder(untuned, tmp_path) as baseline:
        push_about(baseline, 3333)
    true_cost = np.genfromtxt(baseline.folder / "steps.csv", delimiter=",", names=True)["cost"].mean()
    assert summary["untuned_cost_per_step"] == pytest.approx(true_cost, rel=0.15)
    report = (recorder.folder / "report.html").read_text()
    assert "lower than with no tuning" in report
    assert "<servo>" not in report
    untuned.tuner.load(recorder.folder / "parameters.yaml")
    assert untuned.parameters.tolist() == policy.parameters.tolist()


def test_a_folder_that_vanishes_ends_the_recording_and_not_the_robots_loop(tmp_path):
    with RobotRecorder(servo().policy(), tmp_path) as recorder:
        shutil.rmtree(recorder.folder)
        assert len(push_about(recorder, 250)) == 250
    assert "incomplete" in recorder.failure
