"""Leads vehicles that each run a graph of their own, on this machine or on others, from a script."""

from __future__ import annotations

import time

from std_msgs.msg import Float64, String

from ocp_ros.fleet.coordinator import Coordinator
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.schedule import Schedule
from ocp_ros.fleet.tasks import Task
from ocp_ros.nodes import formation_topics
from ocp_ros.nodes.client import Client
from ocp_ros.nodes.fleet_member import RemoteMember
from ocp_ros.quadrotor.mission.commander import Ticket
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET

_TICK = 0.05  # s: as often as the vehicles' poses come.
_GONE_AFTER = 10  # Times a member's patience, so 2.4 s by default. Its own failsafes have acted by then.


class RemotePlanners:
    """Reaches the `FormationNode`s. They plan for as long as `step` is called."""

    def __init__(self, client: Client) -> None:
        schedule = formation_topics.SCHEDULE
        valid_from = formation_topics.VALID_FROM
        self._schedules = client.node.create_publisher(schedule.type, schedule.name, schedule.qos)
        self._heartbeat = client.node.create_publisher(valid_from.type, valid_from.name, valid_from.qos)
        self._valid_from = time.time()
        self._assigned = False

    def assign(self, schedule: Schedule | None) -> None:
        if schedule:
            self._schedules.publish(String(data=schedule.to_json()))
        elif self._assigned:
            self._valid_from = time.time()
            self.step(self._valid_from)
        self._assigned = schedule is not None

    def step(self, now: float) -> None:
        self._heartbeat.publish(Float64(data=self._valid_from))


class RemoteFleet:
    """Each vehicle's namespace is its name in the roster, and has a `FormationNode` beside its controller.

    It watches the vehicles only while one of its methods, or a ticket's, runs: wait with `sleep`. Leaving the
    `with` block lands whatever still flies. With `network`, it looks on other machines too.
    """

    def __init__(self, roster: Roster, timeout: float = 60.0, network: bool = False) -> None:
        self._client = Client(FLEET, timeout, network)
        self._members = {name: RemoteMember(name, roster, self._client) for name in roster.names}
        self._planners = RemotePlanners(self._client)
        self.coordinator = Coordinator(roster, self._members, planners=self._planners)
        try:
            self._client.until(lambda: not self._obstacles())
        except TimeoutError:
            with self._client:
                raise TimeoutError(f"waited in vain for {'; '.join(self._obstacles())}") from None
        self._tick()
        self._client.node.create_timer(_TICK, self._tick)

    def __enter__(self) -> RemoteFleet:
        return self

    def __exit__(self, *_: object) -> None:
        with self._client:
            while not self.coordinator.finished:  # A vehicle that goes silent is dropped, so this ends.
                self.coordinator.land()  # Again, if someone has called a vehicle's landing off.
                self.sleep(_TICK)

    def start(self, task: Task) -> Ticket:
        """Start a task in place of the running one."""
        progress = self.coordinator.start(task)
        return Ticket(lambda: progress, self.sleep)

    def sleep(self, seconds: float) -> None:
        """Lead the fleet for so long."""
        self._client.sleep(seconds)

    def _obstacles(self) -> list[str]:
        """Return what is still needed before the fleet can fly."""
        return [
            member.missing or f"the clock of {name}'s machine, which is {member.clock_error:.2f} s off"
            for name, member in self._members.items()
            if member.missing or member.clock_error > member.patience / 2
        ]

    def _tick(self) -> None:
        now = time.time()
        for name, member in self._members.items():
            if member.busy and member.seen.silence > _GONE_AFTER * member.patience:
                self.coordinator.drop(name, "Its graph has gone silent.")
        self.coordinator.step(now)
        self._planners.step(now)
