import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ocp_ros.quadrotor import rotations

turns = st.lists(st.floats(-1.7, 1.7), min_size=3, max_size=3).map(np.array)


def value(expression):
    return ca.evalf(ca.SX(expression)).full().squeeze()


@given(turns, turns)
def test_they_agree_with_scipy(a, b):
    q = rotations.multiply(rotations.exp(ca.DM(a)), rotations.exp(ca.DM(b)))
    expected = Rotation.from_rotvec(a) * Rotation.from_rotvec(b)
    assert value(rotations.matrix(q)) == pytest.approx(expected.as_matrix(), abs=1e-9)
    for same in (q, -2 * q):
        assert value(rotations.log(same)) == pytest.approx(expected.as_rotvec(), abs=1e-7)


@given(turns, st.floats(-3.1, 3.1))
def test_a_tilt_and_a_heading_come_apart_again(direction, heading):
    direction = ca.DM(direction + np.array([0, 0, 2]))
    q = rotations.multiply(rotations.tilt_towards(direction), rotations.about_z(heading))
    q /= ca.norm_2(q)
    assert value(rotations.rotate(q, rotations.UP)) == pytest.approx(value(direction / ca.norm_2(direction)))
    assert value(rotations.twist(q)) == pytest.approx(heading, abs=1e-9)
    assert value(rotations.euler_yaw(q)) == pytest.approx(
        Rotation.from_quat(value(q)).as_euler("ZYX")[0], abs=1e-9
    )


def test_log_of_exp_is_differentiable_at_hover():
    r = ca.SX.sym("r", 3)
    slope = ca.Function("slope", [r], [ca.jacobian(rotations.log(rotations.exp(r)), r)])
    assert slope([0, 0, 0]).full() == pytest.approx(np.eye(3))
