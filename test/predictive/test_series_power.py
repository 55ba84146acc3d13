import numpy as np
import pytest
from scipy.signal import lfilter

from ocp_ros import InputError, LinearSystem, series_power
from ocp_ros.predictive.linear import preview_gains
from ocp_ros.predictive.power import closed_form_power

SYSTEM = LinearSystem([[1, 0.1], [0, 1]], [0, 0.1], 1, 1, E=[0, 1])
GAINS, M = preview_gains([SYSTEM.lqr] * 300).ravel(), SYSTEM.lqr.M.item()


def persistent(rng, rows, pole=0.9):
    return lfilter([1], [1, -pole], rng.normal(size=rows))


@pytest.mark.parametrize("seed", range(4))
def test_random_systems_are_within_5_percent_of_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    system = LinearSystem(0.6 * rng.normal(size=(3, 3)), rng.normal(size=(3, 2)), [1, 2, 0.1], 0.5)
    mixing, view = rng.normal(size=(3, 3)), rng.normal(size=(2 + seed, 3))
    w = rng.normal(size=(60_000, 3)) @ mixing.T
    v = w @ view.T + rng.normal(size=(len(w), len(view)))
    cross = mixing @ mixing.T @ view.T
    explained = cross @ np.linalg.solve(view @ cross + np.eye(len(view)), cross.T)
    power = series_power(system, w, v, memory=8)
    assert power.power_per_step == pytest.approx(closed_form_power(system, explained), rel=0.05)
    assert power.cost_per_step == pytest.approx(np.trace(system.lqr.P @ mixing @ mixing.T), rel=0.05)
    assert power.mse == pytest.approx(np.trace(mixing @ mixing.T - explained) / 3, rel=0.05)


def test_only_what_the_past_does_not_tell_counts():
    w = persistent(np.random.default_rng(0), 60_000)
    expected = M * (GAINS @ 0.9 ** np.arange(GAINS.size)) ** 2
    assert series_power(SYSTEM, w, w).power_per_step == pytest.approx(expected, rel=0.05)
    stale = series_power(SYSTEM, w[1:], w[:-1])
    assert stale.power_per_step < 1e-6 * expected
    assert stale.interval[0] == 0


def test_a_forecast_from_far_ahead_is_remembered():
    w = np.random.default_rng(0).normal(size=60_000)
    found = series_power(SYSTEM, w[:-20], w[20:]).power_per_step
    assert found == pytest.approx(M * np.square(GAINS[:21]).sum(), rel=0.05)


def test_bias_scale_and_repeated_or_constant_columns_change_nothing():
    rng = np.random.default_rng(0)
    w = persistent(rng, 20_000, 0.5)
    v = w + rng.normal(size=w.size)
    plain = series_power(SYSTEM, w, v, memory=8)
    for other in (1e4 - 1e-3 * v, np.column_stack([v, 2 * v, np.full(v.size, 0.1)])):
        power = series_power(SYSTEM, w + 50, other, memory=8)
        assert power.power_per_step == pytest.approx(plain.power_per_step, rel=0.02)
        assert power.mse == pytest.approx(plain.mse, rel=0.01)
    assert plain.raw_mse == pytest.approx(1, rel=0.05)
    assert power.raw_mse is None


def test_regression_takes_over_where_the_autoregression_misses_a_lag():
    rng = np.random.default_rng(0)
    system, lead = LinearSystem(0.9, 1, 1, 1), 12
    v = rng.normal(size=(20_000 + lead, 24))
    w = rng.normal(size=20_000) + 0.5 * v[:-lead, 0]
    expected = system.lqr.M.item() * 0.25 * np.square(preview_gains([system.lqr] * (lead + 1))).sum()
    power = series_power(system, w, v[lead:], memory=16)
    assert power.method == "regression"
    assert power.power_per_step == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("useful", [False, True])
def test_the_interval_holds_the_truth_as_often_as_it_says(useful):
    truth, held = useful * closed_form_power(SYSTEM, 0.5), []
    for rng in np.random.default_rng(0).spawn(60):
        w = rng.normal(size=1500) if useful else persistent(rng, 1500)
        v = w + rng.normal(size=w.size) if useful else persistent(rng, 1500)
        low, high = series_power(SYSTEM, w, v, memory=6).interval
        held.append(low <= truth <= high)
        assert not useful or high - low < 0.8 * truth
    assert np.mean(held) >= 0.9


def test_the_interval_of_a_weak_forecast_in_a_short_recording_reaches_high_enough():
    truth, runs = closed_form_power(SYSTEM, 0.01 / 1.01), np.random.default_rng(0).normal(size=(60, 2, 400))
    highs = [series_power(SYSTEM, w, 0.1 * w + noise, memory=2).interval[1] for w, noise in runs]
    assert np.mean(np.greater(highs, truth)) >= 0.9


@pytest.mark.parametrize("w", [np.zeros(500), np.full(500, 0.3), np.sin(0.1 * np.arange(500))])
def test_a_disturbance_that_holds_no_surprise_leaves_nothing_to_save(w):
    assert series_power(SYSTEM, w, np.roll(w, -1)).interval[0] == 0


@pytest.mark.parametrize(
    ("w", "v", "message"),
    [
        (np.ones(50), np.ones(50), "50 rows are too few"),
        (np.ones(200), np.ones(199), "forecast has 199 rows"),
        (np.ones((200, 2)), np.ones(200), "2 columns, but the system takes 1"),
        (np.ones(200), np.r_[1, np.nan, np.ones(198)], "forecast is missing or not finite in row 2"),
    ],
)
def test_bad_data_is_named(w, v, message):
    with pytest.raises(InputError, match=message):
        series_power(SYSTEM, w, v)
