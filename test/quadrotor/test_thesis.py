import json

import casadi as ca
import pytest

from ocp_ros.quadrotor.thesis import thesis_problem


def test_it_matches_the_authors_implementation(shared_data):
    p = thesis_problem()
    after, cost = ca.substitute([p.dynamics, p.cost], [p.action], [p.policy])
    outputs = {
        "action": p.policy,
        "next_state": after,
        "cost": cost,
        "dnext_dstate": ca.jacobian(after, p.state),
        "dnext_dlog_gains": ca.jacobian(after, p.parameters),
    }
    evaluate = ca.Function("evaluate", [p.state, p.inputs, p.parameters], list(outputs.values()))
    points = json.loads((shared_data / "cascade_reference_values.json").read_text())
    assert len(points) == 8
    for point in points:
        results = evaluate(point["state"], point["reference"], point["log_gains"])
        for name, result in zip(outputs, results, strict=True):
            expected = ca.DM(point[name]).full()
            assert result.full() == pytest.approx(expected, rel=1e-5, abs=1e-5), name
