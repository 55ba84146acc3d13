"""Several vehicles' poses in one packet, which all the vehicles on a channel hear and none acknowledges."""

from __future__ import annotations

import struct
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from cflib.crtp.crtpstack import CRTPPacket, CRTPPort
from cflib.crtp.radiodriver import RadioDriver, RadioManager
from cflib.utils.encoding import compress_quaternion
from usb import USBError

from ocp_ros.quadrotor.signals import Pose
from ocp_ros.vehicles.crazyflie.budget import POSES_PER_BROADCAST
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import POSITION_RANGE
from ocp_ros.vehicles.crazyflie.link import Link
from ocp_ros.vehicles.crazyflie.pacing import Pacer
from ocp_ros.vehicles.crazyflie.uri import Address

ADDRESS = (0xFF, 0xE7, 0xE7, 0xE7, 0xE7)  # Every Crazyflie listens to it, beside its own.
_POSES_CHANNEL = 1  # Of the localization port, where the first byte says that packed poses follow.
_PACKED_POSES = b"\x09"
_POSITIONS_CHANNEL = 2
_POSE = struct.Struct("<B3hI")  # The id, the position in mm and the compressed quaternion.
_POSITION = struct.Struct("<B3h")
_POSITIONS_PER_BROADCAST = 4  # Each takes 7 of a packet's 30 bytes.
_LOST_AFTER = 0.03  # s without a pose, after which the others no longer wait for a vehicle's.
_USB_TIMEOUT_MS = 100  # The dongle takes a packet within a millisecond, unless it has been unplugged.


@contextmanager
def broadcasting(connections: Sequence[Connection]) -> Iterator[None]:
    """For one `with` block, send these vehicles' poses together, if their radio's share says so."""
    config = connections[0].config
    if not config["crazyflie.broadcast"]:
        yield
        return
    links = [connection.link for connection in connections]
    is_radio = links[0].uri.startswith("radio")
    with closing(RadioBroadcaster(links[0].uri) if is_radio else EmulatedBroadcaster(links)) as broadcaster:
        collector = FrameCollector(config["crazyflie.pose_rate"], broadcaster.send)
        for connection in connections:
            vehicle_id = Address.of(connection.link.uri).id
            if connection.mocap and vehicle_id is not None:
                connection.mocap.transmit = partial(collector.offer, vehicle_id)
        yield


def pack(poses: Mapping[int, Pose]) -> list[CRTPPacket]:
    """Return the packets that carry these poses, by id. One that 16 bits cannot hold is left out."""
    whole = []
    positions = []
    for vehicle_id, pose in poses.items():
        if max(map(abs, pose.position)) > POSITION_RANGE:
            continue
        millimetres = [round(1000 * coordinate) for coordinate in pose.position]
        if pose.quaternion_xyzw is None:
            positions.append(_POSITION.pack(vehicle_id, *millimetres))
        else:
            whole.append(_POSE.pack(vehicle_id, *millimetres, compress_quaternion(pose.quaternion_xyzw)))
    return [
        *_packets(_POSES_CHANNEL, _PACKED_POSES, whole, POSES_PER_BROADCAST),
        *_packets(_POSITIONS_CHANNEL, b"", positions, _POSITIONS_PER_BROADCAST),
    ]


def _packets(channel: int, prefix: bytes, items: Sequence[bytes], most: int) -> Iterable[CRTPPacket]:
    for first in range(0, len(items), most):
        packet = CRTPPacket(data=prefix + b"".join(items[first : first + most]))
        packet.set_header(CRTPPort.LOCALIZATION, channel)
        yield packet


class FrameCollector:
    """Gathers the vehicles' poses of one camera frame, and passes them to `send` once all have come."""

    def __init__(self, rate: float, send: Callable[[list[CRTPPacket]], None]) -> None:
        self._pacer = Pacer(rate)
        self._send = send
        self._frame: dict[int, Pose] = {}
        self._heard: dict[int, float] = {}  # When each vehicle's latest pose came.

    def offer(self, vehicle_id: int, pose: Pose) -> None:
        """Take a pose, whose time is that of its arrival."""
        self._heard[vehicle_id] = pose.time
        if not self._pacer.is_due(pose.time):
            return
        frame_has_ended = vehicle_id in self._frame
        self._frame[vehicle_id] = pose
        tracked = {other for other, time in self._heard.items() if pose.time - time < _LOST_AFTER}
        if frame_has_ended or tracked <= self._frame.keys():
            self._send(pack({other: self._frame[other] for other in tracked & self._frame.keys()}))
            self._frame = {}
            self._pacer.note_sent(pose.time)


class RadioBroadcaster:
    """Broadcasts on the radio and channel of `uri`, in turn with cflib's own links. `send` never waits."""

    def __init__(self, uri: str) -> None:
        number, channel, data_rate, *_ = RadioDriver.parse_uri(uri)
        self._radio = RadioManager.open(number)
        self._radio.set_channel(channel)
        self._radio.set_data_rate(data_rate)
        self._radio.set_address(ADDRESS)
        _expect_no_answer_to_broadcasts(RadioManager._radios[number]._radio)
        self._waiting: deque[CRTPPacket] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._sender = threading.Thread(target=self._send_all, name="crazyflie-broadcast", daemon=True)
        self._sender.start()

    def send(self, packets: list[CRTPPacket]) -> None:
        """Send a frame, in place of whatever is left of the last."""
        with self._changed:
            self._waiting = deque(packets)
            self._changed.notify()

    def close(self) -> None:
        """Release the radio."""
        with self._changed:
            self._closing = True
            self._changed.notify()

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if self._closing:
                    break
                packet = self._waiting.popleft()
            self._radio.send_packet((packet.header, *packet.data))
        self._radio.close()


def _expect_no_answer_to_broadcasts(dongle: Any) -> None:
    """With acknowledgements off the dongle answers nothing, and cflib would hold every link up for 1 s."""
    exchange = dongle.send_packet

    def send_packet(data: Sequence[int]) -> Any:
        if dongle.current_address != ADDRESS:
            return exchange(data)
        with suppress(USBError):  # The links notice an unplugged dongle, and report it.
            try:
                dongle.set_ack_enable(False)
                dongle.handle.write(endpoint=1, data=data, timeout=_USB_TIMEOUT_MS)
            finally:
                dongle.set_ack_enable(True)
        return None

    dongle.send_packet = send_packet


class EmulatedBroadcaster:
    """Emulators share no air, so each is sent its own copy."""

    def __init__(self, links: Sequence[Link]) -> None:
        self._links = links

    def send(self, packets: list[CRTPPacket]) -> None:
        """Send a frame."""
        for link in self._links:
            for packet in packets:
                link.cf.send_packet(packet)

    def close(self) -> None:
        """The links are their vehicles' to close."""
