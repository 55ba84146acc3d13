import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.predictive.lagged import filtered, lagged_products


@given(st.integers(1, 3), st.integers(1, 6), st.integers(0, 5), st.integers(1, 20))
def test_products_equal_those_of_the_stacked_rows(width, lags, skip, rows):
    series = np.random.default_rng(rows).normal(size=(40, width))
    start = lags + skip
    stacked = np.hstack([series[start - lag : start + rows - lag] for lag in range(lags + 1)])
    np.testing.assert_allclose(
        lagged_products(series, lags, start, start + rows), stacked.T @ stacked, atol=1e-9
    )


@given(st.integers(1, 70))
def test_filtering_equals_the_recursion(rows):
    transition, drive = (
        np.array([[0.9, 0.3], [-0.2, 0.7]]),
        np.random.default_rng(rows).normal(size=(rows, 2)),
    )
    result = filtered(transition, drive)
    np.testing.assert_allclose(result - np.vstack([[0, 0], result[:-1]]) @ transition.T, drive, atol=1e-9)
