"""A Python file that describes a robot, as `ocp compare` and the tuner node are given it."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ocp_ros.learning.problem import Problem
from ocp_ros.learning.robot import Robot
from ocp_ros.settings import InputError
from ocp_ros.settings.files import user_path


def load_robot(path: str | Path) -> Robot:
    """Run a Python file, and return the `Robot` that it calls `robot`, or one around its `problem`."""
    path = user_path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    sys.path.insert(0, str(path.resolve().parent))  # As when it is run as a script.
    with blamed_on(path):
        names = runpy.run_path(str(path))
    if isinstance(robot := names.get("robot"), Robot):
        return robot
    if isinstance(problem := names.get("problem"), Problem):
        if unused := [name for name in names if name in ("plant", "robot") or isinstance(names[name], Robot)]:
            raise InputError(f"{path} sets {unused[0]}, but not `robot = ocp_ros.Robot(problem, plant=...)`")
        return Robot(problem)
    raise InputError(f"{path} must set `robot = ocp_ros.Robot(problem, ...)`")


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Turn an error in the code of a user's file into an InputError that names the line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        if isinstance(error, SyntaxError) and error.filename == str(path):
            raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
        if not lines:
            raise
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{path}, line {lines[-1]}: {kind}{' '.join(str(error).split())[-400:]}") from None
