"""Everything that is held open on a connected vehicle."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from ocp_ros.quadrotor.signals import State
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.feed import Feed
from ocp_ros.vehicles.crazyflie.link import Link
from ocp_ros.vehicles.crazyflie.mocap import Mocap
from ocp_ros.vehicles.crazyflie.modes import Modes
from ocp_ros.vehicles.crazyflie.parameters import Parameters
from ocp_ros.vehicles.crazyflie.requirements import check_hardware

T = TypeVar("T")


class Connection:
    """The link, its parameters and modes, its states and, if `crazyflie.mocap` is set, its poses."""

    def __init__(self, config: Config, now: Callable[[], float], receive: Callable[[State], None]) -> None:
        check_hardware(config)
        self.config = config
        try:
            self.link = Link(config["crazyflie.uri"], config["crazyflie.connect_timeout"])
        except LinkError as error:
            if (server := crazyswarm.running_server()) is None:
                raise
            cause = f"a Crazyswarm2 server (process {server}) is running, and holds the radio: stop it"
            raise LinkError(f"{cause}, or launch with backend:=none ({error})") from None
        self.parameters = Parameters(self.link)
        self.modes = Modes(self.parameters)
        try:
            self.hold_parameters()
            self.mocap = Mocap(self.link, now) if config["crazyflie.mocap"] else None
            self.feed = Feed(self.link, now, receive)
        except BaseException:
            with suppress(LinkError):
                self.close()
            raise

    def hold_parameters(self) -> None:
        """Write `crazyflie.parameters`, which the vehicle forgets when it restarts."""
        wanted = crazyswarm.from_text(self.config["crazyflie.parameters"])
        self.modes.set({name: value for name, value in wanted.items() if name in self.parameters})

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
    return closing(Connection(bare, time.monotonic, lambda state: None))


def poll(look: Callable[[], T], enough: Callable[[T], object], timeout: float) -> T:
    """Return the first look that is enough, or the last one. To look once more could undo a pass."""
    deadline = time.monotonic() + timeout
    while not enough(seen := look()) and time.monotonic() <= deadline:
        time.sleep(0.01)
    return seen


def wait_for(condition: Callable[[], object], timeout: float) -> bool:
    """Poll until `condition` holds, and say whether it did in time."""
    return bool(poll(condition, bool, timeout))
