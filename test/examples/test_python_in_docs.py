"""The Python blocks of a page run as one script, and do what the page says."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """The pages save files."""
    monkeypatch.chdir(tmp_path)


def run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    return names


def test_own_robot():
    result = run("own-robot.md")["result"]
    assert result.regret("guarded")[:, -1].sum() < result.regret("fixed")[:, -1].sum() / 2


def test_predictions():
    names = run("predictions.md")
    assert names["study"].decay < 0.9
    assert names["mpc"].confidences == pytest.approx([1, 1, 0], abs=0.15)


def test_fleet():
    names = run("fleet.md")
    assert names["formation"].progress.succeeded
    assert names["fleet"].coordinator.finished
    assert names["fleet"].separation.least > 0.35


def test_networked_control():
    names = run("networked-control.md")
    assert 0 < names["gap"] < 0.02
    assert names["decay"].horizon_rate < 0.3
    assert names["decay"].radius_rate < 0.3
