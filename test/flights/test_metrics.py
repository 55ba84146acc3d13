import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import LapStream, best_gains, complete_laps, summarise
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD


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
    log, stream = circling([0.08, 0.04, 0.02, 0.01]), LapStream()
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


def test_a_good_flight_keeps_its_last_gains(circling):
    assert best_gains(circling([0.08, 0.02, 0.03]))["position_xy"] == 16


@pytest.mark.parametrize("trouble", ["crashed", "failure", "oscillation"])
def test_a_flight_in_trouble_keeps_its_best_lap(circling, trouble):
    log = circling([0.08, 0.02, 0.3])
    if trouble == "oscillation":
        log.steps[-20, RECORD.oscillation] = 1.5
    else:
        setattr(log, trouble, "yes")
    assert best_gains(log)["position_xy"] == 8


def test_a_crash_before_any_calm_lap_keeps_the_starting_gains(circling):
    log = circling(oscillation=2)
    log.crashed = True
    assert best_gains(log)["position_xy"] == 4


def test_landing_on_the_starting_gains_for_a_comparison_keeps_the_tuned_ones(circling):
    log = circling()
    log.steps[-200:, RECORD.log_gains] = log.steps[0, RECORD.log_gains]
    assert best_gains(log)["position_xy"] == 16


@pytest.mark.parametrize(("after", "gain"), [(0.01, 64), (0.09, 4)])
def test_a_tuning_flight_keeps_its_result_only_if_better(circling, after, gain):
    log = circling([0.08, 0.08, 0.05, after, after])
    lap = log.steps[:, RECORD.lap]
    log.steps[:, RECORD.phase] = np.select(
        [lap >= 3, lap >= 2, lap >= 0], [Phase.AFTER, Phase.TUNING, Phase.BEFORE]
    )
    assert best_gains(log)["position_xy"] == pytest.approx(gain)
