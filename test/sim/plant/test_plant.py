import math
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Command
from ocp_sim.plant import Plant, attitude
from ocp_sim.plant.body import BODY


def states(plant, command, seconds):
    return [state for _ in range(round(seconds / plant.period)) for state in plant.step(command)]


def test_a_seed_gives_one_flight(bench_config):
    config = bench_config(sensing="realistic", noise=1, gust=1)
    first, again, other = (states(Plant(config, seed), Command(9.81), 3) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("delay", [0, 0.004, 0.01, 0.02, 0.026, 0.04])
def test_an_answer_reaches_the_motors_one_delay_after_its_state(bench_config, delay):
    plant = Plant(bench_config(delay=delay, motor_lag=1 / 2))
    seen = states(plant, None, 0.1)[-1]
    states(plant, Command(100), 0.1)
    reached = plant.vehicle.body[BODY.rotors][0] / math.sqrt(60000 / 65535)
    started = plant.time + math.log(1 - reached) / 2
    assert started - seen.time == pytest.approx(delay, abs=1e-6)


def test_stamps_jitter_about_the_true_time(bench_config):
    stamps = np.array([state.time for state in states(Plant(bench_config(stamp_jitter=0.003)), None, 5)])
    errors = stamps - 0.01 * np.arange(1, len(stamps) + 1)
    assert (errors.min(), errors.max()) == pytest.approx((-0.003, 0.003), abs=1e-4)


def test_wind_and_payload_change_in_flight(bench_config):
    plant = Plant(config := bench_config(drag=(0.01, 0.01, 0)))
    states(plant, Command(9.81), 1)
    plant.configure(config.replace({"plant.wind": (1, 0, 0), "plant.payload": 0.039}))
    plant.step(Command(9.81))
    assert plant.vehicle.body[BODY.acceleration] == pytest.approx([0.01 / 0.078, 0, -9.81 / 2], abs=0.01)


def test_a_non_finite_command_is_not_flown(bench_config):
    plant = Plant(bench_config())
    states(plant, Command(9.81, (math.nan, 0, 0)), 0.2)
    assert np.isfinite(plant.vehicle.body).all()


def test_without_commands_it_levels_out_and_then_stops(bench_config):
    plant = Plant(bench_config())
    states(plant, Command(9.81, (0.6, -0.6, 0)), 0.1)
    states(plant, None, 0.5)
    assert attitude.upright(plant.vehicle.body[BODY.quaternion_xyzw]) < 0.95
    states(plant, None, 1.4)
    assert attitude.upright(plant.vehicle.body[BODY.quaternion_xyzw]) > 0.999
    assert plant.vehicle.body[BODY.rotors].min() > 0.7
    states(plant, None, 1)
    assert plant.vehicle.body[BODY.rotors].max() < 0.01


def test_the_ideal_vehicle_runs_at_1_khz(bench_config):
    plant = Plant(bench_config("ideal", start=(0, 0, 0)).replace({"nominal.rate": 1000}))
    seen = states(plant, Command(11, rate_gains=(237.5, 29.7)), 1)
    assert len(seen) == 1000 and replace(seen[-1], specific_force=None) == plant.truth
    assert plant.truth.velocity[2] == pytest.approx((11 - 9.81) / 0.6 * (1 - math.exp(-0.6)), rel=1e-3)
