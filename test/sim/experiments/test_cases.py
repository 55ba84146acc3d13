import numpy as np
import pytest

from ocp_sim.experiments.cases import draw_case
from ocp_sim.scenarios import load_scenario


@pytest.fixture(scope="module")
def cases():
    return [draw_case(load_scenario(), seed) for seed in range(200)]


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("plant.motor_lag", 0.035, 0.145),
        ("plant.delay", 0.01, 0.04),
        ("plant.loss", 0, 0.05),
        ("plant.velocity_lag", 0, 0.04),
        ("plant.heading", -3.14, 3.14),
    ],
)
def test_cases_fill_their_ranges(cases, name, low, high):
    values = [case.overrides[name] for case in cases]
    assert (min(values), max(values)) == pytest.approx((low, high), abs=0.03 * (high - low))


def test_cases_vary_mass_trajectory_and_drops(cases):
    ratios = [case.mass_ratio for case in cases]
    assert (min(ratios), max(ratios)) == pytest.approx((0.9, 1.6), abs=0.02)
    assert {case.overrides["trajectory.name"] for case in cases} == {"figure8", "circle", "line", "hover"}
    assert 20 < sum(case.overrides.get("plant.payload_drop", 0) > 0 for case in cases) < 70
    assert 40 < sum(case.in_envelope for case in cases) < 90
    assert not any(case.in_envelope for case in cases if case.overrides["plant.sensing"] == "flow")


def test_the_thrust_allows_every_figure_eight(cases):
    angle = np.linspace(0, 2 * np.pi, 200)
    for case in (case for case in cases if case.overrides["trajectory.name"] == "figure8"):
        bend = np.array([0.75 * np.cos(angle), -1.5 * np.sin(2 * angle), 1.5 * np.sin(2 * angle)]).T
        force = bend * (2 * np.pi / case.overrides["trajectory.period"]) ** 2 + [0, 0, 9.81]
        assert 0.039 * case.mass_ratio * np.linalg.norm(force, axis=1).max() < 0.66


def test_a_given_setting_is_kept_and_leaves_the_rest_as_drawn(cases):
    case = draw_case(load_scenario(), 3, {"plant.delay": "0.06"})
    assert case.overrides == cases[3].overrides | {"plant.delay": "0.06"}
    assert not case.in_envelope


def test_cases_cover_every_kind_of_sensing_and_its_troubles(cases):
    drawn = [case.overrides for case in cases]
    assert {case["plant.sensing"] for case in drawn} == {"mocap", "lighthouse", "flow", "clean"}
    for trouble in ("string", "stall_rate", "markers", "lighthouse_warp", "occlusion_rate", "thrust_curve"):
        assert 5 < sum(bool(case.get(f"plant.{trouble}")) for case in drawn) < 190
    low = [case for case in drawn if "flight.height" in case]
    assert len(low) > 5 and all(case["trajectory.name"] != "figure8" for case in low)


def test_the_sensing_changes_nothing_else_that_a_seed_draws(cases):
    for case in cases[:20]:
        clean = draw_case(load_scenario(), case.seed, {"plant.sensing": "clean"}).overrides
        assert "plant.stall_rate" not in clean
        assert clean.items() - case.overrides.items() <= {("plant.sensing", "clean")}


def test_the_ideal_vehicle_stays_clean():
    ideal = load_scenario(vehicle="ideal")
    assert {draw_case(ideal, seed).overrides["plant.sensing"] for seed in range(5)} == {"clean"}
