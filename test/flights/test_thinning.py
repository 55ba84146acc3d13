import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.flights.thinning import BUCKETS, PATH_POINTS, PATH_RATE, extremes, path_rows


@given(st.integers(2, 50_000), st.integers(0, 2**32 - 1))
def test_no_spike_and_neither_end_is_lost(count, seed):
    random = np.random.default_rng(seed)
    y = random.standard_cauchy(count)
    y[1:][random.random(count - 1) < 0.1] = np.nan
    x, kept = extremes(np.arange(count), y)
    assert len(x) <= 2 * BUCKETS + 2
    assert (x[0], x[-1], np.nanmin(kept), np.nanmax(kept)) == (0, count - 1, np.nanmin(y), np.nanmax(y))
    assert (np.diff(x) > 0).all()


def test_a_long_path_keeps_its_detail():
    time = np.arange(420_000) / 100
    shown = time[path_rows(time)]
    assert len(shown) <= PATH_POINTS
    assert shown[0] == 0 and shown[-1] > 4199.9
    assert np.median(np.diff(shown)) < 1.5 / PATH_RATE
