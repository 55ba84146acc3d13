"""The Python of the pages on fleets and on networked control does what they say."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def run(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, names)
    return names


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
