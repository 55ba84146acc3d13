import numpy as np
import pytest
import yaml

from ocp_ros.flights.folder import finish
from ocp_ros.flights.gains import load_gains
from ocp_ros.flights.laps import complete_laps
from ocp_ros.flights.recording import read_flight
from ocp_ros.flights.run import FlightWriter, RunWriter, flight_folders, summarise_run
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError


def feed(writer, steps):
    for batch in np.array_split(steps, 37):
        writer.add_steps(batch)
        getattr(writer, "writer", writer).flush()


def from_the_ground(log):
    steps = log.steps.copy()
    steps[:10, RECORD.phase] = Phase.IDLE
    steps[10:20, RECORD.phase] = Phase.TAKE_OFF
    steps[-10:, RECORD.phase] = Phase.LANDED
    return steps


def test_the_best_gains_so_far_are_on_disk_before_the_flight_ends(tmp_path, circling):
    log = circling([0.08, 0.02, 0.3, 0.5])
    writer = FlightWriter(tmp_path, log.settings)
    feed(writer, log.steps)
    assert load_gains(tmp_path, log.settings)["gains.position_xy"] == 8

    writer.note(crashed=True)
    writer.close()
    assert finish(tmp_path).crashed
    assert load_gains(tmp_path, log.settings)["gains.position_xy"] == 8
    assert "The vehicle crashed" in (tmp_path / "report.html").read_text()


def test_a_killed_recorder_leaves_no_gains_that_were_rejected_or_never_compared(
    tmp_path, circling, tuning_log, roll_back
):
    for name, log in (("rejected", roll_back(circling(), 1200)), ("tuning", tuning_log())):
        feed(FlightWriter(tmp_path / name, log.settings), log.steps)
        assert not (tmp_path / name / "gains.yaml").exists()


def test_the_console_numbers_laps_as_the_report_does(tmp_path, circling):
    log = circling([0.08, 0.5, 0.04, 0.02, 0.01])
    log.steps[700:900, RECORD.lap] = -1  # The second lap is broken off.
    told = []
    feed(FlightWriter(tmp_path, log.settings, lambda *lap: told.append(lap)), log.steps[:-200])
    listed = [lap.rms_error for lap in complete_laps(log)]
    assert told == [(number, pytest.approx(listed[number - 1])) for number in (1, 2, 3)]


@pytest.mark.parametrize(("after", "first_gain"), [(0.02, 8), (0.08, 4)])
@pytest.mark.parametrize("restart", [False, True])
def test_every_take_off_has_its_own_folder_and_gains(
    tmp_path, tuning_log, circling, after, first_gain, restart
):
    tuning = tuning_log(after=(after, after))
    later = circling([0.05, 0.03, 0.02], overrides={"gains.position_xy": 9}, start=100)
    later.steps[:, RECORD.wanted_log_gains][:, 3:] = later.steps[0, RECORD.log_gains][
        3:
    ]  # Inside their bounds.
    first = tmp_path / "run"
    run = RunWriter(first, tuning.settings, lambda *_: None, finish)
    feed(run, from_the_ground(tuning))
    if restart:
        run.writer.close()
        run = RunWriter(first, tuning.settings, lambda *_: None, finish)
    run.add_event(Event(90, "user", "setting", "tuner.pinned set to position_z, integral_z."))
    feed(run, from_the_ground(later))
    run.writer.close()

    summary = summarise_run(first)
    assert [summary["earlier_flights"][0]["out"], summary["out"]] == flight_folders(first)
    gains = [load_gains(folder, tuning.settings) for folder in flight_folders(first)]
    assert [each["gains.position_xy"] for each in gains] == pytest.approx([first_gain, 36])
    assert gains[1]["tuner.pinned"] == ("position_z", "integral_z")
    assert yaml.safe_load((summary["out"] / "settings.yaml").read_text())["gains"]["position_xy"] == 9
    assert len(complete_laps(read_flight(summary["out"]))) == 3


def test_a_run_has_failed_if_an_earlier_flight_did(tmp_path, circling):
    log = circling([0.02])
    run = RunWriter(tmp_path / "run", log.settings, lambda *_: None, finish)
    feed(run, from_the_ground(log))
    run.writer.note(failure="Emergency stop.")
    feed(run, from_the_ground(circling([0.02], start=50)))
    run.writer.close()
    summary = summarise_run(tmp_path / "run")
    assert summary["failure"] == "In flight 1 of 2: Emergency stop."
    assert read_flight(summary["out"]).failure is None


def test_a_good_recording_is_not_called_lost_when_its_report_cannot_be_written(tmp_path, circling):
    log = circling([0.02])
    writer = FlightWriter(tmp_path, log.settings)
    feed(writer, log.steps)
    writer.close()
    (tmp_path / "summary.json").mkdir()
    summary = summarise_run(tmp_path)
    assert summary["rms_error_m"] == pytest.approx(0.02) and summary["report"] is None
    assert summary["failure"].startswith("The flight is recorded, but not its report")
    with pytest.raises(InputError):
        summarise_run(tmp_path / "nothing")
