import math

import casadi as ca
import numpy as np
import pytest

import ocp_ros
from ocp_ros import InputError, Problem, TunedPolicy, make_tuner

x, u, k, w = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("k", 2), ca.SX.sym("w")
PARTS = {
    "state": x,
    "action": u,
    "parameters": k,
    "inputs": w,
    "dynamics": x + 0.1 * ca.vertcat(x[1], u),
    "policy": w - ca.dot(k, x),
    "residuals": ca.vertcat(x, u),
    "initial": [1, 2],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": 2 * x}, "state must be a column of symbols"),
        ({"state": ca.MX.sym("x", 2)}, "state must be a column of symbols"),
        ({"inputs": x[0]}, "must not share or repeat a symbol"),
        ({"parameters": ca.SX(0, 1)}, "parameters is empty"),
        ({"dynamics": x.T}, r"dynamics has shape \(1, 2\), but must have shape \(2, 1\)"),
        ({"dynamics": lambda x, u: x}, "dynamics must be a casadi.SX expression, not function"),
        ({"policy": u}, "policy uses u"),
        ({"policy": k[0] * math.sin(x[0])}, "policy holds a NaN. The math module"),
        ({"residuals": ca.SX.sym("stray")}, "residuals uses stray"),
        ({"cost": u**2}, "either residuals or cost"),
        ({"residuals": None, "cost": x}, "cost has shape"),
        ({"initial": [1, 2, 3]}, "initial must be one number or 2"),
        ({"lower": "low"}, "lower must be numbers"),
        ({"upper": 1.5}, r"initial\[1\] = 2 is outside"),
        ({"delay": 0.02}, "delay must be a whole number"),
        ({"delay": -1}, "delay = -1 is outside"),
    ],
)
def test_errors_name_the_argument(change, message):
    with pytest.raises(InputError, match=message):
        Problem(**PARTS | change)


def test_an_expression_may_be_undefined_in_places():
    Problem(**PARTS | {"policy": ca.sqrt(w - 5) * k[0]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "adam"}, "method must be one of guarded"),
        ({"rate": 1}, "guarded has no option 'rate'; it has memory, max_sensitivity"),
        ({"method": "mgaps", "rate": -1}, "rate = -1 is outside"),
        ({"max_sensitivity": 0.5}, "max_sensitivity must be above 1"),
    ],
)
def test_a_tuners_options_are_checked(options, message):
    with pytest.raises(InputError, match=message):
        make_tuner(Problem(**PARTS), **options)


def test_a_step_takes_any_shape_with_the_right_count_and_no_other():
    policy = TunedPolicy(Problem(**PARTS), "fixed")
    for state in (
        [1, 2],
        (1.0, 2.0),
        np.array([[1], [2]]),
        np.array([[1, 2]]),
        ca.DM([1, 2]),
        [1, np.array([2])],
    ):
        assert policy.step(state, 0.5) == pytest.approx([-4.5])
    assert policy.cost == pytest.approx((1 + 4 + 4.5**2) / 2)
    for state, inputs, message in (
        (1.0, 0, "state must be 2"),
        ([1], 0, "state"),
        ([1, "two"], 0, "state must be numbers"),
        ([1, 2], None, "inputs must be 1"),
    ):
        with pytest.raises(InputError, match=message):
            policy.step(state, inputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: TunedPolicy(p, make_tuner(p), rate=1), "rate is an option of make_tuner"),
        (lambda p: ocp_ros.Robot(p, period=-1), "period must be finite and not negative"),
        (lambda p: ocp_ros.MPC(p, 5), "problem must be of class ControlProblem, not Problem"),
        (lambda p: ocp_ros.compare(ocp_ros.Robot(p), options={"mgaps": 0.1}), "must be of class dict"),
        (lambda p: ocp_ros.compare(p), "robot must be of class Robot, not Problem"),
        (
            lambda p: ocp_ros.GradientEstimator(unknowns=u, inputs=x, residual=u * x, rate=-1),
            "rate must be finite and not negative",
        ),
    ],
)
def test_what_is_built_on_a_problem_checks_its_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(Problem(**PARTS))
