import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ocp_sim.plant import attitude

vectors = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)


def flat(value):
    return np.array(value).ravel()


@given(vectors, vectors)
def test_agrees_with_scipy(rotation_vector, vector):
    rotation = Rotation.from_rotvec(rotation_vector)
    q = ca.DM(rotation.as_quat())
    v = ca.DM(vector)
    assert flat(attitude.to_world(q, v)) == pytest.approx(rotation.apply(vector))
    assert flat(attitude.to_body(q, v)) == pytest.approx(rotation.inv().apply(vector))
    assert float(attitude.heading(q)) == pytest.approx(rotation.as_euler("ZYX")[0])
    assert float(attitude.upright(q)) == pytest.approx(rotation.as_matrix()[2, 2])
    expected = rotation * Rotation.from_rotvec(0.04 * vector)
    assert flat(attitude.turned(q, 0.04 * v)) == pytest.approx(expected.as_quat(), abs=1e-9)
