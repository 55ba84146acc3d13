import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ocp_ros import Command
from ocp_sim.plant import Plant, attitude
from ocp_sim.plant.body import BODY
from ocp_sim.scenarios import load_scenario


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


def test_a_push_is_felt_by_the_accelerometer(bench_config):
    plant = Plant(bench_config(drag=(0, 0, 0)))
    plant.push((0.039, 0, 0))
    assert states(plant, None, 0.5)[-1].specific_force == pytest.approx([1, 0, 0], abs=1e-6)


def test_a_fall_counts_before_it_ends_and_a_reset_undoes_the_crash(bench_config):
    plant = Plant(bench_config(start=(1, 0, 0)))
    states(plant, Command(14), 1.5)
    assert not plant.fell
    states(plant, Command(0), 0.2)
    assert plant.fell and not plant.crashed
    states(plant, Command(0), 4)
    assert plant.crashed
    plant.reset()
    assert states(plant, None, 0.1)[-1].position == pytest.approx([1, 0, 0]) and not plant.fell
    states(plant, Command(14), 1)
    assert plant.position[2] > 0.5


def test_the_plant_of_a_version_1_flight_moves_as_it_did():
    """The expected position is what the first release gave for these settings and commands."""
    old = {"sensing": "realistic", "delay": 0.02, "motor_lag": 0.072, "gust": 1, "gap_rate": 0.3}
    old |= {"payload": 0.005, "payload_offset": (0.003, 0, -0.01)}
    plant = Plant(load_scenario("hover", overrides={"plant": old}), 3)
    for step in range(400):
        plant.step(Command(13, (0.3 * math.sin(step / 9), 0.2 * math.cos(step / 7), 0), 0.2, (200, 30)))
    assert plant.position == pytest.approx([3.07492503696, 0.04896509410, 8.26320224685], abs=1e-6)


def test_a_commanded_tilt_is_held_by_the_vehicle_itself(bench_config):
    plant = Plant(bench_config(heading=2.0))
    states(plant, Command(9.81, (3, 3, 0), heading=2.0, tilt=(0.2, -0.1)), 0.01)
    states(plant, None, 0.48)
    _, pitch, roll = Rotation.from_quat(plant.truth.quaternion_xyzw).as_euler("ZYX")
    assert (roll, pitch) == pytest.approx((0.2, -0.1), abs=0.02)


def test_delay_and_lag_are_added_once_at_the_time_asked_for(bench_config):
    def response(config, start):
        plant = Plant(config)
        states(plant, None, start)
        plant.configure(config)  # As a node does whenever any setting changes.
        states(plant, Command(9.81), 0.1)
        return plant.vehicle.body[BODY.rotors][0]

    changing = bench_config(change_time=1, added_delay=0.015, added_lag=0.3)
    assert response(changing, 0.5) == response(bench_config(), 0.5)
    assert response(changing, 1.5) == pytest.approx(
        response(bench_config(delay=0.035, motor_lag=0.0936), 1.5)
    )
    assert response(changing, 1.5) < 0.85 * response(changing, 0.5)
