"""A reference governor: it chases any target with a reference that is smooth, flyable and inside the fence.

Four nested loops, from position down to jerk, have all their poles at −ω. Each passes on the target's own
derivative, so a consistent target is followed without lag, and adds a bounded correction, so a far one is
approached gently. The same loops, aimed at the walls, bound each level.
"""

from __future__ import annotations

import functools
import math

import casadi as ca

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import JET, Guide
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, HEADING, JERK, POSITION, SNAP, VELOCITY, XYZ

_STEEPEST_TILT = math.atan(0.7)  # rad along x and along y: 35°, from which a wall can still be braked for.

_OMEGA = 12.0  # rad/s: positions alone are followed 4/ω = 0.33 s late, and steps at 10 Hz are smoothed away.
_GAINS = (_OMEGA / 4, 2 * _OMEGA / 3, 3 * _OMEGA / 2, 4 * _OMEGA)  # 1/s: (s + ω)⁴ as nested loops.
_TURNING = (1.0, 3.0, 15.0)  # The largest corrections of the heading, in rad/s, rad/s² and rad/s³.
_LONGEST_STEP = 0.0125  # s: keeps the fastest loop well within the stability of an explicit step.
_LIMITS = Layout(
    low=3,
    high=3,
    closing_speed=1,
    gentle_acceleration=1,
    gentle_jerk=1,
    least_acceleration=4,
    most_acceleration=4,
    jerk=1,
    turn_rate=1,
)


def _shorten(error: ca.SX, limit: ca.SX, turn_limit: float) -> ca.SX:
    """Bound x, y and z together, which keeps their direction, and the heading apart."""
    scale = limit / ca.fmax(ca.norm_2(error[XYZ]), limit)
    return ca.vertcat(error[XYZ] * scale, clip(error[HEADING], -turn_limit, turn_limit))


def _taylor(orders: list[ca.SX], time: ca.SX) -> list[ca.SX]:
    """Return a value and its derivatives `time` later."""
    return [
        sum(term * time**power / math.factorial(power) for power, term in enumerate(orders[order:]))
        for order in range(len(orders))
    ]


@functools.cache
def _kernel() -> Kernel:
    sizes = {"jet": JET.size, "target": JET.size + 4, "age": 1, "dt": 1, "limits": _LIMITS.size}
    symbols = {name: ca.SX.sym(name, size) for name, size in sizes.items()}
    limits = _LIMITS.split(symbols["limits"])
    now = ca.vertsplit(symbols["jet"], 4)
    target = _taylor(ca.vertsplit(symbols["target"], 4), symbols["age"])

    def safe_speed(distance: ca.SX) -> ca.SX:
        """The speed towards a wall from which the reference stops short of it."""
        braking = ca.sqrt(limits.gentle_acceleration * ca.fabs(distance))
        speed = ca.fmin(_GAINS[POSITION] * distance, braking)
        return ca.vertcat(ca.fmax(speed, -limits.closing_speed), limits.turn_rate)

    position = now[POSITION][XYZ]
    turn = (target[POSITION] - now[POSITION])[HEADING]
    inside = clip(target[POSITION][XYZ], limits.low, limits.high)
    error = ca.vertcat(inside - position, ca.atan2(ca.sin(turn), ca.cos(turn)))
    free = ca.vertcat(inside == target[POSITION][XYZ], 1)  # Outside the fence a target's motion is ignored.
    low = -safe_speed(position - limits.low)
    high = safe_speed(limits.high - position)
    # For each loop: its order, its largest correction, and the bounds on the order above it.
    levels = (
        (VELOCITY, limits.closing_speed, limits.least_acceleration, limits.most_acceleration),
        (ACCELERATION, limits.gentle_acceleration, -limits.jerk, limits.jerk),
        (JERK, limits.gentle_jerk, -ca.inf, ca.inf),
    )
    for order, correction, least, most in levels:
        unbounded = free * target[order] + _shorten(
            _GAINS[order - 1] * error, correction, _TURNING[order - 1]
        )
        wanted = clip(unbounded, low, high)
        error = wanted - now[order]
        low = clip(_GAINS[order] * (low - now[order]), least, most)
        high = clip(_GAINS[order] * (high - now[order]), least, most)
    jerk_is_free = free * (wanted == unbounded)
    snap = jerk_is_free * target[SNAP] + _GAINS[JERK] * error
    jet = ca.vertcat(*_taylor([*now, snap], symbols["dt"])[:SNAP])
    return Kernel("governor", symbols, {"jet": jet, "snap": snap, "age": symbols["age"] + symbols["dt"]})


class Governor:
    """Moves a guide's jet after `target`, a jet with snap that goes on as a polynomial until the next."""

    def __init__(self, guide: Guide) -> None:
        self._kernel = _kernel().copy()
        self._kernel.share(jet=guide.buffer, snap=guide.snap)
        self.target = self._kernel["target"].reshape(SNAP + 1, 4)
        self._age = self._kernel["age"]
        self._dt = self._kernel["dt"]

    def limit(self, low: Array, high: Array, envelope: Envelope) -> None:
        """Set the box that the reference stays in, and the vehicle's limits."""
        gentle = envelope.gentle
        # Along x and y at once, in level flight.
        thrust_allows = math.sqrt(envelope.spare * (envelope.spare + 2 * GRAVITY) / 2)
        tilt_allows = GRAVITY * math.tan(envelope.reduced.tilt) / math.sqrt(2)
        sideways = min(thrust_allows, tilt_allows, GRAVITY * math.tan(_STEEPEST_TILT))
        self._kernel["limits"][:] = _LIMITS.pack(
            low=low,
            high=high,
            closing_speed=gentle.spare / _GAINS[POSITION],  # From this speed it stops without overshoot.
            gentle_acceleration=gentle.spare,
            gentle_jerk=gentle.jerk,
            least_acceleration=(-sideways, -sideways, -envelope.drop, -sideways),
            most_acceleration=(sideways, sideways, envelope.spare, sideways),
            jerk=envelope.jerk,
            turn_rate=envelope.turn_rate,
        )

    def aim(self, jet: Array, age: float) -> None:
        """Take the target as it was `age` seconds ago. Orders that `jet` lacks are zero."""
        self.target[: len(jet)] = jet
        self.target[len(jet) :] = 0.0
        self._age[0] = age

    def advance(self, dt: float) -> None:
        """Move the reference on by `dt` seconds."""
        steps = math.ceil(abs(dt) / _LONGEST_STEP)
        for _ in range(steps):
            self._dt[0] = dt / steps
            self._kernel.run()
