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
from ocp_sim.emulator.control_law import TICK
from ocp_sim.emulator.crazyflie import Crazyflie
from ocp_sim.emulator.crtp import Packet, Port
from ocp_sim.emulator.estimator import is_broadcast, is_measurement
from ocp_sim.emulator.faults import Fault, FaultSchedule
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.shared_radio import RadioShare
from ocp_sim.plant.body import BODY
from ocp_sim.plant.individual import after_change
from ocp_sim.plant.link import Link
from ocp_sim.plant.motion_capture import MotionCapture

_Self = TypeVar("_Self", bound="Emulator")

HOST = "127.0.0.1"
_SILENCE = 1.0  # s without a packet, after which the firmware deletes its log blocks.
_QUEUE = 200  # Packets that the firmware holds for the radio.
_LIFTED_OFF = 0.02  # m: planned faults count their time from when the vehicle passes this height.
_LONGEST_DATAGRAM = 64  # Bytes: more than any packet.
_SCAN = b"\xff"  # The empty packet with which cflib looks for vehicles.
# These cross the simulated radio, with its delay and loss, as poses and writes of parameters do.
# Others are answered at once, to connect quickly.
_OVER_THE_AIR = {(Port.LEGACY_SETPOINT, 0), (Port.SETPOINT, 0), (Port.SETPOINT, 1), (Port.LINK, 0)}
_PARAMETER_WRITE = (Port.PARAMETERS, 2)


