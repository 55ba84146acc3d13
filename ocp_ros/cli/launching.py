"""Translates launch arguments into those of `ocp up`, and its graph into launch actions."""

from __future__ import annotations

import argparse
import atexit
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, ExecuteProcess, OpaqueFunction
from launch.events import matches_action
from launch.events.process import ShutdownProcess, SignalProcess
from launch_ros.actions import Node

from ocp_ros.cli import fleet_up, up
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE, PATIENCE, Graph
from ocp_ros.settings import Setting

Argument = tuple[str | None, str]  # The default, or None if there is none, and the description.

COMMON: dict[str, Argument] = {
    "trajectory": ("", "figure8, circle, line, hover, or a Crazyswarm polynomial CSV file"),
    "params_file": ("", "A ROS 2 parameter file of settings, or saved gains"),
    "onboard": ("", "lee or mellinger: fly and tune that controller of the firmware"),
    "payload": ("", "The payload that the vehicle carries, in grams"),
    "space": ("", "The fence around the take-off point, in metres, such as 3x3x2"),
    "out": ("", "Where to make the flight's folder; by default ./flights"),
    "namespace": (DEFAULT_NAMESPACE, "The vehicle's namespace"),
    "gui": ("false", "Open the tuning panel in rqt"),
    "remote_tuner": ("false", "Start no tuner, and wait for one started by hand"),
    "network": ("false", "Let other machines see the graph, and so fly it"),
}


def launch_description(*words: str, without: Sequence[str] = (), **own: Argument) -> LaunchDescription:
    """Return a launch file that takes its `own` arguments and the `COMMON` ones, and passes `words` too."""
    arguments = own | {name: argument for name, argument in COMMON.items() if name not in without}
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_actions, args=[words, arguments])])


def _actions(context: LaunchContext, words: tuple[str, ...], arguments: Mapping[str, Argument]) -> list[Any]:
    values: dict[str, Any] = {name: context.launch_configurations[name] for name in arguments}
    for name, (default, _) in arguments.items():
        if default == "false":
            values[name] = Setting(name, False, "").check(values[name])
    gui = values.pop("gui")
    if gui and values.get("duration") == "":
        values["duration"] = "0"
    scenario = [values.pop("scenario")] if "scenario" in values else []
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in values.items()
        if value
    ]
    args = up.parse([*words, *options, *filter(None, scenario)])
    graph = _plan_fleet(args) if args.all else up.plan(args)
    return _processes(graph, [_panel(graph, values["network"])] if gui else [])


def _plan_fleet(args: argparse.Namespace) -> Graph:
    """Return a fleet's graph. Its one report is written as launch exits, when every recorder has left."""
    roster, graph = fleet_up.plan(args, up.fleet_overrides(args))
    atexit.register(lambda: print(fleet_up.conclude(roster, graph, {}).text))
    return graph


class _GentleNode(Node):
    """Is asked to leave by SIGTERM. Launch's own SIGINT could pass for a second Ctrl-C, which cuts."""

    def _shutdown_process(self, context: LaunchContext, *, send_sigint: bool) -> Any:
        actions = super()._shutdown_process(context, send_sigint=False)
        if actions is not None:
            event = SignalProcess(signal_number=signal.SIGTERM, process_matcher=matches_action(self))
            actions.append(EmitEvent(event=event))
        return actions


def _processes(graph: Graph, companions: list[ExecuteProcess]) -> list[ExecuteProcess]:
    """Return the graph's nodes and `companions`, all of which leave when an essential node does.

    Nothing else in the launch is touched then: it may hold other vehicles, which are flying.
    """
    processes = list(companions)
    end_graph = EmitEvent(event=ShutdownProcess(process_matcher=lambda process: process in processes))
    folder = Path(tempfile.mkdtemp(prefix="ocp_ros_"))
    atexit.register(shutil.rmtree, folder)
    processes += [
        _GentleNode(
            executable=sys.executable,
            arguments=["-m", member.module, *member.arguments],
            name=None if member.nodes else member.name,  # A fleet's process names its own nodes.
            exec_name=member.name,
            namespace=None if member.nodes else graph.namespace,
            parameters=[member.write_parameters(folder)],
            additional_env=dict(graph.environment),
            output="screen",
            # Landing takes longer than launch waits by default.
            sigterm_timeout=str(PATIENCE),
            sigkill_timeout=str(PATIENCE),
            on_exit=[end_graph] if member.essential else None,
        )
        for member in graph.members
    ]
    return processes


def _panel(graph: Graph, network: bool) -> ExecuteProcess:
    command = [sys.executable, "-m", "ocp_ros", "gui", "--rqt", f"--namespace={graph.namespace}"]
    return ExecuteProcess(cmd=command + ["--network"] * network, name="panel", output="screen")
