"""Everything that is held open on a connected vehicle."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, suppress

from ocp_ros.settings import Config
from ocp_ros.settings.errors import suggestion
from ocp_ros.vehicles.backend import Deliver
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.feed import Feed
from ocp_ros.vehicles.crazyflie.link import Link
from ocp_ros.vehicles.crazyflie.mocap import Mocap
from ocp_ros.vehicles.crazyflie.modes import Modes
from ocp_ros.vehicles.crazyflie.parameters import Parameters
from ocp_ros.vehicles.crazyflie.requirements import check_hardware
from ocp_ros.vehicles.waiting import wait_for

__all__ = ["Connection", "visit", "wait_for"]

_CHIP_ID = ("cpu.id0", "cpu.id1", "cpu.id2")


class Connection:
    """The link, its parameters and modes, its states and, if `crazyflie.mocap` is set, its poses."""

    def __init__(self, config: Config, now: Callable[[], float], receive: Deliver) -> None:
        check_hardware(config)
        self.config = config
        try:
            self.link = Link(config["crazyflie.uri"], config["crazyflie.connect_timeout"], now)
        except LinkError as error:
            server = crazyswarm.running_server()
            if server is None:
                raise
            cause = f"a Crazyswarm2 server (process {server}) is running, and holds the radio: stop it"
            raise LinkError(f"{cause}, or launch with backend:=none ({error})") from None
        self.parameters = Parameters(self.link)
        self.modes = Modes(self.parameters)
        try:
            self.serial = self._read_serial()
            self.hold_parameters()
            self.mocap: Mocap | None = None
            if config["crazyflie.mocap"]:
                self.mocap = Mocap(self.link, now, receive, config["crazyflie.pose_rate"])
            self.feed = Feed(self.link, now, receive, config["crazyflie.accelerometer_rate"])
        except BaseException:
            with suppress(LinkError):
                self.close()
            raise

    def hold_parameters(self) -> None:
        """Write `crazyflie.parameters`, which the vehicle forgets when it restarts."""
        wanted = crazyswarm.from_text(self.config["crazyflie.parameters"])
        self.modes.set({name: value for name, value in wanted.items() if name in self.parameters})

    def unknown_parameters(self) -> str:
        """Say which of `crazyflie.parameters` this firmware lacks, if any. They are left out."""
        wanted = crazyswarm.from_text(self.config["crazyflie.parameters"])
        unknown = [name for name in wanted if name not in self.parameters]
        if not unknown:
            return ""
        hint = suggestion(unknown[0], self.parameters.names)
        return f"left out, since the vehicle lacks them: {', '.join(unknown)}{hint}"

    def _read_serial(self) -> str:
        """Return the processor's unique number, which stays with the airframe when its address changes."""
        if not all(name in self.parameters for name in _CHIP_ID):
            return ""
        return "cf-" + "".join(f"{int(self.parameters.read(name)):08x}" for name in _CHIP_ID)

    def close(self) -> None:
        """Restore the modes and disconnect. Raises LinkError, disconnected, if the modes are left changed."""
        try:
            self.modes.restore()
        except LinkError:
            raise LinkError("the firmware's modes could not be restored: restart the vehicle") from None
        finally:
            self.link.cf.log.reset()
            self.link.close()


def visit(config: Config) -> closing[Connection]:
    """Connect for one `with` block, with no motion capture and none of the lab's parameters."""
    bare = config.replace({f"crazyflie.{name}": "" for name in ("mocap", "body", "parameters")})
    return closing(Connection(bare, time.monotonic, lambda measurement: None))
