"""The onboard filter inside a plant, with each kind of positioning."""

import math

import numpy as np
import pytest

from ocp_ros import Pose, State
from ocp_sim.lockstep import Simulation
from ocp_sim.plant import Plant
from ocp_sim.plant.body import BODY
from ocp_sim.plant.kalman import MEMORY
from ocp_sim.scenarios import load_scenario


def standing(seed=0, rate=100, **plant):
    return Plant(load_scenario("hover", overrides={"plant": plant, "nominal.rate": rate}), seed)


def watch(plant, seconds, forward=lambda pose: pose):
    """Return the states and the poses that arrive. `forward` chooses what the vehicle is sent."""
    samples = []
    for _ in range(round(seconds / plant.period)):
        for sample in plant.step(None):
            samples.append(sample)
            if isinstance(sample, Pose):
                plant.forward(forward(sample))
    return [s for s in samples if isinstance(s, State)], [s for s in samples if isinstance(s, Pose)]


def heading(state):
    _, _, z, w = state.quaternion_xyzw
    return 2 * math.atan2(z, w)


@pytest.mark.parametrize("rate", [25, 100, 500])
@pytest.mark.parametrize("sensing", ["mocap", "lighthouse", "flow"])
def test_a_standing_vehicle_knows_where_it_is_from_the_first_state(sensing, rate):
    states, poses = watch(standing(sensing=sensing, rate=rate, start=(1, -2, 0), heading=2.5), 1)
    for state in (states[0], states[-1]):
        assert state.position == pytest.approx([1, -2, 0], abs=0.02)
        assert heading(state) == pytest.approx(2.5, abs=0.06)
        assert state.specific_force == pytest.approx([0, 0, 9.81], abs=0.3)
    assert len(poses) == pytest.approx(100 * (sensing == "mocap"), abs=2)


def test_a_single_marker_leaves_the_heading_at_zero():
    states, poses = watch(standing(markers="single", heading=2.5), 1)
    assert poses[-1].quaternion_xyzw is None
    assert heading(states[-1]) == pytest.approx(0, abs=0.02)


def test_the_filter_believes_whatever_it_is_forwarded():
    states, _ = watch(standing(), 3, lambda pose: Pose(pose.time, (0.5, 0, 0)))
    assert states[-1].position == pytest.approx([0.5, 0, 0], abs=0.02)


def test_poses_are_late_uneven_and_tilted_by_what_the_settings_say():
    plant = standing(start=(0, 0, 90), drag=(0, 0, 0), noise=0, pose_latency=0.02, marker_tilt=0.05)
    poses = watch(plant, 4)[1][50:]
    fallen_for = np.sqrt([2 * (90 - pose.position[2]) / 9.81 for pose in poses])
    latency = [pose.time for pose in poses] - fallen_for
    assert (latency.mean(), latency.std()) == pytest.approx((0.02, 0.001), abs=0.0003)
    assert 2 * math.hypot(*poses[-1].quaternion_xyzw[:2]) == pytest.approx(0.05, rel=0.01)


def test_an_occlusion_leaves_gaps_of_its_length():
    _, poses = watch(standing(occlusion_rate=1, occlusion=0.2, pose_jitter=0), 10)
    gaps = np.diff([pose.time for pose in poses])
    assert 4 < (gaps > 0.011).sum() < 15
    assert np.median(gaps[gaps > 0.011]) == pytest.approx(0.21, abs=0.011)


def test_a_lighthouses_warp_has_the_size_asked_for():
    plants = [standing(seed, sensing="lighthouse", lighthouse_warp=0.02) for seed in range(30)]
    errors = [plant.vehicle.estimate[:3] - plant.position for plant in plants]
    assert np.sqrt(np.mean(np.square(errors)) * 3) == pytest.approx(0.02, rel=0.15)


def test_a_written_parameter_takes_the_radios_time_and_outlives_other_changes():
    plant = standing()
    plant.write_filter("kalman.dragB_x", 0.4)
    assert plant.filter_parameters["kalman.dragB_x"] == 0
    watch(plant, 0.03)
    plant.configure({**plant.vehicle.config, "plant.filter_noise": (5, 1)})
    assert (plant.filter_parameters["kalman.dragB_x"], plant.filter_parameters["kalman.pNAcc_xy"]) == (0.4, 5)
    with pytest.raises(KeyError, match="dragB_w"):
        plant.write_filter("kalman.dragB_w", 1)


def velocity_error(**plant):
    """Return the RMS error of the velocity that the vehicle holds, over one lap of the figure-8."""
    simulation = Simulation(load_scenario(overrides={"plant": plant}))
    simulation.plant.write_filter = lambda name, value: None  # The ground station would tune it.
    simulation.advance(9)
    errors = []
    for _ in range(40):
        simulation.advance(0.1)
        vehicle = simulation.plant.vehicle
        errors.append(vehicle.estimate[3:6] - vehicle.body[BODY.marker_velocity])
    return np.sqrt(np.mean(np.square(errors)) * 3)


def test_drag_becomes_an_error_of_velocity_until_the_filter_is_told_of_it():
    untold = velocity_error(sensing="lighthouse")
    assert 0.06 < untold < 0.16  # Real vehicles show 0.06 to 0.12 m/s.
    assert velocity_error(sensing="lighthouse", filter_drag=(0.4, 0.4, 0)) < 0.75 * untold


@pytest.mark.parametrize(("limit", "share"), [(50, 0.5), (20, 0.2), (100, 1.0)])
def test_a_lighthouses_turns_are_dropped_down_to_the_firmwares_limit(limit, share):
    plant = standing(sensing="lighthouse")
    estimator = plant.vehicle.estimator
    estimator.write("lighthouse.lh2maxRate", limit)
    variances = []
    for _ in range(1000):
        plant.step(None)
        variances.append(estimator.memory[MEMORY.covariance][-1])  # Of the heading: only a turn lowers it.
    grew_freely = np.diff(variances) > 0.99e-7
    assert 1 - grew_freely.mean() == pytest.approx(share, abs=0.05)
