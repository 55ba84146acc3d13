"""A fleet's sim nodes in one process, in one another's downwash: `python -m ocp_sim.room NAME...`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack

from ocp_ros.nodes.process import own_arguments, run_together
from ocp_sim.fleet.downwash import Downwash
from ocp_sim.node import SimNode

_DOWNWASH_PERIOD = 0.02  # s: a vehicle at 1 m/s takes five times as long to cross another's wake.


def _nodes(_: ExitStack) -> Iterator[SimNode]:
    nodes = []
    for name in own_arguments():
        nodes.append(SimNode(namespace=name))
        yield nodes[-1]
    downwash = Downwash([node.plant for node in nodes])
    nodes[0].every(_DOWNWASH_PERIOD / nodes[0].options["speed"], downwash.apply)


if __name__ == "__main__":
    run_together(_nodes)
