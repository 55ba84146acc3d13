"""Loads a trajectory for a vehicle that is flying, without holding up its control loop.

A small file that can be flown just as it is, is ready at once. A short path that needs shaping is planned on
a thread. A long one takes seconds, much of it in calls that keep Python's interpreter lock, so a thread would
still stall the loop. It is planned by another process.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.files import MAX_BYTES, read_sketch
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory, flyable_envelope, is_built_in
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.files import user_path

Place = tuple[Array, float, Array, Array]  # The arguments of `Trajectory.placed`.

_QUICK_BYTES = 16_000  # A file this small is read in about 3 ms. Crazyswarm's own are smaller.
_SHORT_DURATION = 60.0  # s: no single call in planning so short a path takes much over 1 ms,
_SHORT_POINTS = 6_001  # nor with so few points, which is that long at 100 Hz.
_NICENESS = 10  # So that the planning process gives way to the control loop.


class Request(NamedTuple):
    """What to plan: `path` if there is one, and otherwise the `trajectory.name` of `config`."""

    config: Config
    thrust_to_weight: float
    place: Place
    loop: bool
    path: Path | None

    def plan(self) -> Trajectory:
        """Return the trajectory, placed, or raise InputError."""
        if self.path is None:
            trajectory = Trajectory.from_config(self.config, self.thrust_to_weight, self.loop)
        else:
            trajectory = Trajectory.from_path(self.path, self.config, self.thrust_to_weight, self.loop)
        return trajectory.placed(*self.place)


def load(
    config: Config, thrust_to_weight: float, place: Place, loop: bool = True, path: Path | None = None
) -> Future[Trajectory]:
    """Return `path`, or else the `trajectory.*` of `config`, placed. A refusal is the future's InputError.

    The future is already done for a built-in, and for a small file that is flown just as it is.
    """
    request = Request(config, thrust_to_weight, place, loop, path)
    future: Future[Trajectory] = Future()
    try:
        if path is None:
            _load_named(request, future)
        else:
            short = path.times[-1] - path.times[0] <= _SHORT_DURATION and len(path.times) <= _SHORT_POINTS
            _plan_aside(request, future, short)
    except InputError as refusal:
        future.set_exception(refusal)
    return future


def _load_named(request: Request, future: Future[Trajectory]) -> None:
    config = request.config
    file = user_path(config["trajectory.name"])
    if is_built_in(config["trajectory.name"]) or not file.is_file() or file.stat().st_size > MAX_BYTES:
        future.set_result(request.plan())  # Built at once, or refused at once.
        return
    if file.stat().st_size > _QUICK_BYTES:
        _plan_aside(request, future, short=False)
        return
    envelope = flyable_envelope(config, request.thrust_to_weight)
    sketch = read_sketch(config, envelope, request.loop)
    if sketch.needs_shaping(envelope):
        _plan_aside(request, future, short=sketch.path.duration <= _SHORT_DURATION)
        return
    trajectory = Trajectory.from_sketch(file.name, sketch, config, request.thrust_to_weight, request.loop)
    future.set_result(trajectory.placed(*request.place))


def _plan_aside(request: Request, future: Future[Trajectory], short: bool) -> None:
    planner = Request.plan if short else _plan_in_another_process
    threading.Thread(target=_fulfil, args=(future, planner, request), daemon=True).start()


def _fulfil(future: Future[Trajectory], planner: Callable[[Request], Trajectory], request: Request) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(planner(request))
    except InputError as refusal:
        future.set_exception(refusal)
    except Exception as error:  # Whatever went wrong, the flight must hear that it can stop waiting.
        future.set_exception(InputError(f"the path could not be planned ({error!r})"))


def _plan_in_another_process(request: Request) -> Trajectory:
    # The child imports from where this process does, and not from the working directory.
    program = f"import sys; del sys.path[0]; import {__name__} as loading; loading.serve()"
    command = [sys.executable, "-c", program]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        assert child.stdin and child.stdout
        pickle.dump(request, child.stdin)
        child.stdin.close()
        answer = pickle.load(child.stdout)  # Straight into the arrays, without the interpreter's lock.
    if isinstance(answer, InputError):
        raise answer
    return answer


def serve() -> None:
    """Answer one pickled `Request` on the standard input with its trajectory, or its refusal."""
    os.nice(_NICENESS)
    answer: Trajectory | InputError
    try:
        answer = pickle.load(sys.stdin.buffer).plan()
    except InputError as refusal:
        answer = refusal
    pickle.dump(answer, sys.stdout.buffer, protocol=pickle.HIGHEST_PROTOCOL)
