"""Waiting for a trajectory that is being planned elsewhere, while the vehicle flies on."""

from __future__ import annotations

from collections.abc import Callable
from concurrent import futures

from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import InputError

Take = Callable[[Trajectory], None]  # Starts flying it, or raises InputError.
Drop = Callable[[str | None], None]  # Is told why it was refused, or None if another request took its place.


class Loader:
    """Holds at most one request, and answers it from `poll`, which runs in the control loop."""

    def __init__(self) -> None:
        self.request: tuple[futures.Future[Trajectory], Take, Drop] | None = None

    def expect(self, future: futures.Future[Trajectory], take: Take, drop: Drop) -> None:
        """Wait for `future` in place of any earlier one. If it is done, answer now, or raise InputError."""
        if future.done():
            take(future.result())
            self.cancel()
        else:
            self.cancel()
            self.request = (future, take, drop)

    def cancel(self) -> None:
        """Give up the request, if there is one."""
        if self.request:
            future, _, drop = self.request
            self.request = None
            future.cancel()
            drop(None)

    def poll(self) -> None:
        """Answer the request, if its trajectory has come."""
        if self.request and self.request[0].done():
            future, take, drop = self.request
            self.request = None
            try:
                take(future.result())
            except InputError as refusal:
                drop(str(refusal))

    def wait(self) -> None:
        """Block until the trajectory has come."""
        if self.request:
            futures.wait([self.request[0]])
