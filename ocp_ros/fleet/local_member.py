"""A member of the fleet whose controller runs in the same process, in lock step or as a node."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.fleet.member import Fix, Member, Sighting
from ocp_ros.fleet.roster import Roster
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.mission.goals import Goal, Progress
from ocp_ros.quadrotor.mission.status import Job
from ocp_ros.quadrotor.signals import Event, Pose, Reference
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints

_FASTEST = 8.0  # m/s: two poses that imply more are not of one vehicle in a room.


class LocalMember(Member):
    """Reads and commands a `Flight`. Only such a member can be tuned, or fly `trajectory.name`."""

    def __init__(self, name: str, roster: Roster, flight: Flight) -> None:
        super().__init__(name, roster)
        self.flight = flight
        flight.in_group = True
        self._pose: Pose | None = None  # The one seen at the step before.

    @property
    def working(self) -> bool:
        """Whether it is flying its trajectory or its tuning."""
        return self.flying and self.flight.job in (Job.TRAJECTORY, Job.TUNING)

    def brake(self) -> None:
        self.flight.cancel()

    def steer(self, point: Array) -> None:
        flight = self.flight
        flight.follow(
            Reference(point, heading=flight.reference.heading), flight.stamp, override=True, ferry=True
        )

    def follow(self, times: Array, positions: Array, velocities: Array) -> None:
        """Fly a timed path, whose times count from now."""
        flight = self.flight
        headings = np.full(len(times), flight.reference.heading)
        flight.follow(Waypoints(times, positions, headings, velocities), flight.stamp + flight.state_age)

    def stop(self) -> None:
        self.flight.stop()

    def tell(self, kind: str, message: str) -> None:
        """Put an event among the vehicle's own, for its report."""
        self.flight.events.append(Event(self.flight.stamp, "fleet", kind, message))

    def _start(self, goal: Goal) -> Progress:
        return self.flight.start(goal, ferry=True)

    def _look(self, now: float) -> Sighting:
        flight = self.flight
        if flight.failure and flight.steerable:  # Its tuning failed, and it would hover for ever.
            flight.land()
        silence = flight.state_age
        if flight.controller.estimate is None and math.isinf(self.seen.silence):  # It has not been heard yet.
            return self.seen
        position = np.array(flight.position)
        from_poses = self._fix_from_poses(now)
        if silence > self.patience:
            fix = from_poses
        elif flight.sensing_failed and (flight.phase is Phase.BLIND_DESCENT or flight.finished):
            fix = None
        else:
            fix = Fix(
                now - silence, position, np.array(flight.velocity), np.array(flight.reference.acceleration)
            )
        target = np.array(flight.reference.position)
        landing = flight.job is Job.LANDING
        return Sighting(
            flight.phase, landing, flight.failure, position, target, fix, silence, flight.thrust_to_weight
        )

    def _fix_from_poses(self, now: float) -> Fix | None:
        """Motion capture goes on seeing a vehicle whose radio is dead."""
        before = self._pose
        pose = self.flight.last_pose
        self._pose = pose
        if before is None or pose is None or not pose.time > before.time:
            return None
        position = np.array(pose.position, dtype=float)
        velocity = (position - before.position) / (pose.time - before.time)
        return Fix(now, position, velocity) if np.linalg.norm(velocity) < _FASTEST else None
