"""Traces: their arithmetic, and the three forms of file."""

import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ocp_ros import InputError
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.trace_files import read_trace
from ocp_ros.predictive.bitrate.video import read_video

LADDER = np.array([230e3, 6e6])


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "trace").write_text(text, encoding="utf-8")
        return tmp_path / "trace"

    return write


def test_a_transfer_waits_out_silence_and_wraps_round():
    trace = Trace([1, 2, 1, 3], [100, 0, 300, 0])
    assert trace.arrival(0.5, [50, 200, 350, 400]) == pytest.approx([1, 3.5, 4, 7.5])


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 10, 1000])), min_size=1, max_size=6),
    st.floats(0, 100),
    st.floats(1, 1e5),
)
def test_what_is_carried_until_the_arrival_is_the_size(periods, start, size):
    assume(any(duration * rate for duration, rate in periods))
    trace = Trace(*zip(*periods, strict=True))
    arrival = trace.arrival(start, size)
    assert trace.carried(arrival) - trace.carried(start) == pytest.approx(size)
    assert trace.carried(arrival - 1e-4) - trace.carried(start) < size


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([{"duration_ms": 1000, "bandwidth_kbps": rate} for rate in (1200, 0, 2400)]),
        "".join(f"{ms}\n" for ms in [*range(10, 1001, 10), *[3000] * 200]),
        "time_s,throughput_kbps\n0,1200\n1,0\n2,2400\n",
        "My drive\n\nTime (ms);Throughput (Mbit/s)\n5000;1,2\n6000;0\n7000;2,4\n",
        "bandwidth_bps,timestamp\n1200000,1700000000\n0,1700000001\n2400000,1700000002\n",
        "duration_ms,bandwidth_kbps\n1000,1200\n1000,0\n1000,2400\n",
        "0.0\t1.2\n1.0\t0\n2.0\t2.4\n",
        "time,throughput\n0,1200\n1,0\n2,2400\n",
    ],
    ids=["sabre", "mahimahi", "csv", "spreadsheet", "epoch", "durations", "no header", "no unit"],
)
def test_every_form_gives_the_same_trace(file, text):
    trace = read_trace(file(text), latency=0.05, bitrates=LADDER)
    assert trace.carried([0.5, 1, 3, 4]) == pytest.approx([0.6e6, 1.2e6, 3.6e6, 4.8e6])
    assert trace.latency(0.5) == pytest.approx(0.05)


def test_a_files_own_latency_and_unit_count(file):
    trace = read_trace(file("time,throughput_mbps,rtt_ms\n0,50,30\n1,50,40\n"), unit="kbps")
    assert trace.mean_throughput == 50e6
    assert trace.latency([0.5, 1.5]) == pytest.approx([0.03, 0.04])
    assert read_trace(file("0,50\n1,50\n"), unit="kbps").mean_throughput == 50e3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("[]", "empty"),
        ("[{", "not valid JSON"),
        ('{"a": 1}', "not a trace"),
        ("[1, 2]", "period 1 has no duration_ms"),
        ('[{"duration_ms": 1000, "bandwidth_kbps": -5}]', "negative throughput"),
        ('[{"duration_ms": -1, "bandwidth_kbps": 5}]', "negative duration"),
        ('[{"duration_ms": 1000, "bandwidth_kbps": NaN}]', "finite"),
        ('[{"duration_ms": 1000, "bandwidth_kbps": "fast"}]', "must be numbers"),
        ('[{"duration_ms": 1000, "bandwidth_kbps": 0}]', "zero from start to end"),
        ("5\n3\n", "time goes back at packet 2"),
        ("-5\n3\n", "negative time"),
        ("time,throughput_kbps\n0,5\n1,-5\n", "line 3: negative throughput"),
        ("time,throughput_kbps\n1,5\n0,5\n", "line 3: time goes back"),
        ("time,throughput (MB/s)\n0,1\n1,1\n", "bytes"),
        ("time,throughput\n0,50\n1,50\n", "unit .* is not clear"),
        ("x,y\n0,1\n", "not a trace"),
        ("Dear reader,\nhello.\n", "no rows of numbers"),
    ],
)
def test_a_bad_trace_gets_one_line_with_the_cause(file, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_trace(file(text), bitrates=LADDER)
    assert "\n" not in str(error.value)
    assert "trace" in str(error.value)  # The file's name.


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bitrates_kbps": [2, 1]}, "rise"),
        ({"segment_duration_ms": 0}, "above 0"),
        ({"segment_sizes_bits": [[1, 2], [3]]}, "rows of one length"),
        ({"segment_sizes_bits": [[1, 2, 3]]}, "needs 2 sizes"),
        ({"segment_sizes_bits": [[1, 2], [1, -2]]}, "segment 2"),
    ],
)
def test_a_bad_video_is_refused(file, change, cause):
    video = {"bitrates_kbps": [1, 2], "segment_duration_ms": 1000, "segment_sizes_bits": [[1, 2]]}
    with pytest.raises(InputError, match=cause):
        read_video(file(json.dumps(video | change)))
