"""Flights on which each vehicle flies a path of its own making: its trajectory, or its tuning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ocp_ros.fleet.group import Group, Script
from ocp_ros.fleet.local_member import LocalMember
from ocp_ros.fleet.roster import check_shared
from ocp_ros.fleet.stations import Footprint, Turn, plan_turns
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.tuning import PERIOD, gains_are_held
from ocp_ros.quadrotor.trajectories.envelope import Demand
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config, InputError

_TUNING_ROOM = 1.43  # Times its figure-8: a tuning flight leaves the rest for the starting gains' errors.
# A vehicle that waits exactly at its path's start skips the way there, and gets ahead of any that does not.
_SHORT_OF_START = 0.02  # m below it that all wait.
_LEAST_TUNING_SIZE = 0.5  # On a smaller figure-8 the gains move too slowly, and turns are quicker.


class Sortie:
    """Plans the turns, or raises InputError. `may_fly(names)` says whether so many can be in the air."""

    def __init__(self, group: Group, tune: bool, may_fly: Callable[[Sequence[str]], bool]) -> None:
        self._group = group
        self._tune = tune
        self._members = {each.name: each for each in group.available if isinstance(each, LocalMember)}
        if not self._members:
            raise InputError("that needs the controllers in the fleet's own process: use --all")
        configs = {name: member.flight.config for name, member in self._members.items()}
        check_shared(configs)
        if tune and (held := [name for name, config in configs.items() if gains_are_held(config)]):
            raise InputError(f"the gains of {', '.join(held)} are held: check tuner.method and tuner.paused")
        config = next(iter(configs.values()))
        self._own_figure_8 = tune and not config["flight.tune_on_trajectory"]
        self._turns = self._plan(config, may_fly)
        if len(self._turns) > 1 and not (tune or config["flight.duration"]):
            raise InputError(
                f"the vehicles must fly in {len(self._turns)} turns, and the first would never end: "
                "give a --duration, or more --space"
            )

    def fly(self) -> Script:
        """Fly every turn, from take-off to landing."""
        group = self._group
        height = group.roster.fence.hover_height
        if len(self._turns) > 1:
            yield from group.persist(lambda: group.land(group.flying, home=True))
        for number, turn in enumerate(self._turns, start=1):
            members = [self._members[name] for name in turn.stations]
            group.tell("turn", self._announcement(number, turn))
            yield from group.take_off(members, height)
            yield from group.persist(partial(self._work, members, turn, set()))
            yield from group.persist(partial(group.land, members, home=True))

    def _plan(self, config: Config, may_fly: Callable[[Sequence[str]], bool]) -> list[Turn]:
        roster = self._group.roster
        homes = {name: each.home if each.flying else each.place for name, each in self._members.items()}
        if self._own_figure_8:
            reach = _TUNING_ROOM * Demand(sine_loop("figure8", PERIOD)).high[:2]
            footprint = Footprint(-reach, reach, least_size=_LEAST_TUNING_SIZE)
        else:
            trajectory = Trajectory.from_config(config, thrust.expected_thrust_to_weight(config))
            if trajectory.origin == "world":  # All would be at the same points.
                return [
                    Turn({name: home[:2]}, np.zeros(2), np.zeros(2), True) for name, home in homes.items()
                ]
            demand = trajectory.demand
            low = np.minimum(demand.low[:2], 0.0)
            high = np.maximum(demand.high[:2], 0.0)
            footprint = Footprint(low, high, in_step=not self._tune)
        return plan_turns(homes, footprint, roster.fence, roster.keep_out, may_fly)

    def _announcement(self, number: int, turn: Turn) -> str:
        count = f"Turn {number} of {len(self._turns)}: " if len(self._turns) > 1 else ""
        names = ", ".join(turn.stations)
        if len(turn.stations) == 1:
            return f"{count}{names} {'tunes' if self._tune else 'flies'} alone."
        return (
            f"{count}{names} {'tune' if self._tune else 'fly'} {'side by side' if turn.apart else 'in step'}."
        )

    def _work(self, members: Sequence[LocalMember], turn: Turn, done: set[str]) -> Script:
        """Go to the stations, and fly until each is `done`. One that was braked alone begins again."""
        group = self._group
        height = group.roster.fence.hover_height - _SHORT_OF_START
        yield from group.move(
            {each.name: np.append(turn.stations[each.name], each.home[2] + height) for each in members}
        )
        weakest = min((member.seen.thrust_to_weight for member in members if member.flying), default=None)
        group.in_step = not turn.apart
        begun: set[str] = set()
        while waiting := [each for each in members if each.name not in done and _in_the_air(each)]:
            for member in waiting:
                if member.name in group.avoidance.held:
                    begun.discard(member.name)
                elif member.flying and member.name not in begun:
                    self._begin(member, turn, None if turn.apart else weakest)
                    begun.add(member.name)
                elif member.flying and not member.working:
                    done.add(member.name)
            yield

    def _begin(self, member: LocalMember, turn: Turn, weakest: float | None) -> None:
        """With `weakest`, it plans for that thrust-to-weight ratio, so that all slow down alike."""
        fence = self._group.roster.fence
        station = turn.stations[member.name]
        low = fence.low.copy()
        high = fence.high.copy()
        if self._own_figure_8:  # It shrinks to fit.
            low[:2] = station + turn.low
            high[:2] = station + turn.high
        flight = member.flight
        flight.keep_within(low.tolist(), high.tolist(), station.tolist())
        flight.plan_for(weakest)
        begun, reason = flight.tune() if self._tune else flight.cruise()
        if not begun:
            member.refusal = reason
            self._group.tell("refused", f"{member.name} only hovers. {reason}")


def _in_the_air(member: LocalMember) -> bool:
    return member.seen.phase.flying and not member.dropped
