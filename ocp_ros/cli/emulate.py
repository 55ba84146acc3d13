"""`ocp emulate`: a simulated Crazyflie that cflib can connect to."""

from __future__ import annotations

import argparse
import signal
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ocp_ros.cli.flight_options import add_set_argument, assignments, number
from ocp_ros.cli.result import Result
from ocp_ros.settings import Config, InputError
from ocp_sim.emulator import FAULTS, Emulator, Fault, Model, RadioShare
from ocp_sim.emulator.model import POSITIONING, TAGS
from ocp_sim.scenarios import DEFAULT_SCENARIO, DEFAULT_VEHICLE, load_scenario

DEFAULT_PORT = 19850  # The first that cfclient scans.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scenario", nargs="?", default=DEFAULT_SCENARIO, metavar="SCENARIO", help="its wind and payload")
    add("--port", type=number(0, 0, 65535), default=DEFAULT_PORT, help=f"0 picks a free one ({DEFAULT_PORT})")
    add("--vehicle", metavar="PROFILE", help=f"a built-in profile or a YAML file ({DEFAULT_VEHICLE})")
    add("--payload", metavar="GRAMS", type=number(0.0, 0, 50_000, "g"), help="the payload that it carries")
    add("--protocol", type=int, choices=TAGS, default=Model.protocol, help="the firmware's (%(default)s)")
    add("--positioning", choices=POSITIONING, help=f"({Model.positioning}, or mocap with --mocap)")
    add("--mocap", metavar="TOPIC", help="publish motion capture's poses on this topic, as PoseStamped")
    add(
        "--sharing",
        metavar="N",
        type=number(1, 1, 50),
        help="give it the share of one radio that each of N vehicles gets (no limit)",
    )
    add("--id", type=number(0, 0, 255), default=Model.radio_id, help="the last byte of its address (231)")
    add(
        "--fault",
        action="append",
        default=[],
        metavar="NAME@START[+DURATION]",
        help="seconds after lift-off; may be repeated. "
        + "; ".join(f"{name}: {what}" for name, what in FAULTS.items()),
    )
    add(
        "--duration",
        metavar="SECONDS",
        type=number(0.0, 0, 86_400, "s"),
        help="how long to serve (until Ctrl-C)",
    )
    add("--seed", metavar="N", type=number(0, 0, 2**31), default=0, help="seed of everything random (0)")
    add_set_argument(parser)


def run(args: argparse.Namespace) -> Result:
    payload = {} if args.payload is None else {"plant.payload": args.payload / 1000}
    config = load_scenario(args.scenario, args.vehicle, payload | assignments(args))
    model = Model(
        protocol=args.protocol,
        brushless=config["crazyflie.brushless"],
        positioning=_positioning(args, config),
        radio_id=args.id,
        serial=args.seed,
    )
    faults = [Fault.parse(text) for text in args.fault]
    emulator = Emulator(
        config, model, args.port, args.seed, faults, args.sharing and RadioShare(args.sharing)
    )
    leave = threading.Event()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: leave.set())
    with _motion_capture(args.mocap) as emulator.on_pose, emulator:
        what = f"{model.device} ({config['nominal.name']}), firmware {model.tag}"
        print(f"{what}, at {emulator.uri}. Ctrl-C switches it off.", flush=True)
        leave.wait(args.duration or None)
    stage = emulator.cf.supervisor.stage.name.lower()
    data = {
        "uri": emulator.uri,
        "crashed": emulator.crashed,
        "highest_m": emulator.highest,
        "supervisor": stage,
    }
    outcome = "Crashed" if emulator.crashed else "No crash"
    text = f"{outcome}; highest {emulator.highest:.2f} m; supervisor: {stage}."
    return Result(data, text, ok=not emulator.crashed)


def _positioning(args: argparse.Namespace, config: Config) -> str:
    """Return the positioning that an option or `plant.sensing` asks for. The default is a deck."""
    sensing = config["plant.sensing"]
    chosen = sensing != config.settings["plant.sensing"].default or "plant.sensing" in assignments(args)
    asked_for = (args.positioning, args.mocap and "mocap", sensing if chosen else None)
    wishes = {kind for kind in POSITIONING if kind in asked_for}
    if len(wishes) > 1:
        raise InputError(f"the vehicle has one kind of positioning, not {' and '.join(sorted(wishes))}")
    return wishes.pop() if wishes else Model.positioning


def _motion_capture(topic: str | None) -> AbstractContextManager[Any]:
    if not topic:
        return nullcontext()
    from ocp_sim.pose_publisher import publishing_poses  # Only this option needs ROS.

    return publishing_poses(topic)
