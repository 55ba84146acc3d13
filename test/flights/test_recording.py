import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader

from ocp_ros.flights import bag, recording
from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import Recorder, find_flights, read_flight
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError

VERSION_1 = Path(__file__).parent / "version1"


def stream(recorder, steps):
    for start in range(0, len(steps), 50):
        recorder.add_steps(steps[start : start + 50])
        recorder.flush()


@contextmanager
def disk_full_at(size):
    """Make the operating system refuse to grow any of this process's files past `size`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_flight_comes_back_exactly(saved_flight):
    log, folder = saved_flight
    back = read_flight(folder)
    for table in ("steps", "updates", "truth"):
        np.testing.assert_array_equal(getattr(back, table), getattr(log, table))
    assert back.settings == log.settings
    assert [(e.source, e.kind, e.message) for e in back.events] == [
        (e.source, e.kind, e.message) for e in log.events
    ]
    assert summarise(back) == summarise(log)


def test_a_log_is_written_in_stretches_with_nothing_lost(tmp_path, saved_flight, monkeypatch):
    monkeypatch.setattr(recording, "STRETCH_ROWS", 333)
    log, _ = saved_flight
    recorder = Recorder(tmp_path, {})
    recorder.add_log(log)
    back = read_flight(tmp_path)
    for table in ("steps", "updates", "truth"):
        np.testing.assert_array_equal(getattr(back, table), getattr(log, table))
    assert len(back.events) == len(log.events)


def test_an_independent_rosbag2_reader_decodes_it_from_its_own_schemas(saved_flight):
    log, folder = saved_flight
    with AnyReader([folder / "recording"]) as reader:
        messages = list(reader.messages())
        first = {
            channel.topic: reader.deserialize(data, channel.msgtype) for channel, _, data in messages[::-1]
        }
        assert reader.message_count == len(messages)
    assert first.keys() == recording.TYPES.keys()
    assert first["/pose"].pose.position.x == log.steps[0, RECORD.position][0]
    assert dict(zip(first["/gains"].name, first["/gains"].position, strict=True))[
        "position_xy"
    ] == pytest.approx(2)


def test_ros_itself_decodes_every_topic(saved_flight):
    serialization = pytest.importorskip("rclpy.serialization")
    log, folder = saved_flight
    items = [item for item in bag.read_file(folder / "recording/recording_0.mcap") if isinstance(item, tuple)]
    first = {}
    for topic, data in {topic: data for _, topic, data in items[::-1]}.items():
        package, _, name = recording.TYPES[topic].split("/")
        first[topic] = serialization.deserialize_message(
            data, getattr(pytest.importorskip(f"{package}.msg"), name)
        )
    assert list(first["/steps"].data[: RECORD.size]) == list(log.steps[0])
    assert first["/events"].msg == log.events[0].message
    assert first["/target"].header.frame_id == "world"


def test_fields_are_found_by_name_after_the_layout_has_changed(tmp_path, monkeypatch):
    older = Layout(retired=2, activity=1, time=1, peak_sensitivity=2)
    with monkeypatch.context() as patch:
        patch.setitem(recording.TABLES, "/updates", older)
        recorder = Recorder(tmp_path, {})
        recorder.add_updates(older.pack(retired=9, activity=2, time=5, peak_sensitivity=(1.5, 1.6)))
        recorder.close()
    update = UPDATE.split(read_flight(tmp_path).updates[0])
    assert (update.time, update.activity) == (5, 2)
    np.testing.assert_array_equal(update.peak_sensitivity, [1.5, 1.6, np.nan, np.nan])
    assert np.isnan(update.delay)


def test_version_1_opens():
    log = read_flight(VERSION_1)
    assert summarise(log)["lap_rms_error_m"] == pytest.approx([0.08, 0.04])
    assert summarise(log)["gains"]["position_xy"] == 8
    assert log.events == [Event(5.0, "guard", "rollback", "The tilt oscillated.")]
    assert (log.facts["seed"], len(log.truth), log.updates[0, UPDATE.delay]) == (7, 90, 0.02)


def test_version_1_reads_as_it_flew_where_it_lacks_todays_fields():
    log = read_flight(VERSION_1)
    assert (log.steps[:, RECORD.log_gains][:, 10:] == 0).all() and (
        log.updates[:, UPDATE.rate_kick] == 0
    ).all()
    np.testing.assert_array_equal(log.steps[:, RECORD.reported_position], log.steps[:, RECORD.position])


def test_it_holds_the_raw_measurements_and_errors_are_on_the_estimate_made_from_them(saved_flight):
    log = read_flight(saved_flight[1])
    flown = log.steps[log.tracking]
    reported, pose, best = (
        rms(np.linalg.norm(flown[:, field] - log.position[log.tracking], axis=1))
        for field in (RECORD.reported_position, RECORD.pose_position, RECORD.position)
    )
    assert best < min(reported, pose) <= max(reported, pose) < 0.1
    as_on_hardware = summarise(FlightLog(log.settings, log.steps))
    assert as_on_hardware["rms_error_m"] == pytest.approx(summarise(log)["rms_error_m"], rel=0.25)


def test_a_recording_over_the_limit_is_refused_unread(saved_flight, monkeypatch):
    monkeypatch.setattr(recording, "MAX_RECORDING_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_flight(saved_flight[1])


@given(st.floats(0, 1, exclude_max=True), st.binary(min_size=1, max_size=8))
def test_a_damaged_file_gives_true_rows_or_one_line(streamed, place, junk):
    log, folder = streamed
    content = bytearray((folder / "recording/recording_0.mcap").read_bytes())
    start = int(place**2 * len(content))  # The notes, which have no checksum, are at the start.
    content[start : start + len(junk)] = junk
    (folder / "damaged.mcap").write_bytes(content)
    try:
        steps = read_flight(folder / "damaged.mcap").steps
    except InputError as error:
        assert "damaged.mcap" in str(error)
    else:
        assert np.isin(steps[:, RECORD.sequence], log.steps[:, RECORD.sequence]).all()


def test_a_newer_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(recording, "RECORDING_VERSION", 2)
        Recorder(tmp_path, {}).close()
    with pytest.raises(InputError, match="format version 2"):
        read_flight(tmp_path)


def test_sigkill_loses_nothing_that_was_flushed_and_a_new_recorder_carries_on(tmp_path, circling):
    log = circling(start=1.8e9)
    np.save(tmp_path / "steps.npy", log.steps[:600])
    script = (
        "import os, pathlib, numpy; from ocp_ros.flights.recording import Recorder\n"
        "recorder, steps = Recorder(pathlib.Path(), {}), numpy.load('steps.npy')\n"
        "recorder.add_steps(steps[:550]); recorder.note(seed=3); recorder.flush()\n"
        "recorder.add_steps(steps[550:]); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    np.testing.assert_array_equal(read_flight(tmp_path).steps, log.steps[:550])

    recorder = Recorder(tmp_path, {})
    stream(recorder, log.steps[700:])
    recorder.close()
    back = read_flight(tmp_path)
    np.testing.assert_array_equal(back.steps, np.delete(log.steps, range(550, 700), axis=0))
    assert back.facts == {"seed": 3}
    bag.mend(tmp_path / "recording", recording.TYPES)
    np.testing.assert_array_equal(read_flight(tmp_path).steps, back.steps)
    with AnyReader([tmp_path / "recording"]) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count > 700


def test_a_file_that_is_still_being_written_is_not_mended(tmp_path, circling):
    log = circling([0.05])
    recorder = Recorder(tmp_path, {})
    stream(recorder, log.steps[:200])
    bag.mend(tmp_path / "recording", recording.TYPES)
    stream(recorder, log.steps[200:])
    recorder.close()
    np.testing.assert_array_equal(read_flight(tmp_path).steps, log.steps)


def test_a_full_disk_loses_only_what_came_while_it_was_full(tmp_path, circling):
    log = circling()
    recorder = Recorder(tmp_path, {})
    stream(recorder, log.steps[:500])
    size = (tmp_path / "recording/recording_0.mcap").stat().st_size
    with disk_full_at(size + 300):
        stream(recorder, log.steps[500:550])
    recorder.add_event(event := Event(6, "guard", "rollback", "Kept until there is room."))
    with disk_full_at(100):
        stream(recorder, log.steps[550:800])
    assert "cannot write" in recorder.error
    np.testing.assert_array_equal(read_flight(tmp_path).steps, log.steps[:500])

    stream(recorder, log.steps[800:])
    recorder.close()
    assert recorder.error is None
    assert len(bag.bag_files(tmp_path / "recording")) == 2
    np.testing.assert_array_equal(read_flight(tmp_path).steps, np.delete(log.steps, range(500, 800), axis=0))
    assert read_flight(tmp_path).events == [event]


@pytest.fixture(scope="module")
def streamed(tmp_path_factory, circling):
    folder = tmp_path_factory.mktemp("streamed")
    log = circling([0.05])
    recorder = Recorder(folder, log.settings)
    for count, steps in enumerate(np.split(log.steps, 10)):
        recorder.note(count=count)
        stream(recorder, steps)
    recorder.close()
    return log, folder


@given(st.floats(0.15, 1))
def test_a_file_cut_anywhere_gives_its_beginning(streamed, fraction):
    log, folder = streamed
    whole = (folder / "recording/recording_0.mcap").read_bytes()
    (folder / "cut.mcap").write_bytes(whole[: int(fraction * len(whole))])
    steps = read_flight(folder / "cut.mcap").steps
    np.testing.assert_array_equal(steps, log.steps[: len(steps)])
    assert len(steps) >= (fraction - 0.25) * len(log.steps)


def test_a_long_flight_spans_files_in_order_even_if_the_clock_jumps_back(tmp_path, circling, monkeypatch):
    monkeypatch.setattr(bag, "WRITES_PER_FILE", 2)
    log = circling(start=100)
    recorder = Recorder(tmp_path, {})
    log.steps[620:, RECORD.time] -= 50
    stream(recorder, log.steps)
    recorder.close()
    assert len(bag.bag_files(tmp_path / "recording")) > 10
    np.testing.assert_array_equal(read_flight(tmp_path).steps, log.steps)


@pytest.mark.parametrize("inside", ["", "..", "recording", "report.html", "recording/recording_0.mcap"])
def test_any_path_in_or_just_above_a_flight_finds_it(saved_flight, inside):
    _, folder = saved_flight
    assert [path.resolve() for path in find_flights(folder / inside)] == [folder]


def test_what_is_not_a_flight_is_named(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "other.mcap").write_text("not a recording")
    for name, cause in (
        ("absent", "no such file"),
        ("notes", "not a flight"),
        ("other.mcap", "no recording"),
    ):
        with pytest.raises(InputError, match=cause):
            read_flight(tmp_path / name)
