"""`ocp bitrate`."""

import json
from pathlib import Path

import pytest

from ocp_ros.cli.main import main


@pytest.fixture
def video(tmp_path):
    rates = [300, 750, 1500, 3000]
    sizes = [[2000 * rate for rate in rates]] * 40
    path = tmp_path / "video.json"
    path.write_text(
        json.dumps({"segment_duration_ms": 2000, "bitrates_kbps": rates, "segment_sizes_bits": sizes})
    )
    return path


def test_a_trace_with_an_outage_is_played_and_reported(ocp_json, tmp_path, video):
    trace = tmp_path / "<b>tunnel.csv"
    trace.write_text("time_s,throughput_kbps\n0,2500\n30,0\n60,1200\n")
    status, result = ocp_json("bitrate", trace, "--video", video)
    assert status == 0
    assert list(result["controllers"]) == ["soda", "throughput", "bola", "robust_mpc"]
    for scores in result["controllers"].values():
        assert 0.05 < scores["rebuffer_ratio"] < 0.3  # 30 s of silence, of which the buffer covers up to 20.
        qoe = scores["utility"] - 10 * scores["rebuffer_ratio"] - scores["switch_rate"]
        assert scores["qoe"] == pytest.approx(qoe)
        assert scores["qoe"] < result["optimum"]["qoe"]
    assert "&lt;b&gt;tunnel.csv" in Path(result["report"]).read_text(encoding="utf-8")


def test_a_bad_trace_is_one_line_and_leaves_nothing(capsys, tmp_path, video):
    (tmp_path / "empty.csv").touch()
    words = ["bitrate", tmp_path / "empty.csv", "--video", video, "--out", tmp_path / "out"]
    assert main(list(map(str, words))) == 2
    assert capsys.readouterr().err == f"ocp bitrate: {tmp_path / 'empty.csv'}: the trace is empty\n"
    assert not (tmp_path / "out").exists()