class Emulator:
    """Serves at `uri` from entering a `with` block to leaving it. Hold `lock` to change `cf` meanwhile.

    `share` limits the link to this vehicle's part of one radio; without it, any number of packets fits.
    Under motion capture, `on_pose` may be set. The emulator's thread calls it with each pose as it arrives.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        model: Model | None = None,
        port: int = 0,
        seed: int = 0,
        faults: Iterable[Fault] = (),
        share: RadioShare[Packet] | None = None,
    ) -> None:
        if config["nominal.rate_loop"] != "firmware":
            raise InputError(f"profile {config['nominal.name']} is not a Crazyflie's, and has no firmware")
        self.cf = Crazyflie(config, model or Model(brushless=config["crazyflie.brushless"]), seed)
        self.lock = threading.RLock()
        self.received: deque[bytes] = deque(maxlen=10_000)  # The latest datagrams, as they came.
        self.lifted_off: float | None = None  # When, on `cf.vehicle.time`.
        self.highest = 0.0  # m
        self.on_pose: Callable[[Pose], None] | None = None

        vehicle = self.cf.vehicle
        in_motion_capture = self.cf.model.positioning == "mocap"
        self._cameras = MotionCapture(vehicle.config, seed, vehicle.body) if in_motion_capture else None
        self._faults = FaultSchedule(faults)
        for fault in self._faults.planned:
            self._check_possible(fault.name)
        self._reply_passes = itertools.cycle((False, False, True))  # During the fault `replies`.

        self._radio = Link(vehicle.config, seed, TICK)
        self._share = share
        self._room_to_send = 0 if share else math.inf  # Packets that may leave before the next tick.
        self._outbox: deque[Packet] = deque()
        self._client: tuple[str, int] | None = None
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="emulator", daemon=True)
        self._socket = _bound_socket(port)
        self.uri = f"udp://{HOST}:{self._socket.getsockname()[1]}"

    def __enter__(self: _Self) -> _Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop serving, and give up the port."""
        self._leaving.set()
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    def advance(self) -> None:
        """Take the datagrams that wait, fly one tick and answer. In a `with` block, a thread calls this."""
        with self.lock:
            for _ in range(_QUEUE):  # A flood must not stop the vehicle's time.
                if not select.select([self._socket], [], [], 0)[0]:
                    break
                self._take(*self._socket.recvfrom(_LONGEST_DATAGRAM))
            self._tick()
            self._send()
            poses = self._cameras.arrivals(self.cf.vehicle.time) if self._cameras else []
        if self.on_pose:  # Outside the lock, since the listener may send to this vehicle.
            for pose in poses:
                self.on_pose(pose)

    @property
    def crashed(self) -> bool:
        """Whether the vehicle has hit the floor too fast or too tilted, or is falling to that."""
        return bool(self.cf.vehicle.body[BODY.crashed]) or self.cf.vehicle.falling

    @property
    def position(self) -> list[float]:
        """The true position."""
        return self.cf.vehicle.body[BODY.marker_position].tolist()

    def inject(self, name: str, duration: float = math.inf) -> None:
        """Start one of `FAULTS` now."""
        self._check_possible(name)
        with self.lock:
            vehicle = self.cf.vehicle
            self._faults.begin(Fault(name, vehicle.time, duration))
            if name == "jump":
                self._change({"plant.position_offset": (0.5, 0.0, 0.0)})
            elif name == "battery":
                self._change({"plant.battery": 0.01})
            elif name == "tumble":
                vehicle.body[BODY.quaternion_xyzw] = (1, 0, 0, 0)
            elif name == "reboot":
                self.cf.boot()

    def _change(self, settings: Mapping[str, Any]) -> None:
        vehicle = self.cf.vehicle
        vehicle.configure({**vehicle.config, **settings})
        self._radio.configure(vehicle.config)
        if self._cameras:
            self._cameras.configure(vehicle.config)

    def _check_possible(self, fault: str) -> None:
        if fault == "positioning" and not (self._cameras or self.cf.vehicle.estimator):
            raise InputError("the fault `positioning` needs a deck to blind: leave plant.sensing unset")

    def _suffers(self, *names: str, since: float = 0.0) -> bool:
        return self._faults.lasts(names, self.cf.vehicle.time, since)

    def _serve(self) -> None:
        start = time.monotonic()
        while not self._leaving.is_set():
            wait = start + self.cf.vehicle.time + TICK - time.monotonic()
            if wait <= 0:
                self.advance()
            elif select.select([self._socket], [], [], wait)[0]:
                with self.lock:
                    self._take(*self._socket.recvfrom(_LONGEST_DATAGRAM))
                    self._send()

    def _take(self, datagram: bytes, client: tuple[str, int]) -> None:
        """Take a datagram from the ground station."""
        if not datagram or self._suffers("link", "uplink"):
            return
        if client != self._client:
            self._client = client
            self.cf.logs.blocks.clear()
        self.received.append(datagram)
        packet = Packet.from_datagram(datagram)
        if datagram == _SCAN:
            self._outbox.append(packet)
        elif self._share:
            self._share.offer(packet, is_broadcast(packet))
        else:
            self._send_up(packet)

    def _send_up(self, packet: Packet) -> None:
        address = (packet.port, packet.channel)
        if address == _PARAMETER_WRITE:
            self._radio.send_aside(self.cf.vehicle.steps, packet, waits=True)
        elif address in _OVER_THE_AIR or is_measurement(packet):
            self._radio.send_up(self.cf.vehicle.steps, packet)
        else:
            self._outbox += self._answer(packet)

    def _answer(self, packet: Packet) -> list[Packet]:
        reply = self.cf.receive(*packet)
        lost = packet.port == Port.PARAMETERS and self._suffers("replies") and not next(self._reply_passes)
        return [] if reply is None or lost else [packet._replace(data=reply)]

    def _tick(self) -> None:
        """Advance the radio and the vehicle by one tick."""
        radio = self._radio
        now = self.cf.vehicle.steps
        if self._share:
            packets, self._room_to_send = self._share.exchange(TICK)
            for packet in packets:
                self._send_up(packet)
        outgoing = []
        for queue in (radio.side, radio.up):
            while queue and queue[0][0] <= now + 0.5:
                outgoing += self._answer(queue.popleft()[1])
        outgoing += self.cf.tick()
        radio.send_down(now + 1, outgoing or None)
        while radio.down and radio.down[0][0] <= now + 1:
            room = max(_QUEUE - len(self._outbox), 0)
            self._outbox += radio.down.popleft()[1][:room]
        self._follow_faults()

    def _follow_faults(self) -> None:
        """Start the planned faults that are due, and apply those that last."""
        vehicle = self.cf.vehicle
        if vehicle.change_due:
            self._change(after_change(vehicle.config))
        self.highest = max(self.highest, self.position[2])
        if self.lifted_off is None and self.highest > _LIFTED_OFF:
            self.lifted_off = vehicle.time
        if self.lifted_off is not None:
            for fault in self._faults.take_due(vehicle.time - self.lifted_off):
                self.inject(fault.name, fault.duration)
        for sensor in (self._cameras, vehicle.estimator):
            if sensor:
                sensor.occlusion.covered = self._suffers("positioning")
        if self._suffers("link", "uplink", since=_SILENCE):
            self.cf.logs.blocks.clear()

    def _send(self) -> None:
        """Send the vehicle's packets to the ground station."""
        if self._client is None or self._suffers("link", "downlink"):
            self._outbox.clear()
        elif not self._suffers("backlog"):
            while self._outbox and self._room_to_send > 0:
                self._room_to_send -= 1
                self._transmit(self._outbox.popleft().to_datagram(), self._client)

    def _transmit(self, datagram: bytes, client: tuple[str, int]) -> None:
        self._socket.sendto(datagram, client)


def _bound_socket(port: int) -> socket.socket:
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        server.bind((HOST, port))
    except (OSError, OverflowError) as error:
        server.close()
        raise InputError(f"cannot serve on port {port}: {getattr(error, 'strerror', error)}") from None
    return server
