import pytest

from ocp_ros.nodes.timing import LoopTiming


def test_planted_latencies_and_misses_are_recovered():
    timing = LoopTiming()
    timing.sent(0.0, 0.0, flying=False)
    timing.answered(0.0, 0.005)
    assert timing.figures() == {}
    for k in range(1, 1001):
        now = k / 100
        timing.sent(now, now, flying=True)
        if k % 50 == 1 and k > 1:  # The state before is answered only now, and this one never.
            timing.answered(now - 0.01, now + 0.002)
        elif k % 50 or k == 1000:
            timing.answered(now, now + 0.0002)
    expected = {"rate_hz": 98.1, "latency_p50_ms": 0.2, "latency_p99_ms": 12, "missed_fraction": 0.038}
    assert timing.figures() == pytest.approx(expected, rel=0.011)


def test_states_that_were_never_sent_are_missed():
    timing = LoopTiming()
    for now, skipped in ((0.0, 0), (0.01, 0), (0.04, 2)):
        timing.sent(now, now, flying=True, skipped=skipped)
        timing.answered(now, now + 0.001)
    assert timing.figures()["missed_fraction"] == 0.5
