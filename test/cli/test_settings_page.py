from pathlib import Path

from ocp_ros.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"


def test_the_settings_page_is_what_the_declarations_give(capsys):
    assert main(["settings"]) == 0
    assert PAGE.read_text().endswith(capsys.readouterr().out), "replace the tables with `ocp settings`"


def test_a_word_chooses_settings(capsys):
    assert main(["settings", "Motor_Lag"]) == 0
    assert capsys.readouterr().out.count("motor_lag`") == 2
    assert main(["settings", "nonsense"]) == 2
