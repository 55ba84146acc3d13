"""The emulated Crazyflie in real time, behind a radio, on a loopback UDP port.

A datagram is one packet: a header byte, port << 4 | 0x0C | channel, and up to 30 bytes.
"""

from __future__ import annotations

import itertools
import math
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ocp_ros.quadrotor.signals import Pose
from ocp_ros.settings import InputError
from ocp_sim.emulator.controller import TICK
from ocp_sim.emulator.crazyflie import GENERIC, LEGACY, LINK, LOCALIZATION, PARAM, Crazyflie, Packet
from ocp_sim.emulator.estimator import is_measurement
from ocp_sim.emulator.faults import Fault
from ocp_sim.emulator.model import Model
from ocp_sim.plant.body import BODY
from ocp_sim.plant.link import Link
from ocp_sim.plant.motion_capture import MotionCapture

_Self = TypeVar("_Self", bound="Emulator")

HOST = "127.0.0.1"
_SILENCE = 1.0  # s without a packet, after which the firmware deletes its log blocks.
_QUEUE = 200  # Packets that the firmware holds for the radio.
# These cross the simulated radio, with its delay and loss, as poses and writes of parameters do.
# Others are answered at once, to connect quickly.
_OVER_THE_AIR = {(LEGACY, 0), (GENERIC, 0), (GENERIC, 1), (LINK, 0)}


