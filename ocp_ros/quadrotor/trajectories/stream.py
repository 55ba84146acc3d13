"""Turns references from another program into one that is smooth, flyable and inside the fence.

Four nested loops, from position down to jerk, chase the newest message with all their poles at −ω. Each
passes on the message's own derivative, so a consistent stream is followed without lag, and adds a bounded
correction, so a far target is approached gently. The same loops, aimed at the walls, bound each level.
"""

from __future__ import annotations

import functools
import math

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import GRAVITY, Reference
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import JET, Guide
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, HEADING, JERK, POSITION, VELOCITY, XYZ

HOLD_AFTER = 0.3  # s without a message: the last position is held.
_OMEGA = 12.0  # rad/s
_GAINS = (_OMEGA / 4, 2 * _OMEGA / 3, 3 * _OMEGA / 2, 4 * _OMEGA)  # (s + ω)⁴ as nested loops.
_TURNING = (1.0, 3.0, 15.0)  # The largest corrections of the heading's three derivatives.
_LONGEST_STEP = 0.0125  # s
_LARGEST = 1e6  # A message with a larger number is as bad as one with NaN.
_STREAMED = ("position", "velocity", "acceleration", "jerk", "heading", "heading_rate")
_LIMITS = Layout(low=3, high=3, closing=1, gentle=1, gentle_jerk=1, least=4, most=4, jerk=1, turn_rate=1)


def _clip(value: ca.SX, low: ca.SX, high: ca.SX) -> ca.SX:
    return ca.fmin(ca.fmax(value, low), high)


def _shorten(error: ca.SX, limit: ca.SX, turn_limit: float) -> ca.SX:
    """Bound x, y and z together, which keeps their direction, and the heading apart."""
    scale = limit / ca.fmax(ca.norm_2(error[XYZ]), limit)
    return ca.vertcat(error[XYZ] * scale, _clip(error[HEADING], -turn_limit, turn_limit))


def _taylor(orders: list[ca.SX], time: ca.SX) -> list[ca.SX]:
    return [
        sum(term * time**power / math.factorial(power) for power, term in enumerate(orders[order:]))
        for order in range(4)
    ]


@functools.cache
def _kernel() -> Kernel:
    sizes = {"jet": JET.size, "message": JET.size, "age": 1, "dt": 1, "limits": _LIMITS.size}
    symbols = {name: ca.SX.sym(name, size) for name, size in sizes.items()}
    limits = _LIMITS.split(symbols["limits"])
    now = ca.vertsplit(symbols["jet"], 4)
    target = _taylor(ca.vertsplit(symbols["message"], 4), symbols["age"])

    def safe_speed(distance: ca.SX) -> ca.SX:
        speed = ca.fmin(_GAINS[POSITION] * distance, ca.sqrt(limits.gentle * ca.fabs(distance)))
        return ca.vertcat(ca.fmax(speed, -limits.closing), limits.turn_rate)

    position, turn = now[POSITION][XYZ], (target[POSITION] - now[POSITION])[HEADING]
    inside = _clip(target[POSITION][XYZ], limits.low, limits.high)
    error = ca.vertcat(inside - position, ca.atan2(ca.sin(turn), ca.cos(turn)))
    free = ca.vertcat(inside == target[POSITION][XYZ], 1)  # Outside the fence a target's motion is ignored.
    low, high = -safe_speed(position - limits.low), safe_speed(limits.high - position)
    levels = (
        (VELOCITY, limits.closing, limits.least, limits.most),
        (ACCELERATION, limits.gentle, -limits.jerk, limits.jerk),
        (JERK, limits.gentle_jerk, -ca.inf, ca.inf),
    )
    for order, correction, least, most in levels:
        nudge = _shorten(_GAINS[order - 1] * error, correction, _TURNING[order - 1])
        wanted = _clip(free * target[order] + nudge, low, high)
        error = wanted - now[order]
        low, high = (_clip(_GAINS[order] * (bound - now[order]), least, most) for bound in (low, high))
    jet = ca.vertcat(*_taylor([*now, _GAINS[JERK] * error], symbols["dt"]))
    return Kernel("stream", symbols, {"jet": jet, "age": symbols["age"] + symbols["dt"]})


class Stream:
    """Moves a guide's reference after the messages, from wherever it is."""

    def __init__(self, guide: Guide) -> None:
        self._kernel = _kernel().copy()
        self._kernel.share(jet=guide.buffer)
        self._message, self._age, self._dt = (self._kernel[key] for key in ("message", "age", "dt"))
        self._time = self._silence = math.inf

    def limit(self, low: Array, high: Array, envelope: Envelope) -> None:
        """Set the box that the reference stays in, and the vehicle's limits."""
        gentle = envelope.gentle
        side = min(math.sqrt(envelope.spare * (envelope.spare + 2 * GRAVITY) / 2), 0.7 * GRAVITY)
        self._kernel["limits"][:] = _LIMITS.pack(
            low=low,
            high=high,
            closing=gentle.spare / _GAINS[POSITION],  # From this speed it stops without overshoot.
            gentle=gentle.spare,
            gentle_jerk=gentle.jerk,
            least=(-side, -side, -envelope.drop, -side),
            most=(side, side, envelope.spare, side),
            jerk=envelope.jerk,
            turn_rate=envelope.turn_rate,
        )

    @property
    def live(self) -> bool:
        """Whether messages are still coming."""
        return self._silence < HOLD_AFTER

    def receive(self, reference: Reference, time: float, now: float) -> bool:
        """Take the reference for `time`, when the guide is at `now`, and return whether it was usable.

        A `time` far from `now` is on another clock, or was left at zero, and counts as `now`.
        """
        message = JET.pack(**{name: getattr(reference, name) for name in _STREAMED})
        if not np.abs(message).max() < _LARGEST:
            return False
        time = time if abs(time - now) < HOLD_AFTER else now
        if not message[JET.jerk].any() and 0.004 < time - self._time < HOLD_AFTER:  # Few senders give a jerk.
            message[JET.jerk] = (message - self._message)[JET.acceleration] / (time - self._time)
        self._message[:], self._age[0], self._time, self._silence = message, now - time, time, 0.0
        return True

    def advance(self, dt: float) -> None:
        """Move the reference on by `dt` seconds."""
        self._silence += dt
        if not self.live:
            self._message.reshape(4, 4)[VELOCITY:] = 0
        for _ in range(steps := math.ceil(abs(dt) / _LONGEST_STEP)):
            self._dt[0] = dt / steps
            self._kernel.run()
