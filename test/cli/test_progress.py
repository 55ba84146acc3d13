from ocp_ros.cli import progress as module


def test_only_a_long_run_shows_a_bar(monkeypatch, capsys):
    with module.progress(10, "laps") as report:
        report(1)
        assert not capsys.readouterr().err
        monkeypatch.setattr(module, "_DELAY", -1)
        report(4)
        assert "4 of 10 laps" in capsys.readouterr().err
