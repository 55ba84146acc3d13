"""Loads a trajectory for a vehicle that is flying, without holding up its control loop.

Reading and planning a long file takes seconds, much of it in calls that keep Python's interpreter lock. A
thread would therefore still stall the loop, so the work is done by another process, which runs this module.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.files import MAX_BYTES, read_sketch
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory, flyable_envelope, is_built_in
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.files import user_path

Place = tuple[Array, float, Array, Array]  # The arguments of `Trajectory.placed`.

_QUICK_BYTES = 16_000  # A file this small is read in about 3 ms. Crazyswarm's own are smaller.
_NICENESS = 10  # So that the planning process gives way to the control loop.


def load(config: Config, thrust_to_weight: float, place: Place, loop: bool = True) -> Future[Trajectory]:
    """Return the `trajectory.*` of `config`, placed. Its result raises InputError for one that is refused.

    The future is already done for a built-in, and for a small file that is flown just as it is.
    """
    future: Future[Trajectory] = Future()
    try:
        trajectory = _load_if_quick(config, thrust_to_weight, loop)
    except InputError as refusal:
        future.set_exception(refusal)
        return future
    if trajectory is not None:
        future.set_result(trajectory.placed(*place))
    else:
        request = (config, thrust_to_weight, place, loop)
        threading.Thread(target=_ask_another_process, args=(request, future), daemon=True).start()
    return future


def _load_if_quick(config: Config, thrust_to_weight: float, loop: bool) -> Trajectory | None:
    name = config["trajectory.name"]
    if is_built_in(name) or not user_path(name).is_file() or user_path(name).stat().st_size > MAX_BYTES:
        return Trajectory.from_config(config, thrust_to_weight, loop)  # Built at once, or refused at once.
    if user_path(name).stat().st_size > _QUICK_BYTES:
        return None
    envelope = flyable_envelope(config, thrust_to_weight)
    sketch = read_sketch(config, envelope, loop)
    if sketch.needs_shaping(envelope):
        return None
    return Trajectory.from_sketch(user_path(name).name, sketch, config, thrust_to_weight, loop)


def _ask_another_process(request: tuple[Config, float, Place, bool], future: Future[Trajectory]) -> None:
    command = [sys.executable, "-m", __name__]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    try:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as child:
            assert child.stdin and child.stdout
            pickle.dump(request, child.stdin)
            child.stdin.close()
            answer = pickle.load(child.stdout)  # Straight into the arrays, without the interpreter's lock.
    except (OSError, EOFError, pickle.UnpicklingError):
        answer = InputError(f"the process that was planning {request[0]['trajectory.name']} ended early")
    if not future.set_running_or_notify_cancel():
        return
    if isinstance(answer, InputError):
        future.set_exception(answer)
    else:
        future.set_result(answer)


def _answer() -> None:
    os.nice(_NICENESS)
    config, thrust_to_weight, place, loop = pickle.load(sys.stdin.buffer)
    answer: Trajectory | InputError
    try:
        answer = Trajectory.from_config(config, thrust_to_weight, loop).placed(*place)
    except InputError as refusal:
        answer = refusal
    pickle.dump(answer, sys.stdout.buffer, protocol=pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _answer()
