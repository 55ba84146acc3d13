"""cflib's link driver, wrapped so that sending never blocks and no error can deadlock.

The radio driver's `send_packet` blocks for 2 s when its one-packet queue is full. On any driver
error cflib closes the link from inside its send lock, and 100 missed acknowledgements, a
fraction of a second, count as an error. Here a thread does any waiting, an error is only noted, and
the radio keeps trying, so a link that comes back can still land the vehicle.
"""

from __future__ import annotations

import errno
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

import cflib.crtp
from cflib.crtp.crtpstack import CRTPPacket, CRTPPort

from ocp_ros.vehicles.crazyflie.errors import LinkError

_FLUSH_TIMEOUT = 0.5  # s for the last packets to leave: a healthy radio needs a few milliseconds.
_CLOSE_TIMEOUT = 1.5  # s: the driver's read may take 1 s to return.
_LONGEST_READ = 0.1  # s. Closing has to sit a read out.
_UNPLUGGED_AFTER = 10  # Transfers in a row that the dongle did not answer. A single one can time out.
_UNPLUGGED_REST = 0.01  # s between such transfers, where cflib would spin and starve the other threads.
_EXTERNAL_POSE = 8  # The first byte of that packet.
_ADVICE = {
    errno.EBUSY: "another program holds the radio: close cfclient, or stop the Crazyswarm2 server",
    errno.EACCES: "no permission to use the radio: install the udev rules of docs/hardware.md",
}

if not cflib.crtp.CLASSES:  # Here, since several links may open at once. It looks for no device.
    cflib.crtp.init_drivers()


class Port:
    """What `cflib.crazyflie.Crazyflie` takes as its `link`."""

    needs_resending = True  # Makes cflib repeat an unanswered request, which it would not over UDP.

    def __init__(self, uri: str) -> None:
        self._complaint = ""
        self._failed_transfers = 0
        self._waiting: OrderedDict[Hashable, CRTPPacket] = OrderedDict()
        self._changed = threading.Condition()
        self._sending = False
        self._closing = False
        try:
            self._driver = cflib.crtp.get_link_driver(uri, lambda statistics: None, self._note)
        except Exception as error:  # The drivers raise bare Exception.
            raise LinkError(f"cannot open {uri}: {explain(error)}") from None
        if hasattr(self._driver, "_radio"):
            self._watch_dongle(self._driver._radio)
        self._sender = threading.Thread(target=self._send_all, name="crazyflie-send", daemon=True)
        self._sender.start()

    @property
    def unplugged(self) -> bool:
        """Whether the dongle itself has stopped answering."""
        return self._failed_transfers >= _UNPLUGGED_AFTER

    @property
    def error(self) -> str:
        """The driver's latest complaint, if it has one."""
        if self.unplugged:
            return "the Crazyradio does not answer: plug it in again, and start anew"
        return self._complaint

    def send_packet(self, packet: CRTPPacket) -> None:
        """Send a packet, or have it wait. It replaces a waiting one of its kind, so no backlog forms."""
        with self._changed:
            if self._waiting or self._sending or self._would_block():
                self._waiting[_kind(packet)] = packet
                self._changed.notify()
            else:
                self._driver.send_packet(packet)

    def receive_packet(self, wait: float) -> CRTPPacket | None:
        """Return the next packet, if one comes soon."""
        return self._driver.receive_packet(min(wait, _LONGEST_READ))

    def close(self) -> None:
        """Send what is waiting, if the link takes it, and release the driver."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._sender.join(_FLUSH_TIMEOUT)
        closer = threading.Thread(target=self._driver.close, daemon=True)  # It joins with no time-out.
        closer.start()
        closer.join(_CLOSE_TIMEOUT)

    def _watch_dongle(self, radio: Any) -> None:
        """Count the transfers that fail on USB. cflib gives None for each, and reports nothing."""
        transfer = radio.send_packet

        def watched(data: Any) -> Any:
            acknowledgement = transfer(data)
            if acknowledgement is None:
                self._failed_transfers += 1
                time.sleep(_UNPLUGGED_REST)
            else:
                self._failed_transfers = 0
            return acknowledgement

        radio.send_packet = watched

    def _would_block(self) -> bool:
        if hasattr(self._driver, "out_queue"):  # Radio and USB. Nobody else adds to it.
            return self._driver.out_queue.full()
        return self._driver.get_name() != "udp"

    def _note(self, message: str) -> None:
        self._complaint = " ".join(message.split("\n\n")[0].split())

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._sending = False
                self._changed.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                self._sending = True
                _, packet = self._waiting.popitem(last=False)
            self._driver.send_packet(packet)


def explain(error: Exception) -> str:
    """Say why a driver would not open, and what to do."""
    if "Cannot find" in str(error):
        return f"{error}: plug it in; if it is plugged in, install the udev rules of docs/hardware.md"
    return _ADVICE.get(getattr(error, "errno", None) or 0, " ".join(str(error).split()))


def _kind(packet: CRTPPacket) -> Hashable:
    """Only the newest setpoint, pose and ping matter. Any other packet replaces only its twin."""
    if packet.port == CRTPPort.LINKCTRL and packet.channel == 0:
        return "ping"
    if packet.port in (CRTPPort.COMMANDER, CRTPPort.COMMANDER_GENERIC) and packet.channel == 0:
        return "setpoint"
    if packet.port == CRTPPort.LOCALIZATION and (packet.channel == 0 or packet.data[0] == _EXTERNAL_POSE):
        return "pose"
    return packet.header, bytes(packet.data)
