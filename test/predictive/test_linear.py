import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError, LinearSystem
from ocp_ros.predictive.linear import backward_pass, read_system

CLEAN = "A: [[1, 0.1], [0, 1]]\nB: [[0], [0.1]]\nQ: [[1, 0], [0, 1]]\nR: [[1]]\n"


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 3))
def test_the_regulator_is_the_recursions_fixed_point(seed, states, actions):
    rng = np.random.default_rng(seed)
    system = LinearSystem(0.5 * rng.normal(size=(states, states)), rng.normal(size=(states, actions)), 1, 2)
    np.testing.assert_allclose(backward_pass([system] * 3)[0].P, system.lqr.P, rtol=1e-6, atol=1e-8)
    assert system.decay < 1


def test_the_scalar_regulator_is_the_golden_ratio():
    assert LinearSystem(1, 1, 1, 1).lqr.P.item() == pytest.approx((1 + 5**0.5) / 2)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.lower().replace("0.1", "1e-1"),
        "version: 1\nA: [[1, 0.1], [0, 1]]\nB: [0, 0.1]\nQ: [1, 1]\nR: 1\n",
    ],
)
def test_a_system_file_may_be_typed_in_several_ways(tmp_path, text):
    (path := tmp_path / "system.yaml").write_bytes(text.encode())
    expected = LinearSystem([[1, 0.1], [0, 1]], [[0], [0.1]], np.eye(2), [[1]])
    np.testing.assert_allclose(read_system(path).lqr.K, expected.lqr.K)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("R: [[1]]", "", "R missing"),
        ("R: [[1]]", "R: -1", "R must be positive semidefinite"),
        ("R: [[1]]", "R: 1\nS: 1", "unknown key 's'"),
        ("[[0], [0.1]]", "[[0], [0.1], [2]]", "B is 3×1, but needs 2 rows"),
        ("[[0], [0.1]]", "[[0], [0]]", "no regulator stabilises"),
        ("[[1, 0.1], [0, 1]]", "[[1, 0.1], [0]]", "A must be rows of numbers"),
        ("[[1, 0.1], [0, 1]]", "[[1, x], [0, 1]]", "each entry of A must be a number"),
    ],
)
def test_a_bad_system_is_named(tmp_path, old, new, message):
    (path := tmp_path / "system.yaml").write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=message):
        _ = read_system(path).lqr
