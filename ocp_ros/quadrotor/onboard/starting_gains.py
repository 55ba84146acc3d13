"""Whether the starting gains can fly at all, judged by their margins on the vehicle's profile."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# Peak sensitivities. Above the first, a loop rings for many swings, and 15% more gain makes it unstable.
# The second leaves room for motors that are a quarter slower than the profile says.
CANNOT_FLY = 8.0
CAN_FLY = 3.0
# What a log gain may be lowered by: finely at first, and down to a hundredth.
_REDUCTIONS = np.array([0, *np.geomspace(0.05, np.log(100), 24)])

# For each of `LOOPS`, the groups of gains that are lowered together.
_GAIN_GROUPS = {
    "tilt": [gains.mask(["attitude_xy"])],
    "yaw": [gains.mask(["attitude_z"])],
    "xy": [gains.mask(["integral_xy", "position_xy"]), gains.mask(["velocity_xy"])],
    "z": [gains.mask(["integral_z", "position_z"]), gains.mask(["velocity_z"])],
}
_LOOP_NAMES = {"tilt": "tilt", "yaw": "heading", "xy": "horizontal position", "z": "height"}


class StartingGains(NamedTuple):
    """The gains to take off with, whether to take off, and what to tell the user."""

    log_gains: Array
    can_fly: bool
    lowered: bool
    message: str


def vet_starting_gains(config: Config) -> StartingGains:
    """Return the settings' gains, lowered if they cannot fly. Gains that the user holds are never changed."""
    asked = law_for(config).starting_log_gains(config)
    loops = _nominal_loops(config)
    peaks = _peaks(loops, asked)
    if max(peaks.values()) <= CANNOT_FLY:
        message = f"the starting gains have a peak sensitivity of {max(peaks.values()):.1f}"
        return StartingGains(asked, can_fly=True, lowered=False, message=message)

    loop_name = next(_LOOP_NAMES[name] for name, peak in peaks.items() if peak > CANNOT_FLY)
    problem = (
        f"the starting gains would make the {loop_name} oscillate, with this profile's "
        f"{1000 * loops.loop.motor_lag:.0f} ms of motor lag and {1000 * loops.loop.delay:.0f} ms of delay"
    )
    quicker = "or set nominal.motor_lag and nominal.delay if the vehicle is quicker than that"
    lowered = _lowered(loops, tuple(asked), pinned=config["tuner.pinned"])
    if lowered is None:
        advice = f"lower them{' or unpin them' if config['tuner.pinned'] else ''}, {quicker}"
        return StartingGains(asked, can_fly=False, lowered=False, message=f"{problem}: {advice}")
    changes = _describe_changes(asked, lowered)
    if config["tuner.method"] != "guarded" or config["tuner.paused"]:
        advice = f"let the guarded tuner run, lower {changes}, {quicker}"
        return StartingGains(asked, can_fly=False, lowered=False, message=f"{problem}: {advice}")
    return StartingGains(
        lowered.copy(), can_fly=True, lowered=True, message=f"{problem}, so it lowers {changes}"
    )


def _nominal_loops(config: Config) -> Loops:
    law = law_for(config)
    mass = config["nominal.mass"] + config["nominal.payload"]
    thrust_scale = config["nominal.thrust_scale"] * config["nominal.mass"] / mass
    return Loops(
        loop=Loop.nominal(config),
        thrust_gain=law.stiffness(thrust_scale),
        period=1 / config["nominal.rate"],
        ideal=config["nominal.rate_loop"] == "ideal",
        law=law,
        constants=law.constants(config),
    )


def _peaks(loops: Loops, log_gains: Array) -> dict[str, float]:
    """Return the peak sensitivity of each loop that the gains act on, innermost first."""
    peaks = dict(zip(LOOPS, loops.margins(tuple(log_gains.tolist())).peak_sensitivities, strict=True))
    if not (loops.law.runs_on_board or loops.ideal):
        del peaks["yaw"]  # The firmware's PID holds the heading.
    return peaks


@functools.lru_cache(maxsize=8)
def _lowered(loops: Loops, asked: tuple[float, ...], pinned: tuple[str, ...]) -> Array | None:
    """Give each loop its margin, innermost first. Return None if one still cannot fly."""
    log_gains = np.array(asked)
    free = 1 - gains.mask(pinned)
    for name in _peaks(loops, log_gains):
        best_peak = np.inf
        for candidate in _candidates(log_gains, [free * group for group in _GAIN_GROUPS[name]]):
            peak = _peaks(loops, candidate)[name]
            if peak < best_peak:
                best_peak = peak
                best = candidate
            if peak <= CAN_FLY:
                break
        if best_peak > CANNOT_FLY:
            return None
        log_gains = best
    return log_gains


def _candidates(log_gains: Array, groups: list[Array]) -> list[Array]:
    """Return every way to lower these groups of gains, the least change first."""
    reductions = sorted(itertools.product(_REDUCTIONS, repeat=len(groups)), key=sum)
    return [np.maximum(log_gains - np.dot(reduction, groups), gains.LOWER) for reduction in reductions]


def _describe_changes(asked: Array, lowered: Array) -> str:
    """Return "gains.attitude_xy by 40%", for each gain that has changed."""
    shares = 1 - np.exp(lowered - asked)
    named = zip(GAIN_NAMES, shares, strict=True)
    return ", ".join(f"gains.{name} by {share:.0%}" for name, share in named if share > 0.005)
