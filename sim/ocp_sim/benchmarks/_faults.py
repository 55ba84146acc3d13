"""Things that go wrong under a flying graph. Each returns whether the vehicle did as documented."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil

from ocp_ros.flights.run import flight_folders
from ocp_ros.nodes import topics
from ocp_ros.nodes.client import Client
from ocp_ros.nodes.messages import OK
from ocp_ros.nodes.runner import Processes


def kill(processes: Processes, name: str) -> None:
    processes.running[name].kill()
    processes.running[name].wait()


def answers(client: Client, service: str) -> bool:
    """Say whether a service succeeds. A request to a node that has been killed is never answered."""
    patience = client.timeout
    client.timeout = 2.0
    try:
        return client.call(service)[0]
    except TimeoutError:
        return False
    finally:
        client.timeout = patience


def flies_on(client: Client, seconds: float = 0.5) -> bool:
    """Say whether the vehicle is on its trajectory, and near its target, a while from now."""
    client.sleep(seconds)
    step = client.step()
    return bool(step.lap >= 0 and abs(step.position - step.target_position).max() < 0.5)


def take_off(client: Client) -> None:
    """Get the vehicle onto its trajectory, from wherever it is."""

    def airborne() -> bool:
        client.sleep(0.1)
        return bool(client.status.values.get("airborne") or answers(client, topics.TAKE_OFF))

    client.until(airborne)
    client.until(lambda: client.phase == "trajectory")


def tuner_killed(processes: Processes, client: Client) -> bool:
    """The vehicle flies on its last gains, and a new tuner goes on from those."""
    client.until(lambda: client.next(topics.TUNER_STATE).level == OK)
    client.next(replace(topics.TUNING, qos=topics.newest()))  # The controller has heard the tuner too.
    heard = len(client.events)
    kill(processes, "tuner")
    client.until(lambda: any("tuner is silent" in event.message for event in client.events[heard:]))
    gains = client.gains()
    held = flies_on(client) and client.gains() == gains
    processes.start("tuner")
    client.until(lambda: client.gains() != gains)
    return held and flies_on(client)


def tuner_frozen(processes: Processes, client: Client) -> bool:
    """A reader that has stopped holds nobody up."""
    processes.running["tuner"].send_signal(signal.SIGSTOP)
    try:
        return flies_on(client, 1.5)
    finally:
        processes.running["tuner"].send_signal(signal.SIGCONT)


def recorder_killed(processes: Processes, client: Client) -> bool:
    """The vehicle flies on, and a new recorder adds to the same recording."""

    def recordings() -> set[Path]:
        return {file for folder in flight_folders(processes.graph.folder) for file in folder.glob("*/*.mcap")}

    before = recordings()
    kill(processes, "recorder")
    processes.start("recorder")
    client.until(lambda: recordings() > before)
    return flies_on(client)


def disk_full(processes: Processes, client: Client) -> bool:
    """The recorder says that it cannot write, the vehicle flies on, and the recording resumes."""
    recorder = psutil.Process(processes.running["recorder"].pid)
    heard = len(client.events)
    limits = recorder.rlimit(psutil.RLIMIT_FSIZE)
    for count, size in enumerate((0, limits[0]), 1):
        recorder.rlimit(psutil.RLIMIT_FSIZE, (size, limits[1]))
        client.until(lambda: sum(event.kind == "disk" for event in client.events[heard:]) >= count)  # noqa: B023
    return flies_on(client)


def controller_killed(processes: Processes, client: Client) -> bool:
    """The vehicle lands by itself, and a new controller, which sends zero thrust, does not drop it."""
    kill(processes, "controller")
    processes.start("controller")
    client.until(lambda: client.vehicle.values["flying"] is False)
    client.until(lambda: client.phase == "idle")
    return not client.vehicle.values["crashed"]


def vehicle_killed(processes: Processes, client: Client) -> bool:
    """The controller gives the flight up."""
    kill(processes, "sim")
    client.until(lambda: not client.status.values["airborne"])
    gave_up = bool(client.status.values["failure"])
    processes.start("sim")
    client.until(lambda: client.vehicle.values["flying"] is False)
    return gave_up


def starved(processes: Processes, client: Client) -> bool:
    """With four busy processes to a core, the vehicle flies on."""
    spin = "import time\nend = time.monotonic() + 2\nwhile time.monotonic() < end: pass"
    hogs = [subprocess.Popen([sys.executable, "-S", "-c", spin]) for _ in range(4 * (os.cpu_count() or 1))]
    client.until(lambda: all(hog.poll() is not None for hog in hogs))
    return flies_on(client)


def clock_jumps(processes: Processes, client: Client) -> bool:
    """The states' stamps leap an hour ahead and back again, and the vehicle flies on."""
    return all(
        client.set("sim", {"stamp_offset": offset})[0] and flies_on(client, 0.7) for offset in (3600.0, 0.0)
    )


FAULTS = (
    tuner_killed,
    clock_jumps,
    recorder_killed,
    disk_full,
    starved,
    tuner_frozen,
    controller_killed,
    vehicle_killed,
)
