"""The Crazyflie bridge through real cflib, against the emulator: latency, rate, tracking and `ocp tune`."""

from __future__ import annotations

import json
import multiprocessing
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from ocp_ros.flights.recording import read_flight
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command
from ocp_ros.settings import load_config
from ocp_ros.vehicles.backend import Measurement
from ocp_ros.vehicles.crazyflie.bridge import Bridge
from ocp_sim.benchmarks._live import seconds
from ocp_sim.emulator import Emulator
from ocp_sim.emulator.server import HOST
from ocp_sim.scenarios import DEFAULT_VEHICLE, load_scenario

_UNANNOUNCED = {"plant.payload": 0.015}
_FIGURE8_WIDTH = 1.5  # m, at `trajectory.size` = 1.
_STATE_HEADER, _STATE_BYTES, _SETPOINT_HEADER = 0x5E, 31, 0x3C


def run() -> dict[str, Any]:
    duration = seconds(40)
    with tempfile.TemporaryDirectory() as out:
        return {
            "bare_socket": _alone(_bare_echo, duration / 2),
            "bridge_alone": _alone(_echo, duration / 2),
            "flight": _flight(duration, out),
            "tune": _tune(out),
        }


class _TimedEmulator(Emulator):
    """Times each state from leaving this socket to the arrival of the next setpoint that has thrust."""

    def __init__(self, plant: Mapping[str, Any]) -> None:
        super().__init__(load_scenario(overrides=plant))
        self._left: float | None = None
        self._turnarounds: list[float] = []

    def _transmit(self, datagram: bytes, client: tuple[str, int]) -> None:
        if (datagram[0], len(datagram)) == (_STATE_HEADER, _STATE_BYTES):
            self._left = time.perf_counter()
        super()._transmit(datagram, client)

    def _take(self, datagram: bytes, client: tuple[str, int]) -> None:
        if datagram[0] == _SETPOINT_HEADER and any(datagram[-2:]) and self._left:
            self._turnarounds.append(time.perf_counter() - self._left)
            self._left = None
        super()._take(datagram, client)

    def figures(self) -> dict[str, float]:
        p50, p99 = 1e3 * np.percentile(self._turnarounds, [50, 99])
        return {"wire_to_wire_p50_ms": float(p50), "wire_to_wire_p99_ms": float(p99)}


def _alone(client: Callable[[str, float], None], duration: float) -> dict[str, float]:
    """Return the delay, both ways together, of a client whose controller takes no time."""
    with _TimedEmulator({"plant.thrust_scale": 0}) as emulator:
        process = multiprocessing.get_context("spawn").Process(target=client, args=(emulator.uri, duration))
        process.start()
        process.join()
    return emulator.figures()


def _bare_echo(uri: str, duration: float) -> None:
    """Answer each state with no cflib and no bridge, which shows what the machine itself adds."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.settimeout(5)
        link.connect((HOST, int(uri.rpartition(":")[2])))
        # Make a log block of a state's size, out of variable 0, and start it.
        for request in ("5d0601" + 6 * "030000" + "020000", "5d030101"):
            link.send(bytes.fromhex(request))
        end = time.monotonic() + duration
        while time.monotonic() < end:
            link.recv(64)
            link.send(bytes([_SETPOINT_HEADER]) + bytes(12) + b"\1\0")


def _echo(uri: str, duration: float) -> None:
    bridges: list[Bridge] = []

    def answer(state: Measurement) -> None:
        for bridge in bridges:
            bridge.command(Command(5.0, stamp=state.time))

    with closing(Bridge(load_config(DEFAULT_VEHICLE, {"crazyflie.uri": uri}), answer)) as bridge:
        bridge.clear()
        bridges.append(bridge)
        time.sleep(duration)


def _flight(duration: float, out: str) -> dict[str, Any]:
    """Fly the default scenario on the emulator and in lock step."""
    simulated = _ocp("sim", "--duration", duration, "--out", out)
    with _TimedEmulator({}) as emulator:
        flown = _on(emulator, out, "up", "--duration", duration, "--uri")
    return {
        **{name: flown[name] for name in ("rate_hz", "missed_fraction", "latency_p99_ms", "rms_error_m")},
        **emulator.figures(),
        "sim_rms_error_m": simulated["rms_error_m"],
        "error_over_sim_ratio": flown["rms_error_m"] / simulated["rms_error_m"],
    }


def _tune(out: str) -> dict[str, Any]:
    """Tune with an unannounced payload, then fly the same figure-8 on fixed gains with no estimator."""
    with _TimedEmulator(_UNANNOUNCED) as emulator:
        tuned = _on(emulator, out, "tune")
    steps = read_flight(tuned["out"]).steps
    width = np.ptp(steps[steps[:, RECORD.phase] == Phase.AFTER, RECORD.target_position][:, 0])
    settings = ("tuner.method=fixed", "estimator.method=none", f"trajectory.size={width / _FIGURE8_WIDTH}")
    with _TimedEmulator(_UNANNOUNCED) as emulator:
        fixed = _on(emulator, out, "up", *(f"--set={text}" for text in settings), "--duration", 16, "--uri")
    return {
        **{name: tuned[name] for name in ("airborne_s", "before_rms_error_m", "after_rms_error_m")},
        "fixed_no_estimator_rms_error_m": fixed["rms_error_m"],
        "improvement_ratio": fixed["rms_error_m"] / tuned["after_rms_error_m"],
    }


def _on(emulator: Emulator, out: str, *words: object) -> dict[str, Any]:
    """Run a command whose last word takes the emulator's URI."""
    namespace = f"bench_{secrets.token_hex(3)}"
    return _ocp(
        *words, emulator.uri, "--vehicle", DEFAULT_VEHICLE, "--yes", "--out", out, "--namespace", namespace
    )


def _ocp(*words: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "ocp_ros", *map(str, words), "--json"]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"ocp {words[0]} failed: {ended.stdout}{ended.stderr}")
    return json.loads(ended.stdout)
