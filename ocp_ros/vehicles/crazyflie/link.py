"""A connection to a Crazyflie through cflib, on which every wait has a deadline."""

from __future__ import annotations

import logging
import math
import queue
import re
import statistics
import struct
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig
from cflib.crtp.crtpstack import CRTPPacket, CRTPPort

from ocp_ros.kernels.kernel import cache_dir
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.port import Port
from ocp_ros.vehicles.crazyflie.uri import check_uri
from ocp_ros.vehicles.waiting import wait_for

PROTOCOLS = range(7, 13)
RESEND_PERIOD = 0.05  # s: several round trips of a healthy radio.
_FIRST_ANSWER = 3.0  # s, after which a vehicle that has said nothing is taken to be off.
_ANSWERING = 0.5  # s since the last answer to a ping: five of them have been lost.
_RECENT_PINGS = 11  # The round trip is their median: a second's worth, so that a stall is soon forgotten.
_FIRST_PINGS = 3  # The least of so many round trips is a first estimate of the link's delay.
_PING = struct.Struct("<Bd")
_OUR_PING = 1  # cflib's own pings begin with 0.
_VERSION_CHANNEL = 1
_GET_PROTOCOL = b"\0"
_GET_TAG = b"\1"
_GET_DEVICE = b"\2"

# cflib warns at each fall-back to an older protocol's ports, and at each packet of a deleted log block.
warnings.filterwarnings("ignore", "The supervisor subsystem requires CRTP protocol")
logging.getLogger("cflib").setLevel(logging.ERROR)
# Importing cflib turns on deprecation warnings for the whole process, and ROS's parser has some.
warnings.filterwarnings("ignore", category=DeprecationWarning, module="lark")


@dataclass(frozen=True)
class Identity:
    """What the vehicle says that it is."""

    protocol: int
    tag: str  # The firmware's release, such as "2025.12.1".
    device: str  # Such as "Crazyflie 2.1 Brushless".

    @property
    def release(self) -> tuple[int, ...]:
        """The tag's numbers, for comparing; empty for a build that names no release."""
        match = re.match(r"\d{4}(\.\d+)+", self.tag)
        return tuple(map(int, match[0].split("."))) if match else ()


def _table_cache() -> str | None:
    """Return a folder for the firmware's tables of contents, which take seconds to fetch over a radio."""
    folder = cache_dir() / "cflib"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder)


class _Client(Crazyflie):
    """`open_link` in two steps, on a port of ours. Between them, packets reach only `packet_received`.

    A vehicle keeps the replies that its last connection did not collect, and sends them first. cflib would
    take them for answers of its own. Once a new question has been answered, they are all gone.
    """

    def listen(self, port: Port) -> None:
        self._services = self.incoming.cb
        self.incoming.cb = []
        self.link: Port | None = port
        self.incoming.start()

    def begin(self, uri: str) -> None:
        self.link_uri = uri
        self.incoming.cb = self._services
        self.connected.callbacks.clear()  # They start a ping thread, which would keep the process alive.
        self.connection_requested.call(uri)
        self._start_connection_setup()


class Block(LogConfig):
    """A log block that calls `receive(milliseconds, values)`, on cflib's thread, with a tuple of values."""

    def __init__(self, link: Link, names: Sequence[str], period_ms: int, receive: Callable) -> None:
        super().__init__("ocp", period_ms)
        if missing := [name for name in names if not link.logs(name)]:
            raise LinkError(f"the firmware does not log {', '.join(missing)}: flash a stock release")
        entries = [link.cf.log.toc.get_element_by_complete_name(name) for name in names]
        for name, entry in zip(names, entries, strict=True):
            self.add_variable(name, entry.ctype)
        self._format = struct.Struct("<" + "".join(entry.pytype[1:] for entry in entries))
        self._receive = receive
        link.cf.log.add_config(self)
        self.start()

    def unpack_log_data(self, log_data: bytes, timestamp: int) -> None:
        if len(log_data) == self._format.size:  # It is short if a packet of the block's set-up was lost.
            self._receive(timestamp, self._format.unpack(log_data))

    def close(self) -> None:
        """Delete the block on both sides."""
        self.delete()
        if self in self.cf.log.log_blocks:
            self.cf.log.log_blocks.remove(self)