class Emulator:
    """Serves at `uri` from entering a `with` block to leaving it. Hold `lock` to change `cf` meanwhile.

    Under motion capture, `on_pose` may be set. The emulator's thread calls it with each pose as it arrives.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        model: Model | None = None,
        port: int = 0,
        seed: int = 0,
        faults: Iterable[Fault] = (),
    ) -> None:
        if config["nominal.rate_loop"] != "firmware":
            raise InputError(f"profile {config['nominal.name']} is not a Crazyflie's, and has no firmware")
        self.cf = Crazyflie(config, model or Model(brushless=config["crazyflie.brushless"]), seed)
        self.lock = threading.RLock()
        self.received: deque[bytes] = deque(maxlen=10_000)  # The latest datagrams, as they came.
        self.lifted_off: float | None = None  # When, on `cf.vehicle.time`.
        self.highest = 0.0  # m
        self._radio = Link(self.cf.vehicle.config, seed, TICK)
        self.on_pose: Callable[[Pose], None] | None = None
        self._cameras = None
        if self.cf.model.positioning == "mocap":
            self._cameras = MotionCapture(self.cf.vehicle.config, seed, self.cf.vehicle.body)
        self._planned = sorted(faults, key=lambda fault: fault.start)
        for fault in self._planned:
            self._check_possible(fault.name)
        self._active: dict[str, tuple[float, float]] = {}  # Each fault's beginning and end.
        self._outbox: deque[Packet] = deque()
        self._replies = itertools.cycle((False, False, True))
        self._client: tuple[str, int] | None = None
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="emulator", daemon=True)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((HOST, port))
        except (OSError, OverflowError) as error:
            self._socket.close()
            raise InputError(f"cannot serve on port {port}: {getattr(error, 'strerror', error)}") from None
        self.uri = f"udp://{HOST}:{self._socket.getsockname()[1]}"

    def __enter__(self: _Self) -> _Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join()
        self._socket.close()

    @property
    def crashed(self) -> bool:
        """Whether the vehicle has hit the floor too fast or too tilted, or is falling to that."""
        return bool(self.cf.vehicle.body[BODY.crashed]) or self.cf.vehicle.falling

    @property
    def position(self) -> list[float]:
        """The true position."""
        return self.cf.vehicle.body[BODY.position].tolist()

    def inject(self, name: str, duration: float = math.inf) -> None:
        """Start one of `FAULTS` now."""
        self._check_possible(name)
        with self.lock:
            vehicle = self.cf.vehicle
            self._active[Fault(name).name] = (vehicle.time, vehicle.time + duration)
            if name == "jump":
                vehicle.configure({**vehicle.config, "plant.position_offset": (0.5, 0.0, 0.0)})
                if self._cameras:
                    self._cameras.configure(vehicle.config)
            elif name == "battery":
                vehicle.configure({**vehicle.config, "plant.battery": 0.01})
            elif name == "tumble":
                vehicle.body[BODY.quaternion_xyzw] = (1, 0, 0, 0)
            elif name == "reboot":
                self.cf.boot()

    def _check_possible(self, fault: str) -> None:
        if fault == "positioning" and not (self._cameras or self.cf.vehicle.estimator):
            raise InputError("the fault `positioning` needs a deck to blind: leave plant.sensing unset")

    def _suffers(self, *names: str, since: float = 0.0) -> bool:
        now = self.cf.vehicle.time
        return any(start + since <= now < end for name, (start, end) in self._active.items() if name in names)

    def _serve(self) -> None:
        start = time.monotonic()
        while not self._leaving.is_set():
            wait = start + self.cf.vehicle.time + TICK - time.monotonic()
            readable = select.select([self._socket], [], [], max(wait, 0))[0]
            with self.lock:
                if readable:
                    self._take(*self._socket.recvfrom(64))
                if wait <= 0:
                    self._tick()
                self._send()
                poses = self._cameras.arrivals(self.cf.vehicle.time) if self._cameras else []
            for pose in poses:  # Outside the lock, since the listener may send to this vehicle.
                if self.on_pose:
                    self.on_pose(pose)

    def _take(self, datagram: bytes, client: tuple[str, int]) -> None:
        if not datagram or self._suffers("link", "uplink"):
            return
        if client != self._client:
            self._client = client
            self.cf.logs.blocks.clear()
        self.received.append(datagram)
        packet = (datagram[0] >> 4, datagram[0] & 3, datagram[1:31])
        if datagram == b"\xff":  # A scan's null packet.
            self._outbox.append(packet)
        elif packet[:2] == (PARAM, 2):
            self._radio.send_aside(self.cf.vehicle.steps, packet, waits=True)
        elif packet[:2] in _OVER_THE_AIR or (packet[0] == LOCALIZATION and is_measurement(*packet[1:])):
            self._radio.send_up(self.cf.vehicle.steps, packet)
        else:
            self._outbox += self._answer(packet)

    def _answer(self, packet: Packet) -> list[Packet]:
        port, channel, _ = packet
        reply = self.cf.receive(*packet)
        lost = port == PARAM and self._suffers("replies") and not next(self._replies)
        return [] if reply is None or lost else [(port, channel, reply)]

    def _tick(self) -> None:
        cf, radio, now = self.cf, self._radio, self.cf.vehicle.steps
        outgoing = []
        for queue in (radio.side, radio.up):
            while queue and queue[0][0] <= now + 0.5:
                outgoing += self._answer(queue.popleft()[1])
        radio.send_down(now + 1, outgoing + cf.tick() or None)
        while radio.down and radio.down[0][0] <= now + 1:
            self._outbox += radio.down.popleft()[1][: max(_QUEUE - len(self._outbox), 0)]

        self.highest = max(self.highest, self.position[2])
        if self.lifted_off is None and self.highest > 0.02:
            self.lifted_off = cf.vehicle.time
        while (
            self._planned and self.lifted_off and cf.vehicle.time >= self.lifted_off + self._planned[0].start
        ):
            fault = self._planned.pop(0)
            self.inject(fault.name, fault.duration)
        for sensor in filter(None, (self._cameras, cf.vehicle.estimator)):
            sensor.occlusion.covered = self._suffers("positioning")
        if self._suffers("link", "uplink", since=_SILENCE):
            cf.logs.blocks.clear()

    def _send(self) -> None:
        if self._client is None or self._suffers("link", "downlink"):
            self._outbox.clear()
        elif not self._suffers("backlog"):
            while self._outbox:
                port, channel, data = self._outbox.popleft()
                self._transmit(bytes([port << 4 | 0x0C | channel]) + data, self._client)

    def _transmit(self, datagram: bytes, client: tuple[str, int]) -> None:
        self._socket.sendto(datagram, client)
