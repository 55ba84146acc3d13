"""The node graph as plain data. The launch files and `ocp up` only translate it. Needs no ROS."""

from __future__ import annotations

import fcntl
import json
import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ocp_ros.settings import Config, InputError

DEFAULT_NAMESPACE = "cf"
LAUNCHER_VARIABLE = "OCP_ROS_LAUNCHER"  # A node lands and leaves when the process with this id is gone.
NETWORK_VARIABLE = "OCP_ROS_NETWORK"  # Carries the option `network` to the processes that a command starts.
RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PATIENCE = 60.0  # s that a launcher gives the nodes to land and write the report.


@dataclass(frozen=True)
class Member:
    """One process: `python -m module arguments`. When an `essential` one ends, the rest are asked to leave.

    It is one node with `parameters`, unless it holds the `nodes` of a fleet: their parameters by full name.
    """

    name: str
    module: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    essential: bool = False
    arguments: tuple[str, ...] = ()
    nodes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def write_parameters(self, folder: Path) -> Path:
        """Write the ROS parameter file. JSON is YAML in which text cannot pass for a number."""
        content = {
            node: {"ros__parameters": {name: parameter_value(value) for name, value in parameters.items()}}
            for node, parameters in (self.nodes or {"/**": self.parameters}).items()
        }
        path = folder / f"{self.name}.yaml"
        path.write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
        return path


@dataclass(frozen=True)
class Graph:
    """One vehicle's processes or a fleet's, and the variables to add to their environment."""

    namespace: str
    members: tuple[Member, ...]
    environment: Mapping[str, str]
    folder: Path


def describe(
    config: Config,
    folder: Path,
    *,
    hardware: Mapping[str, Any] | None = None,
    own_vehicle: bool = False,
    start: str = "take_off",
    once: bool = True,
    namespace: str = DEFAULT_NAMESPACE,
    network: bool = False,
    use_sim_time: bool = False,
    seed: int = 0,
    tuner: bool = True,
    controller: Mapping[str, Any] | None = None,
    sim: Mapping[str, Any] | None = None,
) -> Graph:
    """Return the graph that flies `config` and records into `folder`.

    With `hardware`, the Crazyflie node's own parameters, that node takes the simulator's place.
    With `own_vehicle` there is neither, and the user starts a bridge.
    `start` is what the controller does once all are ready: `take_off`, `tune` or `wait`.
    With `once`, the graph ends when its first flight does. Without `tuner`, the user starts that node.
    `controller` and `sim` hold more parameters for those nodes.
    """
    everything = {**config, "graph": secrets.token_hex(4), "use_sim_time": use_sim_time}
    known = {name: value for name, value in everything.items() if not name.startswith("plant.")}
    # A bridge of plain topics may never report. Its states are waited for in any case.
    wait_for = ("tuner", "recorder") if own_vehicle else ("vehicle", "tuner", "recorder")
    orders = {"start": start, "once": once, "wait_for": wait_for, **(controller or {})}
    members = [Member("controller", "ocp_ros.nodes.controller_node", known | orders, essential=True)]
    if tuner:
        members.append(Member("tuner", "ocp_ros.nodes.tuner_node", known))
    if hardware is not None:
        members.append(
            Member("crazyflie", "ocp_ros.nodes.crazyflie_node", {**known, **hardware}, essential=True)
        )
    elif not own_vehicle:
        simulation = {**everything, "seed": seed, **(sim or {})}
        members.append(Member("sim", "ocp_sim.node", simulation, essential=True))
    members.append(
        Member("recorder", "ocp_ros.nodes.recorder", everything | {"folder": str(folder.absolute())})
    )
    environment = {LAUNCHER_VARIABLE: str(os.getpid()), "OPENBLAS_NUM_THREADS": "1"} | reach(network)
    return Graph(check_namespace(namespace), tuple(members), environment, folder)


def reach(network: bool) -> dict[str, str]:
    """Return the variables that let a node reach other machines, or that keep it on this one.

    Anyone who can reach a graph can fly it.
    """
    if network:
        return {NETWORK_VARIABLE: "1", RANGE_VARIABLE: "SUBNET"}
    return {
        NETWORK_VARIABLE: "",
        RANGE_VARIABLE: "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }


def claim(namespace: str) -> None:
    """Hold a namespace on this machine until this process ends, or refuse it if another holds it."""
    namespace = check_namespace(namespace)
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    name = re.sub(r"\W", "-", f"{os.getuid()}-{domain}{namespace}")
    lock = os.open(Path(tempfile.gettempdir(), f"ocp_ros-{name}.lock"), os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise InputError(
            f"a graph already runs in {namespace}: end it, or choose another namespace"
        ) from None


def check_namespace(namespace: str) -> str:
    """Return a namespace in its absolute form."""
    name = namespace.strip().strip("/")
    if name and not re.fullmatch(r"[A-Za-z_]\w{0,63}(/[A-Za-z_]\w{0,63}){0,2}", name, re.ASCII):
        raise InputError(f"namespace {namespace!r} must be letters, digits and underscores, a letter first")
    return f"/{name}"


def parameter_value(value: Any) -> Any:
    """Return a setting's value as ROS can hold it. An empty list has no type there, so names are text."""
    if not isinstance(value, tuple):
        return value
    return ", ".join(value) if all(isinstance(item, str) for item in value) else [float(x) for x in value]
