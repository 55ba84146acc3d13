"""Connecting to a Crazyflie for its checks, and showing them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from ocp_ros.cli.result import Result
from ocp_ros.quadrotor.mission import Check
from ocp_ros.settings import Config

if TYPE_CHECKING:
    from ocp_ros.vehicles.crazyflie.bridge import Bridge


def outcome(checks: Sequence[Check]) -> Result:
    """Return the checks, one a line."""
    width = max(len(check.name) for check in checks)
    ok = all(check.ok for check in checks)
    lines = [f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<{width}}  {check.message}" for check in checks]
    text = "\n".join([*lines, "Ready to fly." if ok else "Not ready to fly."])
    return Result({"ok": ok, "checks": [check._asdict() for check in checks]}, text, ok)


@contextmanager
def connected(config: Config, namespace: str, network: bool) -> Iterator[Bridge]:
    """Yield a Crazyflie behind its gate, which gets motion capture's poses from `namespace` meanwhile."""
    # After `check_hardware`, which says if cflib is missing.
    from ocp_ros.vehicles.crazyflie.bridge import Bridge

    with ExitStack() as stack:
        bridge = stack.enter_context(closing(Bridge(config)))
        if mocap := bridge.connection.mocap:
            from ocp_ros.nodes.motion_capture import mocap_in_background

            stack.enter_context(mocap_in_background(namespace, network, config, mocap))
        yield bridge
