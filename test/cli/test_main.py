import json
import os
import subprocess
import sys

import pytest

from ocp_ros.cli import main as cli
from ocp_ros.cli import settings
from ocp_ros.vehicles.crazyflie.errors import LinkError


def raising(error):
    def function(*_):
        raise error

    return function


def test_a_failed_link_is_one_line_and_one_object(monkeypatch, capsys):
    monkeypatch.setattr(settings, "run", raising(LinkError("No answer.")))
    assert cli.main(["settings", "--json"]) == 1
    out, err = capsys.readouterr()
    assert (json.loads(out)["failure"], err) == ("No answer.", "ocp settings: No answer.\n")


def test_ctrl_c_while_a_command_loads_is_quiet(monkeypatch):
    monkeypatch.setattr(cli, "import_module", raising(KeyboardInterrupt))
    assert cli.main(["sim"]) == 130


def test_a_reader_that_has_gone_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        words = [sys.executable, "-m", "ocp_ros", "settings", "seed"]
        done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("name", ["~nobody_here.csv", "n" * 300], ids=["tilde", "long"])
@pytest.mark.parametrize(
    "words", ["sim", "sim --gains", "sim --trajectory", "report", "identify", "prediction-power"]
)
def test_a_path_out_of_reach_is_one_line(capsys, words, name):
    assert cli.main([*words.split(), name]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
