"""One of a fleet's processes: `python -m ocp_ros.nodes.fleet_process KIND NAME...`.

A process costs about 100 MB, so each holds one kind of node for many vehicles. Each imports only its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.process import own_arguments, run_together
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET


def controllers(names: Sequence[str], _: ExitStack) -> Iterator[SettingsNode]:
    from ocp_ros.nodes.fleet_controller import FleetController
    from ocp_ros.nodes.fleet_node import FleetNode

    nodes = {}
    for name in names:
        nodes[name] = FleetController(namespace=name)
        yield nodes[name]
    yield FleetNode(nodes, namespace=FLEET)


def tuners(names: Sequence[str], _: ExitStack) -> Iterator[SettingsNode]:
    from ocp_ros.nodes.tuner_node import TunerNode

    return (TunerNode(namespace=name) for name in names)


def recorders(names: Sequence[str], _: ExitStack) -> Iterator[SettingsNode]:
    from ocp_ros.nodes.recorder import RecorderNode

    return (RecorderNode(namespace=name) for name in names)


def radio(names: Sequence[str], stack: ExitStack) -> Iterator[SettingsNode]:
    from ocp_ros.nodes.crazyflie_node import radio_nodes

    return radio_nodes(names, stack)


def main() -> None:
    kind, *names = own_arguments()
    makers = {"controllers": controllers, "tuners": tuners, "recorders": recorders, "radio": radio}
    run_together(partial(makers[kind], names))


if __name__ == "__main__":
    main()
