import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest

from ocp_ros.cli.main import main

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)
from ocp_ros.nodes.client import Client


def runs_and_leaves_cleanly(tmp_path, *options, **environment):
    environment |= {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "ocp_ros", "gui", "--namespace", "shown", *options]
    with (
        Client("shown") as client,
        subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as gui,
    ):
        try:
            client.until(lambda: client.node.count_subscribers("/shown/steps") or gui.poll() is not None)
            client.sleep(1.0)
        finally:
            gui.send_signal(signal.SIGINT)
        errors = gui.communicate(timeout=30)[1]
    assert (gui.returncode, "Traceback" in errors) == (0, False), errors


@pytest.mark.parametrize("binding", ["PyQt5", "PyQt6", "PySide6"])
def test_the_panel_runs_on(binding, tmp_path):
    if not find_spec(binding):
        pytest.skip(f"needs {binding}")
    runs_and_leaves_cleanly(tmp_path, PYQTGRAPH_QT_LIB=binding)


@pytest.mark.skipif(not shutil.which("rqt"), reason="needs rqt")
def test_the_perspective_opens_the_plugin_in_rqt(tmp_path):
    runs_and_leaves_cleanly(tmp_path, "--rqt")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_no_display_is_one_line(monkeypatch, capsys):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert main(["gui"]) == 2
    assert capsys.readouterr().err == "ocp gui: the panel needs a display, and DISPLAY is not set\n"
