import numpy as np
import pytest
from scipy import signal
from scipy.spatial.transform import Rotation

from ocp_sim.plant import Vehicle, sensing
from ocp_sim.plant.body import BODY
from ocp_sim.plant.sensing import ESTIMATE


def estimates(vehicle, steps):
    return ESTIMATE.split(np.array([vehicle.advance() or vehicle.estimate.copy() for _ in range(steps)]).T)


def test_clean_sensing_is_unbiased_white_noise(bench_config):
    seen = estimates(Vehicle(bench_config(start=(0, 0, 0), noise=2)), 4000)
    assert seen.position.std(axis=1) == pytest.approx(0.001, rel=0.05)
    assert seen.velocity.std(axis=1) == pytest.approx(0.01, rel=0.05)
    assert 2 * seen.quaternion_xyzw[:3].std(axis=1) == pytest.approx(0.002, rel=0.05)
    assert seen.position.mean(axis=1) == pytest.approx(0, abs=1e-4)
    assert abs(np.corrcoef(seen.position[0, 1:], seen.position[0, :-1])[0, 1]) < 0.06


def test_realistic_sensing_is_quantised_and_keeps_what_is_set(bench_config):
    vehicle = Vehicle(bench_config(start=(0, 0, 0), sensing="realistic", noise=1, attitude_bias=0.03))
    seen = estimates(vehicle, 500)
    for values in (seen.position, seen.velocity, seen.body_rates):
        assert values.any() and 1000 * values == pytest.approx(np.round(1000 * values))
    assert Rotation.from_quat(seen.quaternion_xyzw.T).magnitude().mean() == pytest.approx(0.03, abs=0.001)
    assert vehicle.config["plant.velocity_lag"] > 0


def test_a_low_passed_velocity_trails_a_fall_by_its_lag(bench_config):
    vehicle = Vehicle(bench_config(velocity_lag=0.04, drag=(0, 0, 0), position_offset=(0.3, 0, 0)))
    seen = estimates(vehicle, 50)
    assert (seen.velocity[2, -1] - vehicle.body[BODY.velocity][2]) / 9.81 == pytest.approx(0.04, abs=0.0011)
    assert seen.position[0] == pytest.approx(0.3)


def test_the_gyro_filter_is_a_butterworth_at_80_hz():
    samples = np.random.default_rng(0).normal(size=50)
    state = (0, 0)
    outputs = []
    for sample in samples:
        output, *state = sensing._butterworth(sample, *state, 80 * 0.002)
        outputs.append(output)
    assert outputs == pytest.approx(signal.lfilter(*signal.butter(2, 80, fs=500), samples))
