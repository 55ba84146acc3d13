import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial

from ocp_ros import load_config
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.tuning.margins import Loops

START = gains.starting(load_config())
changes = st.lists(st.floats(-1, 2), min_size=10, max_size=10).map(
    lambda change: np.array([*change[:8], 0, 0])
)


@given(changes, st.floats(0, 0.05), st.floats(0.03, 0.15))
def test_stability_agrees_with_the_closed_loops_poles(change, delay, lag):
    i_xy, i_z, p_xy, p_z, v_xy, v_z, attitude, _, rate, _ = np.exp(START + change)
    margins = Loops(Loop(delay, lag, 150, 0.01, 2, 0), 1, 0.01, False).margins(tuple(START + change))
    assume(margins.distances.min() > 0.05)
    s, wait = Polynomial([0, 1]), delay + 0.005
    pade = [math.comb(5, n) * math.factorial(10 - n) / math.factorial(10) * wait**n for n in range(6)]
    late, early = Polynomial(pade)(-s), Polynomial(pade)
    turning = attitude / rate * late * (s + 2)
    tilt = turning + early * s * (s + 2 + s * (s * (lag * s + 1) * (GYRO_LAG * s + 1) / 150 + 0.01 * s))
    xy = s**3 * tilt + (i_xy + p_xy * s + v_xy * s**2) * turning
    z = s**3 * (lag * s + 1) * early + (i_z + p_z * s + v_z * s**2) * late
    stable = [loop.roots().real.max() < 0 for loop in (tilt, xy, z)]
    assert (margins.stable[0], margins.stable[3]) == (stable[0], stable[2])
    assert not stable[0] or margins.stable[2] == stable[1]


def test_slopes_predict_the_margins_nearby():
    loops, change = Loops(Loop(0.02, 0.07, 150, 0.01, 2, 0.01), 1, 0.01, False), np.linspace(-1e-4, 1e-4, 10)
    here, there = loops.margins(tuple(START)), loops.margins(tuple(START + change))
    assert there.distances - here.distances == pytest.approx(here.slopes @ change, rel=0.01, abs=1e-8)
