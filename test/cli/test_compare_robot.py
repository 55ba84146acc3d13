from pathlib import Path

import numpy as np
import pytest

from ocp_ros.cli.main import main

ROBOT = """\
import casadi as ca
import ocp_ros

x, u, k = map(ca.SX.sym, "xuk")
problem = ocp_ros.Problem(
    state=x, action=u, parameters=k, dynamics=x + u, policy=-k * x, cost=x**2 + u**2, initial=0.1
)
def plant(t, x, u, rng):
    return x + u + rng.normal()
robot = ocp_ros.Robot(problem, plant=plant, steps=9999, period=0.1, baselines={"=<b>LQR": 0.618})
"""


def test_it_writes_a_table_arrays_and_figures(ocp_json, tmp_path):
    (path := tmp_path / "my robot.py").write_text(ROBOT + "print('hello')")
    words = "--seeds", 2, "--duration", 80, "--format", "svg", "--no-sweep", "--set", "mgaps.rate=1e-3"
    status, result = ocp_json("compare", path, *words)
    assert (status, result["steps"]) == (0, 800)
    assert result["tuners"]["mgaps"]["options"] == {"rate": 1e-3}
    assert 0 < result["tuners"]["guarded"]["regret"] < result["tuners"]["fixed"]["regret"] / 3
    folder = Path(result["out"])
    assert all(
        (folder / f"{name}.{kind}").exists()
        for name in ("regret", "cost", "parameters")
        for kind in ("svg", "csv")
    )
    with np.load(folder / "runs.npz") as arrays:
        regret = (arrays["fixed.costs"] - arrays["best fixed.costs"]).sum(axis=1).mean()
    assert regret == pytest.approx(result["tuners"]["fixed"]["regret"])
    assert "=&lt;b&gt;LQR" in Path(result["report"]).read_text()
    assert "'=<b>LQR" in (folder / "results.csv").read_text()


@pytest.mark.parametrize(
    ("old", "new", "words", "message"),
    [
        ("dynamics=x + u", "dynamics=ca.vertcat(x, u)", [], "line 5: dynamics has shape"),
        ("rng.normal()", "noise", [], "line 9: NameError: name 'noise'"),
        ("def plant(t, x, u, rng):", "def plant(x, u):", [], "plant must take (t, state, action, rng)"),
        ("def plant(t, x, u, rng):", "def plant(", [], "line 8: "),
        ("robot = ", "other = ", [], "sets plant, but not `robot = "),
        ("robot = ", "del plant\nmine = ocp_ros.Robot(problem)  # ", [], "sets mine, but not `robot = "),
        ("rng.normal()", "__import__('sys').exit()", [], "line 9: SystemExit"),
        ("", "", ["--payload", "5"], "--payload is for the quadcopter"),
        ("", "", ["--set", "tuner.method=fixed"], "is not a tuner's option"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(tmp_path, capsys, old, new, words, message):
    (path := tmp_path / "robot.py").write_text(ROBOT.replace(old, new))
    assert main(["compare", str(path), "--out", str(tmp_path / "out"), *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_a_late_mistake_in_another_process_names_its_line_and_leaves_no_folder(tmp_path, capsys):
    (path := tmp_path / "robot.py").write_text(ROBOT.replace("rng.normal()", "1 / (50 - t)"))
    assert main(["compare", str(path), "--jobs", "2", "--out", str(tmp_path / "out")]) == 2
    assert "line 9: ZeroDivisionError" in capsys.readouterr().err
    assert not list((tmp_path / "out").iterdir())
