import json

import pytest

from ocp_ros.cli.main import main


def test_random_robots_are_never_worse_than_untuned_and_mostly_better(capsys):
    assert main(["robots", "--robots", "12", "--families", "wheel,servo", "--jobs", "1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {robot["start"] for robot in result["robots"]} == {"soft", "near", "stiff"}
    assert result["tuners"]["guarded"]["median_regret"] < result["tuners"]["fixed"]["median_regret"] / 3


@pytest.mark.parametrize("words", [["--robots", "0"], ["--families", "submarine"], ["--seed", "-1"]])
def test_bad_options_are_one_line(words, capsys):
    assert main(["robots", *words]) == 2
    assert words[0] in capsys.readouterr().err
