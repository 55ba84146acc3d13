"""The planners of a formation, wherever they run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Protocol

from ocp_ros.fleet.local_member import LocalMember
from ocp_ros.fleet.planner import Plan, Planner, formation_problem
from ocp_ros.fleet.schedule import Schedule

_SHARE_A_CALL = 1 / 3  # Of the vehicles. At 20 calls a second all plan in each step, and no call is long.


class Planners(Protocol):
    """What the coordinator needs of them."""

    def assign(self, schedule: Schedule | None) -> None:
        """Give every vehicle a schedule or, with None, have them stop planning."""

    def step(self, now: float) -> None:
        """Let time pass."""


class LocalPlanners:
    """Those of vehicles in this process. Each is handed the plans of its own neighbours only."""

    def __init__(self, members: Mapping[str, LocalMember]) -> None:
        formation_problem()  # Now, and not in flight.
        self._members = members
        self._schedule: Schedule | None = None
        self._planners: dict[str, Planner] = {}  # Each is made when it is first due, which spreads the work.
        self._plans: dict[str, Plan] = {}

    def assign(self, schedule: Schedule | None) -> None:
        self._schedule = schedule
        self._planners.clear()
        if schedule is None:
            self._plans.clear()

    def step(self, now: float) -> None:
        schedule = self._schedule
        if schedule is None:
            return
        due = [name for name in schedule.names if name not in self._planners or self._planners[name].due(now)]
        due.sort(key=lambda name: self._plans[name].first_step if name in self._plans else -math.inf)
        for name in due[: math.ceil(_SHARE_A_CALL * len(schedule.names))]:
            if name not in self._planners:
                self._planners[name] = Planner(name, schedule, self._plans.get(name))
            planner = self._planners[name]
            member = self._members[name]
            heard = {other: self._plans[other] for other in planner.neighbours if other in self._plans}
            plan = planner.step(now, member.seen.position - member.seen.target, heard)
            self._plans[name] = plan
            if member.flying:
                member.follow(plan.times - now, plan.motion[:, :3], plan.motion[:, 3:])
