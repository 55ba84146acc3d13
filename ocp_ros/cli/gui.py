"""`ocp gui`: the live tuning panel, alone or in rqt."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from importlib.util import find_spec

from ocp_ros.cli.result import Result
from ocp_ros.nodes.graph import check_namespace
from ocp_ros.panel import NAMESPACE_VARIABLE
from ocp_ros.settings import InputError
from ocp_ros.settings.files import CONFIG_DIR

PERSPECTIVE = CONFIG_DIR / "rqt" / "ocp_ros.perspective"
_QT_BINDINGS = ("PyQt5", "PyQt6", "PySide6")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("--namespace", metavar="NAME", help="the vehicle to show (default: the first found)")
    parser.add_argument(
        "--rqt", action="store_true", help="open it in rqt with rqt_reconfigure, if installed"
    )
    parser.add_argument("--network", action="store_true", help="look for vehicles on other machines too")


def run(args: argparse.Namespace) -> Result:
    """Show the panel until it is closed."""
    namespace = None if args.namespace is None else check_namespace(args.namespace)
    _check_platform()
    from ocp_ros.nodes.process import stay_local_by_default

    if args.network:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    stay_local_by_default()
    if args.rqt and shutil.which("rqt") and find_spec("rqt_gui"):
        os.environ.update({NAMESPACE_VARIABLE: namespace} if namespace else {})
        # rqt caches its list of plugins, from before this one was built.
        options = ["--force-discover", "--perspective-file", str(PERSPECTIVE)]
        os.execv(sys.executable, [sys.executable, "-m", "rqt_gui.main", *options])
    from ocp_ros.panel.window import show

    show(namespace)
    return Result({}, "")


def _check_platform() -> None:
    """Name what is missing, since Qt would abort."""
    if not find_spec("rclpy"):
        raise InputError("the panel needs rclpy: source ROS 2, or install ocp_ros[ros]")
    if not find_spec("pyqtgraph") or not any(map(find_spec, _QT_BINDINGS)):
        raise InputError(f"the panel needs pyqtgraph and {' or '.join(_QT_BINDINGS)}: install ocp_ros[panel]")
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise InputError("the panel needs a display, and DISPLAY is not set")
