"""The checks before a Crazyflie may spin its motors. Each failure says what to do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from ocp_ros.quadrotor.mission import Check
from ocp_ros.vehicles.backend import Cancelled
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import Status
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.link import Block
from ocp_ros.vehicles.crazyflie.positioning import Positioning
from ocp_ros.vehicles.waiting import poll, wait_for

_MOST_LOSS = 0.15  # Of the states. More, and gaps of several periods become common.
_MOST_ROUND_TRIP_MS = 60.0  # Three times a healthy radio's. Default gains oscillate beyond it.
_MOST_AGE_MS = 150.0  # Real radios stall for up to 90 ms.
_LEAST_STATES = 100  # A second's. Among fewer, a link that loses twice too many can pass by luck.
_LONGEST_SILENCE = 0.5  # s
_POWER_PATIENCE = 1.0  # s for one packet of a new log block.
_LINK_PATIENCE = 3.0  # s, for one bad second to pass.
FLYING_FOR = 2.5  # s: the firmware says "flying" for 2 s after the last thrust.
_ON_CHARGER = (1, 2)  # Values of `pm.state`.

OBSTACLES = {
    Status.LOCKED: "the firmware has locked the motors: restart the vehicle",
    Status.TUMBLED: "the vehicle has tumbled: stand it upright",
    Status.DECK_FAULT: "a deck reports a fault: read cfclient's console",
}


def obstacle(status: Status) -> str:
    """Return why the firmware will not fly, or nothing."""
    return next((message for bit, message in OBSTACLES.items() if status & bit), "")


class Preflight:
    """Runs the checks. It may reset the estimator, and never arms the vehicle."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.positioning = Positioning(connection)

    def run(self, cancelled: Cancelled) -> list[Check]:
        """Return the checks, up to the first failure on which others depend."""
        checks: list[Check] = []
        try:
            checks.extend(self._checks(cancelled))
        except LinkError as error:
            checks.append(Check("link", False, str(error)))
        return checks

    def _checks(self, cancelled: Cancelled) -> Iterator[Check]:
        link = poll(self.link, lambda check: check.ok or cancelled(), _LINK_PATIENCE)
        yield link
        if not link.ok:
            return
        yield self.firmware()
        if unknown := self._connection.unknown_parameters():
            yield Check("parameters", True, unknown)  # A lab's file also names those of decks that are off.
        supervisor = self.supervisor()
        yield supervisor
        if supervisor.ok:  # Never reset the estimator of a vehicle that someone is flying.
            yield from self.positioning.check(cancelled)

    def link(self) -> Check:
        """Check that states come at 100 Hz, and promptly."""
        feed = self._connection.feed
        port = self._connection.link.port
        if port.unplugged:
            return Check("link", False, port.error)
        if len(feed.states) < _LEAST_STATES or feed.silence > _LONGEST_SILENCE:
            cause = port.error or "no states are arriving"
            return Check("link", False, f"{cause}: check the vehicle's battery, and move the radio closer")
        figures = feed.figures()
        loss = figures["loss"]
        trip = figures["round_trip_ms"]
        age = figures["state_age_ms"]
        message = f"round trip {trip:.0f} ms, states at most {age:.0f} ms old, {loss:.0%} lost"
        if loss > _MOST_LOSS or trip > _MOST_ROUND_TRIP_MS or age > _MOST_AGE_MS:
            advice = "use a 2M channel away from Wi-Fi, move the radio closer, and give it fewer vehicles"
            return Check("link", False, f"{message}: {advice}")
        return Check("link", True, message)

    def firmware(self) -> Check:
        """Check that the vehicle is the profile's kind, and that nothing overrides its motors."""
        config = self._connection.config
        parameters = self._connection.parameters
        identity = self._connection.link.identity
        message = f"{identity.device}, firmware {identity.tag}, protocol {identity.protocol}"
        brushless = "Brushless" in identity.device
        if not identity.device.startswith("Crazyflie 2."):
            problem = "only the Crazyflie 2.0, 2.1, 2.1+ and 2.1 Brushless are supported"
        elif brushless != config["crazyflie.brushless"]:
            wanted = "cf21_brushless" if brushless else "cf21 or cf21_upgrade"
            problem = f"profile {config['nominal.name']} is for other motors, so use {wanted}"
        elif not parameters.read("system.selftestPassed"):
            problem = "its self-test failed, so restart it on a level floor"
        elif parameters.read("motorPowerSet.enable"):
            problem = "motorPowerSet.enable is on, which defeats the emergency stop, so restart it"
        else:
            return Check("firmware", True, message)
        return Check("firmware", False, f"{message}: {problem}")

    def supervisor(self) -> Check:
        """Check that the firmware would let the vehicle fly."""
        link = self._connection.link
        feed = self._connection.feed
        if problem := obstacle(feed.status):
            return Check("supervisor", False, problem)
        if not wait_for(lambda: not feed.status & Status.FLYING, FLYING_FOR):
            return Check("supervisor", False, "the motors are running: land first")
        power: list[int] = []
        with closing(Block(link, ["pm.state"], 10, lambda _, values: power.extend(values))):
            wait_for(lambda: power, _POWER_PATIENCE)
        if power and power[0] in _ON_CHARGER and not link.uri.startswith("usb"):
            return Check("supervisor", False, "the vehicle is on its charger: unplug the cable")
        if Status.CRASHED in feed.status:
            return Check("supervisor", True, "ready, after a crash: look at the propellers")
        return Check("supervisor", True, "ready")
