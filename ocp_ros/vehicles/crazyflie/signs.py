"""Checks of every sign on the user's own vehicle, with its propellers off."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.mission.motion import body_axes, heading_of
from ocp_ros.quadrotor.mission.thrust import most_thrust
from ocp_ros.quadrotor.signals import Command, State
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.link import Block
from ocp_ros.vehicles.gate import ArmingGate
from ocp_ros.vehicles.waiting import wait_for

SPIN_TIME = 1.5  # s for each axis: long enough to see and hear.
_SPEEDS = [f"motor.m{number}" for number in range(1, 5)]
_SPEEDS_PERIOD_MS = 50
_READINGS = round(1e3 * SPIN_TIME / _SPEEDS_PERIOD_MS)  # A spin is timed by these, on the vehicle's clock.
_LONGEST_SPIN = 2 * SPIN_TIME  # s: a link that loses half of the readings is not one to judge by.
PATIENCE = 20.0  # s for each movement by hand.
_THRUST_SHARE = 0.3  # Too little to lift any Crazyflie, should a propeller have been left on.
_RATE = 0.4  # rad/s of roll or pitch, and
_TURN = 0.15  # rad of heading: enough to move the motors' speeds apart, and too little to stop a pair.
_CLEAR_MARGIN = 1000  # Counts above the mean, which the gyro's noise does not reach.
_DO_NOT_FLY = "do not fly, and report this with the firmware's version"

# The motors that a positive turn about x, y and z speeds up. M1 is front right; the rest go clockwise.
_PAIRS = (
    ("roll", "left", {3, 4}),
    ("pitch", "rear", {2, 3}),
    ("yaw", "clockwise-spinning", {2, 4}),
)
# Each is positive along one of the six axes of `_displacement`, and is told from the others in its group.
_MOVEMENTS = (
    ("tip the right side down", 0, slice(0, 3)),
    ("tip the nose down", 1, slice(0, 3)),
    ("turn the nose left", 2, slice(0, 3)),
    ("lift it by 30 cm", 5, slice(5, 6)),
    ("carry it 30 cm forward", 3, slice(3, 5)),
    ("carry it 30 cm to its left", 4, slice(3, 5)),
)
_ENOUGH = np.array([0.35, 0.35, 0.35, 0.2, 0.2, 0.2])  # rad and m: a movement that was clearly meant.


def check_motors(gate: ArmingGate, connection: Connection, say: Callable[[str], None]) -> Iterator[Check]:
    """Command a turn about each axis, and see which motors the firmware speeds up."""
    thrust = _THRUST_SHARE * most_thrust(gate.config)
    for turn, (axis, where, expected) in zip(np.eye(3), _PAIRS, strict=True):
        name = f"{axis} command"
        pair = " and ".join(f"M{number}" for number in sorted(expected))
        say(f"{axis.capitalize()}: the {where} motors, {pair}, should run faster.")
        gate.clear(check=False)
        heading = heading_of(connection.feed.states[-1].quaternion_xyzw) + _TURN * turn[2]
        speeds = _mean_speeds(gate, connection, Command(thrust, _RATE * turn, heading))
        if speeds is None:
            yield Check(name, False, "too few of the motors' speeds arrived: move the radio closer")
            continue
        faster = {number for number, speed in enumerate(speeds, 1) if speed > speeds.mean() + _CLEAR_MARGIN}
        if faster == expected:
            yield Check(name, True, f"{pair} ran faster")
        else:
            seen = ", ".join(f"{speed:.0f}" for speed in speeds)
            yield Check(name, False, f"M1 to M4 ran at {seen}, not {pair} fastest: {_DO_NOT_FLY}")


def _mean_speeds(gate: ArmingGate, connection: Connection, command: Command) -> Array | None:
    """Hold a command, then stop the motors. Return their mean speeds, or None if too few were reported."""
    readings: list[Sequence[int]] = []
    stamps = itertools.count(1)

    def has_spun_enough() -> bool:
        gate.command(replace(command, stamp=next(stamps)))
        return len(readings) >= _READINGS

    with closing(Block(connection.link, _SPEEDS, _SPEEDS_PERIOD_MS, lambda _, row: readings.append(row))):
        complete = wait_for(has_spun_enough, _LONGEST_SPIN)
        gate.cut()
    return np.mean(readings[:_READINGS], axis=0) if complete else None


def check_by_hand(latest: Callable[[], State], say: Callable[[str], None], located: bool) -> Iterator[Check]:
    """Have the user move the vehicle along each axis. The pose, and the rates summed up, must both follow.

    `latest` gives the newest state. Without `located`, only the turns are asked for.
    """
    for movement, axis, group in _MOVEMENTS if located else _MOVEMENTS[:3]:
        say(f"Now {movement}, then put it back.")
        watch = _Watch(latest, group)
        if not wait_for(lambda: watch.progress() > 1, PATIENCE):  # noqa: B023
            yield Check(movement, False, f"no such movement was seen in {PATIENCE:g} s: move it further")
            return
        seen = group.start + np.argmax(np.abs(watch.moved[group]))
        if seen != axis or watch.moved[axis] < 0:
            yield Check(movement, False, "it moved another way: the nose is between M1 and M4; try again")
        elif not 0.5 < watch.summed[axis] / watch.moved[axis] < 2:
            yield Check(movement, False, f"the rate disagrees with the pose: {_DO_NOT_FLY}")
        else:
            yield Check(movement, True, "the pose and its rate agree")
        wait_for(lambda: watch.progress() < 0.3, PATIENCE)  # noqa: B023


class _Watch:
    """How far the vehicle has turned and moved along its first axes: by its pose, and by its rates."""

    def __init__(self, latest: Callable[[], State], group: slice) -> None:
        self._latest = latest
        self._group = group
        self._first = latest()
        self._last = self._first
        self._axes = body_axes(self._first.quaternion_xyzw)
        self.moved = np.zeros(6)  # By the pose: the sine of each turn, and then each distance.
        self.summed = np.zeros(6)  # The same, by integrating the rates.

    def progress(self) -> float:
        """Take the newest state, and return the largest movement in the group, over what is enough."""
        state = self._latest()
        self.summed += (state.time - self._last.time) * np.array(
            [*state.body_rates, *self._axes @ state.velocity]
        )
        self.moved = self._displacement(state)
        self._last = state
        return float(np.abs(self.moved / _ENOUGH)[self._group].max())

    def _displacement(self, state: State) -> Array:
        """Return the turn about each axis, as its sine, and the way along each."""
        turned = np.cross(self._axes, body_axes(state.quaternion_xyzw)).sum(axis=0) / 2
        return np.concatenate(
            [self._axes @ turned, self._axes @ np.subtract(state.position, self._first.position)]
        )
