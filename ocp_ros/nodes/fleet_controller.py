"""The controller of a vehicle in a fleet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ocp_ros.nodes.controller_node import ControllerNode
from ocp_ros.nodes.interrupts import CUT
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.settings import Setting

OPTIONS = (
    Setting("home", (0.0, 0.0, 0.0), "Where the vehicle stands before it flies.", "m"),
    Setting("fence_base", (0.0, 0.0, 0.0), "The middle of the floor of the fleet's one fence.", "m"),
)


class FleetController(ControllerNode):
    """It goes only where the fleet's node sends it, since no other order is checked for separation."""

    batch_period = 0.1  # s. One process tunes all vehicles and one records them, so each gets fewer messages.

    def __init__(self, **ros: Any) -> None:
        super().__init__(OPTIONS, **ros)
        self.land_clear_of_others: Callable[[], Reply] = super().land  # The fleet's node replaces it.

    def fence_base(self) -> Sequence[float]:
        return self.options["fence_base"]

    def take_orders(self) -> None:
        """Offer none."""

    def land(self) -> Reply:
        self.take_off.call_off()
        if self.interrupts:
            return True, "Landing, with the others."
        return self.land_clear_of_others()

    def interrupt(self) -> None:
        """The fleet's node hears the same signal, and lands all in step."""
        if self.interrupts >= CUT:
            self.stop()