class Link:
    """A fully connected `cflib.crazyflie.Crazyflie`, as `cf`. Sending through it never blocks.

    Round trips are timed on the clock `now`.
    """

    def __init__(self, uri: str, timeout: float = 20.0, now: Callable[[], float] = time.monotonic) -> None:
        self.uri = check_uri(uri)
        self._now = now
        self._round_trips: deque[float] = deque(maxlen=_RECENT_PINGS)  # s
        self._shortest_round_trip = math.inf
        self._heard = now()  # When a ping was last answered.
        self.port = Port(self.uri)
        self.cf = _Client(rw_cache=_table_cache())
        self._replies: queue.SimpleQueue[CRTPPacket] | None = None
        self._asking = threading.Lock()
        self.cf.packet_received.add_callback(self._received)
        self.cf.listen(self.port)
        try:
            self._connect(time.monotonic() + timeout)
        except BaseException:
            self.close()
            raise

    def send(self, port: int, channel: int, data: bytes) -> None:
        """Send one packet."""
        packet = CRTPPacket(data=data)
        packet.set_header(port, channel)
        self.cf.send_packet(packet)

    def ask(
        self,
        port: int,
        channel: int,
        request: bytes,
        timeout: float,
        echo: bytes | None = None,
        resend_period: float = RESEND_PERIOD,
    ) -> bytes:
        """Repeat `request` until a reply begins with `echo`, by default the request; return the rest of it.

        Raises TimeoutError. Never call this from a log block's callback, whose thread brings the reply.
        """
        echo = request if echo is None else echo
        deadline = time.monotonic() + timeout
        with self._asking:
            replies: queue.SimpleQueue[CRTPPacket] = queue.SimpleQueue()
            self._replies = replies
            try:
                while (now := time.monotonic()) < deadline:
                    self.send(port, channel, request)
                    resend = min(now + resend_period, deadline)
                    while (wait := resend - time.monotonic()) > 0:
                        try:
                            reply = replies.get(timeout=wait)
                        except queue.Empty:
                            break
                        if (reply.port, reply.channel) == (port, channel) and reply.data.startswith(echo):
                            return bytes(reply.data[len(echo) :])
            finally:
                self._replies = None
        raise TimeoutError

    def ping(self) -> None:
        """Ask for an echo, to measure the round trip."""
        self.send(CRTPPort.LINKCTRL, 0, _PING.pack(_OUR_PING, self._now()))

    @property
    def answering(self) -> bool:
        """Whether pings have been answered lately."""
        return self._now() - self._heard < _ANSWERING

    @property
    def round_trip(self) -> float:
        """The median delay of the latest pings, in s."""
        return statistics.median(self._round_trips.copy())

    def shortest_round_trip(self) -> float:
        """Return the least delay of any ping so far, in s. The first call waits for a few answers."""

        def is_measured() -> bool:
            if len(self._round_trips) >= _FIRST_PINGS:
                return True
            self.ping()
            return False

        if not wait_for(is_measured, _FIRST_ANSWER):
            raise LinkError(f"{self.uri} does not answer pings: move the radio closer")
        return self._shortest_round_trip

    def logs(self, name: str) -> bool:
        """Say whether the firmware can log a variable."""
        return self.cf.log.toc.get_element(*name.split(".", 1)) is not None

    def close(self) -> None:
        """Disconnect without the zero thrust that cflib would send: the caller has said its last word."""
        if self.cf.link is not None:
            self.ping()  # The UDP driver closes only once its read returns.
            self.cf.link = None
            self.port.close()
        self.cf.close_link()

    def _connect(self, deadline: float) -> None:
        tag = self._ask_text(_GET_TAG, deadline)
        device = self._ask_text(_GET_DEVICE, deadline)
        ready = threading.Event()
        self.cf.fully_connected.add_callback(lambda uri: ready.set())
        self.cf.begin(self.uri)
        while True:
            done = ready.wait(0.5)
            protocol = self.cf.platform.get_protocol_version()
            if protocol < 0:  # cflib never asks twice for this.
                self.send(CRTPPort.PLATFORM, _VERSION_CHANNEL, _GET_PROTOCOL)
            elif protocol not in PROTOCOLS:
                remedy = "update the firmware with cfclient" if protocol < PROTOCOLS[0] else "update ocp_ros"
                raise LinkError(
                    f"firmware {tag} speaks protocol {protocol}, and only {PROTOCOLS[0]} to "
                    f"{PROTOCOLS[-1]} (releases 2023.11 to 2026.08) are supported: {remedy}"
                )
            if done:
                break
            if time.monotonic() > deadline:
                raise LinkError(f"{self.uri} stopped answering during the connection: move the radio closer")
        self.identity = Identity(protocol, tag, device)
        self._round_trips.clear()  # Any so far answer the last connection's pings.
        self._shortest_round_trip = math.inf

    def _ask_text(self, question: bytes, deadline: float) -> str:
        timeout = min(_FIRST_ANSWER, deadline - time.monotonic())
        try:
            answer = self.ask(CRTPPort.PLATFORM, _VERSION_CHANNEL, question, timeout)
        except TimeoutError:
            advice = (
                "is `ocp emulate` running on that port?"
                if self.uri.startswith("udp")
                else "switch the vehicle on, and check the channel, rate and address in cfclient"
            )
            if self.port.unplugged:
                advice = self.port.error
            raise LinkError(f"no answer from {self.uri}: {advice}") from None
        return answer.rstrip(b"\0").decode("ascii", "replace")

    def _received(self, packet: CRTPPacket) -> None:
        if packet.port == CRTPPort.LINKCTRL and packet.channel == 0 and len(packet.data) == _PING.size:
            mark, sent = _PING.unpack(packet.data)
            if mark == _OUR_PING:
                self._heard = self._now()
                self._shortest_round_trip = min(self._shortest_round_trip, self._heard - sent)
                self._round_trips.append(self._heard - sent)
        elif (replies := self._replies) is not None:
            replies.put(packet)
