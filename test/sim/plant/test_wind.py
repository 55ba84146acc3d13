import numpy as np
import pytest

from ocp_sim.plant import Plant, Wind


def test_gusts_have_the_stated_mean_size_and_memory(bench_config):
    wind = Wind(bench_config(wind=(1, 0, 0), gust=0.5, gust_time=2)).velocity(np.arange(0, 4000, 0.2))
    assert wind.mean(axis=0) == pytest.approx([1, 0, 0], abs=0.02)
    assert wind.std(axis=0) == pytest.approx([0.5, 0.5, 0.25], rel=0.05)
    assert np.corrcoef(wind[:-10, 0], wind[10:, 0])[0, 1] == pytest.approx(np.exp(-1), abs=0.12)


def test_toggled_fans_start_off_and_run_every_other_spell(bench_config):
    speeds = Wind(bench_config(fan=(0, 3, 0), fan_toggle=12)).velocity(np.array([0, 11, 12.5, 23, 35, 47]))
    assert speeds[:, 1] == pytest.approx([0, 0, 3 * (1 - np.exp(-1)), 3, 0, 3], abs=1e-6)


def test_a_jet_blows_only_near_its_axis(bench_config):
    wind = Wind(bench_config(fan=(0, 2, 0), fan_center=(0.5, 0, 1), fan_radius=0.2))
    places = np.array([[0.5, 7, 1], [0.7, 0, 1], [0.5, 0, 0.8], [-0.5, 0, 1]])
    assert wind.velocity(np.zeros(4), places)[:, 1] == pytest.approx([2, 1, 1, 0], abs=0.01)


def test_the_force_known_ahead_is_the_one_that_acts(bench_config):
    config = bench_config(start=(0.1, 0, 0), gust=1, fan=(0, 3, 0), fan_toggle=1, fan_radius=1, panel=0.01)
    plant = Plant(config, seed=4)
    times = (np.arange(600) + 0.5) * plant.period
    forecast = Wind(config, seed=4).force(times, np.tile([0.1, 0, 0], (600, 1)))
    felt = np.array([(plant.step(None), plant.wind_force)[1] for _ in times])
    assert felt == pytest.approx(forecast)
    assert felt != pytest.approx(Wind(config, seed=5).force(times), abs=0.01)
