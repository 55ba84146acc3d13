"""A fleet's node graph as plain data: each vehicle's usual nodes, gathered into a few processes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes.graph import Graph, Member, describe
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET
from ocp_ros.vehicles.crazyflie.uri import Address

OUTCOME_FILE = "fleet.json"  # What the fleet's node leaves in the folder, for the report.
CONTROLLERS = "controllers"
_MODULE = "ocp_ros.nodes.fleet_process"
_SIMULATOR = "ocp_sim.room"
_KINDS = {"controller": CONTROLLERS, "tuner": "tuners", "recorder": "recorders", "crazyflie": "radio"}


def describe_fleet(
    roster: Roster,
    folder: Path,
    *,
    start: str = "take_off",
    once: bool = True,
    network: bool = False,
    seed: int = 0,
    sim: Mapping[str, Any] | None = None,
) -> Graph:
    """Return the graph that flies `roster`, and records each vehicle into a folder of its name in `folder`.

    A vehicle with a `crazyflie.uri` is real. The other arguments are as for `describe`.
    Only the controllers' process is essential: if a radio's ends, the other radios' vehicles fly on.
    """
    processes: dict[str, dict[str, Member]] = defaultdict(dict)  # Each one's nodes, by their vehicle's name.
    for number, (name, config) in enumerate(roster.configs.items()):
        place = {"home": tuple(roster.homes[name]), "fence_base": roster.fence_base}
        graph = describe(
            config,
            folder / name,
            hardware={} if config["crazyflie.uri"] else None,
            start="wait",
            once=False,
            namespace=name,
            network=network,
            seed=seed + number,
            controller=place,
            sim=sim,
        )
        for node in graph.members:
            processes[process_of(node.name, config["crazyflie.uri"])][name] = node
    orders = {"start": start, "once": once, "folder": str(folder.absolute())}
    members = tuple(_gather(name, nodes, orders) for name, nodes in processes.items())
    return Graph(f"/{FLEET}", members, graph.environment, folder)


def process_of(node: str, uri: str) -> str:
    """Return the name of the process that holds this node of the vehicle at this address."""
    if node != "crazyflie":
        return _KINDS.get(node, node)
    radio = Address.of(uri).radio
    return f"radio_{radio.replace('/', ' ').split()[-1]}" if radio else "links"


def _gather(name: str, nodes: Mapping[str, Member], orders: Mapping[str, Any]) -> Member:
    kind = next(iter(nodes.values())).name
    parameters = {f"/{vehicle}/{kind}": node.parameters for vehicle, node in nodes.items()}
    if kind == "sim":
        return Member(name, _SIMULATOR, essential=True, arguments=tuple(nodes), nodes=parameters)
    if name == CONTROLLERS:
        parameters[f"/{FLEET}/fleet"] = orders
    arguments = (_KINDS[kind], *nodes)
    return Member(name, _MODULE, essential=name == CONTROLLERS, arguments=arguments, nodes=parameters)
