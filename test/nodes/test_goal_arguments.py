import numpy as np
import pytest

pytest.importorskip("rclpy")

from rclpy.parameter import parameter_value_to_python

from ocp_ros.nodes.goal_arguments import from_arguments, to_arguments
from ocp_ros.nodes.services import request_with
from ocp_ros.quadrotor.mission.goals import FlyPath, GoTo, Land, TakeOff
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.settings import InputError


def through_ros(goal):
    request = request_with(to_arguments(goal))
    return from_arguments(
        type(goal), {p.name: parameter_value_to_python(p.value) for p in request.parameters}
    )


@pytest.mark.parametrize(
    "goal",
    [
        TakeOff(1),
        Land(),
        Land(2.5),
        GoTo((1, 2, 3), 0.0, 4, relative=True),
        FlyPath("circle", 0, 2, 0.5, True, False),
    ],
)
def test_a_goal_arrives_as_it_was_sent(goal):
    assert through_ros(goal) == goal


def test_arrays_and_files_arrive_too(tmp_path, monkeypatch):
    assert through_ros(GoTo(np.array([1, 2, 3]))).position == (1, 2, 3)
    path = Path([0, 1], [[0, 0, 1], [1, 2, 3]], [0, 1])
    assert through_ros(FlyPath(path)).path.same_as(path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").touch()
    assert through_ros(FlyPath("mine.csv")).path == str(tmp_path / "mine.csv")


def test_values_may_be_typed_as_text():
    assert from_arguments(GoTo, {"position": "1, 0, 0.5", "relative": "yes"}) == GoTo(
        (1, 0, 0.5), relative=True
    )


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (TakeOff, {}, "height is missing"),
        (TakeOff, {"hieght": 1}, "did you mean 'height'"),
        (GoTo, {"position": [1, 2]}, "3 numbers"),
        (Land, {"duration": float("nan")}, "finite"),
        (FlyPath, {"times": [0.0, 1.0]}, "x, y and z"),
        (FlyPath, {"times": "soon", "positions": [0.0] * 3}, "times"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(kind, arguments, cause):
    with pytest.raises(InputError, match=cause):
        from_arguments(kind, arguments)
