"""Connecting to a Crazyflie for its checks, and showing them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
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


def connect(config: Config) -> Bridge:
    """Return a Crazyflie behind its gate, or raise VehicleError."""
    # After `check_hardware`, which says if cflib is missing.
    from ocp_ros.vehicles.crazyflie.bridge import Bridge

    return Bridge(config)


def forwarding_poses(bridges: Mapping[str, Bridge], network: bool) -> AbstractContextManager[None]:
    """Return a context in which motion capture's poses reach these vehicles, by namespace."""
    tracked = {
        namespace: (bridge.config, bridge.connection.mocap)
        for namespace, bridge in bridges.items()
        if bridge.connection.mocap
    }
    if not tracked:
        return nullcontext()
    from ocp_ros.nodes.motion_capture import mocap_in_background  # Only this needs ROS.

    return mocap_in_background(tracked, network)
