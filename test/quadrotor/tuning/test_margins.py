import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial

from ocp_ros import load_config
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.control.inner_feedback import RATE_LEAD_SMOOTHING
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.tuning.margins import Loops

PERIOD = 0.01
START = gains.starting(load_config())
cascade_changes = st.lists(st.floats(-1, 2), min_size=8, max_size=8).map(lambda some: np.pad(some, (0, 5)))


def closed_loop_polynomials(log_gains, delay, lag):
    """The characteristic polynomials of tilt, xy and z, written out by hand with a Padé delay."""
    i_xy, i_z, p_xy, p_z, v_xy, v_z, attitude, _, rate = np.exp(log_gains[:9])
    s = Polynomial([0, 1])
    wait = delay + PERIOD / 2
    pade = [math.comb(5, n) * math.factorial(10 - n) / math.factorial(10) * wait**n for n in range(6)]
    late = Polynomial(pade)(-s)
    early = Polynomial(pade)
    bandwidth = attitude / rate
    # The prediction over the delay is a lead, through a smoothed backward difference of about this lag.
    smoothing = PERIOD / 2 / math.tanh(PERIOD / 2 / RATE_LEAD_SMOOTHING)
    lead = min(bandwidth * delay, 0.7) * delay / 2
    turning = bandwidth * late * (s + 2) * ((smoothing + lead) * s + 1)
    rate_loop = s + 2 + s * (s * (lag * s + 1) * (GYRO_LAG * s + 1) / 150 + 0.01 * s)
    tilt = turning + early * s * rate_loop * (smoothing * s + 1)
    xy = s**3 * tilt + (i_xy + p_xy * s + v_xy * s**2) * turning
    z = s**3 * (lag * s + 1) * early + (i_z + p_z * s + v_z * s**2) * late
    return tilt, xy, z


@given(cascade_changes, st.floats(0, 0.05), st.floats(0.03, 0.15))
def test_stability_agrees_with_the_closed_loops_poles(change, delay, lag):
    margins = Loops(Loop(delay, lag, 150, 0.01, 2, 0), 1, PERIOD, False).margins(START + change)
    assume(margins.distances.min() > 0.05)
    polynomials = closed_loop_polynomials(START + change, delay, lag)
    tilt, xy, z = (polynomial.roots().real.max() < 0 for polynomial in polynomials)
    assert margins.stable[0] == tilt
    assert margins.stable[3] == z
    assert not tilt or margins.stable[2] == xy


@given(st.integers(0, 10_000))
def test_slopes_predict_each_loop_s_least_margin(seed):
    random = np.random.default_rng(seed)
    loops = Loops(Loop(0.02, 0.07, 150, 0.01, 2, 0.01), 1, PERIOD, False)
    log_gains = START + random.uniform(0, 0.3, START.size)
    change = random.uniform(-1e-3, 1e-3, START.size)
    here = loops.margins(log_gains)
    there = loops.margins(log_gains + change)
    predicted = (here.distances + here.slopes @ change).min(axis=1)
    assert there.distances.min(axis=1) == pytest.approx(predicted, abs=5e-5)
