import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.flights.condition import weighed_mass
from ocp_ros.flights.console import describe
from ocp_ros.flights.laps import LapStream, complete_laps
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario


def test_errors_cover_only_the_trajectory(circling):
    log = circling([0.08, 0.04, 0.02])
    log.steps[:100, RECORD.position] += 5
    summary = summarise(log)
    assert summary["lap_rms_error_m"] == pytest.approx([0.08, 0.04, 0.02])
    assert summary["rms_error_m"] == pytest.approx(math.sqrt((64 + 16 + 4) / 3) / 100)
    assert "rate_hz" not in summary


@pytest.mark.parametrize(("cut", "laps"), [(0, 3), (5, 2), (399, 2), (405, 1)])
def test_only_complete_laps_are_listed(circling, cut, laps):
    log = circling()
    assert len(complete_laps(FlightLog(log.settings, log.steps[: len(log.steps) - cut]))) == laps


def test_a_lap_counts_if_a_short_gap_took_its_end_but_not_if_it_was_joined_late(circling):
    log = circling()
    assert len(complete_laps(FlightLog(log.settings, np.delete(log.steps, range(490, 505), axis=0)))) == 3
    assert len(complete_laps(FlightLog(log.settings, log.steps[200:]))) == 2


@given(st.integers(1, 150))
def test_streamed_laps_equal_those_of_the_whole_log(circling, batch):
    log = circling([0.08, 0.04, 0.02, 0.01])
    stream = LapStream()
    stretches = [stream.add(log.steps[start : start + batch]) for start in range(0, 1500, batch)]
    errors = [lap.rms_error for stretch in stretches if stretch for lap in complete_laps(stretch)]
    assert errors == pytest.approx([0.08, 0.04, 0.02])


def test_a_real_time_flight_has_its_rate_and_latency(circling):
    summary = summarise(circling(latency=0.0004))
    assert (summary["rate_hz"], summary["latency_p99_ms"]) == pytest.approx((100, 0.4))


def test_a_flight_with_no_steps_has_no_figures():
    summary = summarise(FlightLog({}, []))
    assert math.isnan(summary["rms_error_m"])
    assert (summary["lap_rms_error_m"], summary["gains"]) == ([], {})


def test_errors_are_measured_from_what_was_asked_and_not_from_the_rounded_corner(circling):
    log = circling([0.02])
    log.steps[:, RECORD.asked_position] = log.steps[:, RECORD.target_position] - [0, 0, 0.01]
    assert summarise(log)["rms_error_m"] == pytest.approx(0.03)


def test_hardware_is_measured_on_the_best_estimate_and_says_so(circling):
    log = circling([0.02], overrides={"crazyflie.uri": "radio://0/80/2M", "crazyflie.mocap": "/poses"})
    log.steps[:, RECORD.reported_position] = log.steps[:, RECORD.position] + 0.05
    assert describe(summarise(log) | {"report": "r.html"}).splitlines() == [
        "Flown       Real flight; sensing: motion capture",
        "RMS error   2.0 cm over 4 s, by the estimate",
        "By lap      2.0 cm",
        "Report      r.html",
    ]


def test_a_simulation_sets_the_estimates_error_beside_the_true_one(circling):
    flown = circling([0.02])
    truth = np.column_stack([flown.steps[:, RECORD.time], flown.steps[:, RECORD.position] + [0, 0, 0.03]])
    summary = summarise(
        FlightLog(flown.settings | {"plant.mass": 0.039, "plant.sensing": "flow"}, flown.steps, truth=truth)
    )
    errors = [summary[f"{name}_error_m"] for name in ("rms", "estimated_rms", "position_estimate")]
    assert errors == pytest.approx([0.05, 0.02, 0.03])
    assert (summary["where"], summary["sensing"]) == ("simulated", "flow")
    assert "5.0 cm over 4 s; 2.0 cm by the estimate" in describe(summary)


def test_a_users_own_vehicle_is_real_unless_it_says_that_it_is_simulated(circling):
    log = circling()
    assert summarise(log)["where"] == "real"
    log.facts["simulated"] = True
    assert summarise(log)["where"] == "simulated"


def test_laps_stay_whole_when_a_stalled_radio_makes_their_count_step_back(circling):
    log = circling()
    log.steps[[300, 501, 777], RECORD.lap] -= 0.004  # The second is just past a lap's start.
    assert summarise(log)["lap_rms_error_m"] == pytest.approx([0.08, 0.04, 0.02])


def test_a_flight_that_only_hovers_has_an_error_and_a_weight(circling):
    log = circling([0.02], lap=-1, phase=Phase.HOVER, thrust_scale=39 / 45)
    assert "RMS error   2.0 cm in a hover" in describe(summarise(log))
    assert verdict(log).headline == "It hovered to 2.0 cm RMS"
    assert weighed_mass(log) == pytest.approx(0.045)


@pytest.mark.parametrize("payload", [0.0, 0.015])
def test_a_curved_thrust_is_not_taken_for_a_load(payload):
    config = load_scenario("payload", overrides={"plant.payload": payload, "flight.duration": 12})
    assert config["plant.thrust_curve"] > 0
    log = Simulation(config, seed=1).run()
    assert weighed_mass(log) == pytest.approx(config["plant.mass"] + payload, rel=0.04)
