"""What a path asks of a vehicle, and how much slower it must be flown to stay within the vehicle's limits.

Flying k times slower divides the n-th derivative by kⁿ, so each limit gives its k in closed form.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories.spline import (
    ACCELERATION,
    HEADING,
    JERK,
    POSITION,
    VELOCITY,
    XY,
    XYZ,
    Spline,
    Z,
)

_SAMPLE_PERIOD = 0.02  # s
_MOST_FOR_A_PIECE, _MOST_FOR_A_PATH = 33, 250_000  # Samples.
_LEAST_SPARE = 0.1  # m/s²: keeps every move finite for a vehicle that can barely hover.


class Demand:
    """A path's extent, and its derivatives sampled in time."""

    def __init__(self, path: Spline) -> None:
        wanted = 4 + int(path.durations.max() / _SAMPLE_PERIOD)
        self.times, jets = path.sample(
            min(wanted, _MOST_FOR_A_PIECE, _MOST_FOR_A_PATH // len(path.durations))
        )
        self.low = jets[..., POSITION, XYZ].min(axis=(0, 1))
        self.high = jets[..., POSITION, XYZ].max(axis=(0, 1))
        self.top_speed = float(_length(jets[..., VELOCITY, XYZ]).max())
        self.lateral = _length(jets[..., ACCELERATION, XY])
        self.vertical = jets[..., ACCELERATION, Z].copy()
        self.jerk = _length(jets[..., JERK, XYZ])
        self.turn_rate = np.abs(jets[..., VELOCITY, HEADING])


def _length(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


@dataclass(frozen=True)
class Strain:
    """The limit that a path presses hardest. A `time_scale` of 1 or less means that it fits."""

    time_scale: float
    piece: int
    time: float
    reason: str


@dataclass(frozen=True)
class Envelope:
    """The limits that a reference stays within."""

    spare: float  # m/s² of thrust beyond the weight.
    jerk: float  # m/s³
    tilt: float = math.radians(55)
    drop: float = 0.75 * GRAVITY  # m/s² downwards: with less thrust the attitude cannot be held.
    turn_rate: float = 4.0  # rad/s

    @classmethod
    def of(cls, thrust_to_weight: float, max_body_rate: float, share: float) -> Envelope:
        """Return a vehicle's limits, using `share` of its spare thrust and half of its body rate."""
        return cls(max(share * (thrust_to_weight - 1) * GRAVITY, _LEAST_SPARE), max_body_rate * GRAVITY / 2)

    @property
    def gentle(self) -> Envelope:
        """The limits for getting to a trajectory and back."""
        spare = min(0.7 * self.spare, 2.8)
        return replace(self, spare=spare, jerk=min(self.jerk, 15.0), tilt=0.33, drop=2.8, turn_rate=1.5)

    def strain(self, demand: Demand) -> Strain:
        """Return the least time scale at which `demand` fits, and where and why."""
        lateral, vertical = demand.lateral, demand.vertical
        # |a/k² + g| ≤ g + spare is a quadratic in k².
        room = self.spare * (self.spare + 2 * GRAVITY)
        root = np.sqrt((GRAVITY * vertical) ** 2 + room * (lateral**2 + vertical**2))
        needs = (  # Each is k to some power.
            ((GRAVITY * vertical + root) / room, 2),
            ((lateral / math.tan(self.tilt) - vertical) / GRAVITY, 2),
            (-vertical / self.drop, 2),
            (demand.jerk / self.jerk, 3),
            (demand.turn_rate / self.turn_rate, 1),
        )
        scales = [max(float(need.max()), 0.0) ** (1 / power) for need, power in needs]
        worst = int(np.argmax(scales))
        at = np.unravel_index(needs[worst][0].argmax(), lateral.shape)
        side, up = lateral[at] / GRAVITY, vertical[at] / GRAVITY + 1
        reasons = (
            f"a thrust of {math.hypot(side, up):.2f} times the weight, "
            f"where {1 + self.spare / GRAVITY:.2f} can be spared",
            f"a tilt of {math.degrees(math.atan2(side, up)):.0f}°, over {math.degrees(self.tilt):.0f}°",
            f"a drop of {-vertical[at]:.1f} m/s², over {self.drop:.1f}",
            f"a jerk of {demand.jerk[at]:.0f} m/s³, over {self.jerk:.0f}",
            f"a turn of {demand.turn_rate[at]:.1f} rad/s, over {self.turn_rate:.1f}",
        )
        return Strain(scales[worst], int(at[0]), float(demand.times[at]), reasons[worst])
