import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.quadrotor.policy import LEAST_LIFT, Reach, reachable

forces = st.lists(st.floats(-60, 60), min_size=3, max_size=3).map(np.array)


@given(forces, st.floats(12, 30), st.floats(0.4, 3))
def test_a_force_is_kept_within_reach_and_the_weight_is_carried_first(wanted, most, slope):
    force = reachable(ca.DM(wanted), Reach(most, slope)).full().ravel()
    sideways = np.linalg.norm(force[:2])
    assert LEAST_LIFT <= force[2] <= most
    assert sideways <= slope * force[2] + 1e-6
    assert np.linalg.norm(force) <= 1.05 * most  # A little tilt is always left to steer by.
    assert force[2] >= min(wanted[2], 9.81) - 1e-9
    possible = np.linalg.norm(wanted) <= most and np.linalg.norm(wanted[:2]) <= slope * wanted[2]
    if possible and wanted[2] >= LEAST_LIFT:
        assert force == pytest.approx(wanted, abs=1e-5)
