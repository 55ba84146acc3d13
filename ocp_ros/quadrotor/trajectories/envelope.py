"""What a path asks of a vehicle, and how much slower it must be flown to stay within the vehicle's limits.

Flying k times slower divides the n-th derivative by kⁿ, so each limit gives its k in closed form.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.loop import Loop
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

# Shares of the thrust beyond the weight, and of `safety.max_tilt`. The rest is left for feedback.
FLYABLE_SHARE = 0.9  # A path that needs no more is flown as asked.
SLOWED_SHARE = 0.75  # A path that has to be changed is brought down to this.
_FLYABLE_TILT_SHARE = 0.96  # Likewise for the tilt: the 3 s figure-8 just fits.
_SLOWED_TILT_SHARE = 0.8  # Leaves 14° for gusts, at the default limit.
# Shares of `nominal.max_body_rate`.
_JERK_RATE_SHARE = 0.5  # For the jerk's limit, which is set as if the thrust were the weight.
_BODY_RATE_SHARE = 0.8  # For the rate at the thrust that the path really has.

_DEFAULT_MAX_TILT = 1.2  # rad: the default of `safety.max_tilt`.
_LEAST_SPARE = 0.1  # m/s²: keeps every move finite for a vehicle that can barely hover.

# For getting to a trajectory and back: brisk, and far from every limit.
_GENTLE_SHARE = 0.7  # Of the spare thrust, for a heavily loaded vehicle.
_GENTLE_ACCELERATION = 2.8  # m/s²
_GENTLE_JERK = 15.0  # m/s³
_GENTLE_TILT = 0.33  # rad
_GENTLE_TURN_RATE = 1.5  # rad/s

# For shaping.
_BANDWIDTH = 17.0  # rad/s: any higher, a Crazyflie loses more in tracking a corner than the corner gains.
_BANDWIDTH_SHARE = 0.4  # Of the rate loop's natural frequency, which feed-forward does not undo.
_TILT_ACCELERATION = 75.0  # rad/s²: takes about an eighth of a Crazyflie's motor range.
_LEAST_RESPONSE = 0.01  # s: no rate loop is quicker than the period of its commands.

_SAMPLE_PERIOD = 0.02  # s: finds the peak of a 2 Hz sine to 1%.
_LEAST_PIECE_SAMPLES = 4  # Both ends of a piece, and two points between.
_MOST_PIECE_SAMPLES = 33  # Enough for a polynomial of degree seven, however long it lasts.
_MOST_SAMPLES = 250_000  # Bounds the memory for a long file, at 32 MB.
_DIRECTIONS = 2048  # A long path keeps its hardest acceleration in each of these, which is within 0.2%.


class Demand:
    """A path's extent, and its derivatives at the samples where a limit could bind."""

    def __init__(self, path: Spline) -> None:
        wanted = _LEAST_PIECE_SAMPLES + int(path.durations.max() / _SAMPLE_PERIOD)
        affordable = max(_MOST_SAMPLES // len(path.durations), 2)
        times, jets = path.sample(min(wanted, _MOST_PIECE_SAMPLES, affordable))
        self.low = jets[..., POSITION, XYZ].min(axis=(0, 1))
        self.high = jets[..., POSITION, XYZ].max(axis=(0, 1))
        self.top_speed = float(_length(jets[..., VELOCITY, XYZ]).max())
        self.times = times.ravel()
        self.lateral = _length(jets[..., ACCELERATION, XY]).ravel()
        self.vertical = jets[..., ACCELERATION, Z].flatten()
        self.jerk = _length(jets[..., JERK, XYZ]).ravel()
        self.turn_rate = np.abs(jets[..., VELOCITY, HEADING]).ravel()
        if self.times.size > _DIRECTIONS:
            self._keep_hardest()

    def shifted(self, offset: Array) -> Demand:
        """Return the demand of the same path, moved by (x, y, z)."""
        moved = copy.copy(self)
        moved.low = self.low + offset
        moved.high = self.high + offset
        return moved

    def _keep_hardest(self) -> None:
        """Drop the samples that others outdo, so that a check in flight is quick for a path of any length."""
        direction = (np.arctan2(self.lateral, self.vertical) / np.pi * _DIRECTIONS).astype(int)
        size = np.hypot(self.lateral, self.vertical)
        largest = np.zeros(_DIRECTIONS + 1)
        np.maximum.at(largest, direction, size)
        hardest = np.flatnonzero(size == largest[direction])
        _, first = np.unique(direction[hardest], return_index=True)
        kept = np.append(hardest[first], [self.jerk.argmax(), self.turn_rate.argmax()])
        self.times = self.times[kept]
        self.lateral = self.lateral[kept]
        self.vertical = self.vertical[kept]
        self.jerk = self.jerk[kept]
        self.turn_rate = self.turn_rate[kept]


def _length(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


@dataclass(frozen=True)
class Strain:
    """The limit that a path presses hardest. A `time_scale` of 1 or less means that it fits."""

    time_scale: float
    limit: str  # "thrust", "tilt", "drop", "jerk" or "turn".
    time: float  # s along the path.
    reason: str  # Completes "it needs ...".


@dataclass(frozen=True)
class Envelope:
    """The limits that a reference stays within. Only shaping uses the fields from `body_rate` on."""

    spare: float  # m/s² of thrust beyond the weight.
    jerk: float  # m/s³
    tilt: float  # rad
    drop: float = 0.75 * GRAVITY  # m/s² downwards: with less thrust the attitude cannot be held.
    turn_rate: float = 4.0  # rad/s: about what a Crazyflie's heading loop follows.
    body_rate: float = 8.0  # rad/s, in roll and pitch.
    tilt_acceleration: float = _TILT_ACCELERATION  # rad/s²
    bandwidth: float = _BANDWIDTH  # rad/s, above which a path's motion is smoothed away.
    motor_lag: float = 0.0  # s
    drag: float = 0.0  # 1/s

    @classmethod
    def of(
        cls, thrust_to_weight: float, max_body_rate: float, share: float, max_tilt: float = _DEFAULT_MAX_TILT
    ) -> Envelope:
        """Return a vehicle's limits, using `share` of its spare thrust."""
        return cls(
            spare=max(share * (thrust_to_weight - 1) * GRAVITY, _LEAST_SPARE),
            jerk=_JERK_RATE_SHARE * max_body_rate * GRAVITY,
            tilt=_FLYABLE_TILT_SHARE * max_tilt,
            body_rate=_BODY_RATE_SHARE * max_body_rate,
        )

    def behind(self, loop: Loop) -> Envelope:
        """Return these limits for a vehicle with this motor lag and rate loop."""
        # The rate loop is about K / (τs² + s + K), whose natural frequency is √(K/τ).
        natural_frequency = math.sqrt(loop.rate_gain / max(loop.motor_lag, _LEAST_RESPONSE))
        bandwidth = min(_BANDWIDTH_SHARE * natural_frequency, _BANDWIDTH)
        tilt_acceleration = _TILT_ACCELERATION * (bandwidth / _BANDWIDTH) ** 2
        return replace(
            self, motor_lag=loop.motor_lag, bandwidth=bandwidth, tilt_acceleration=tilt_acceleration
        )

    @property
    def reduced(self) -> Envelope:
        """The limits for a path that is beyond these, and has to be slowed or reshaped."""
        spare = max(self.spare * SLOWED_SHARE / FLYABLE_SHARE, _LEAST_SPARE)
        return replace(self, spare=spare, tilt=self.tilt * _SLOWED_TILT_SHARE / _FLYABLE_TILT_SHARE)

    @property
    def gentle(self) -> Envelope:
        """The limits for getting to a trajectory and back."""
        return replace(
            self,
            spare=min(_GENTLE_SHARE * self.spare, _GENTLE_ACCELERATION),
            jerk=min(self.jerk, _GENTLE_JERK),
            tilt=min(_GENTLE_SHARE * self.tilt, _GENTLE_TILT),
            drop=_GENTLE_ACCELERATION,
            turn_rate=_GENTLE_TURN_RATE,
        )

    def strain(self, demand: Demand) -> Strain:
        """Return the least time scale at which `demand` fits, and where and why."""
        lateral = demand.lateral
        vertical = demand.vertical
        # |a/k² + g| ≤ g + spare is a quadratic in k².
        room = self.spare * (self.spare + 2 * GRAVITY)
        root = np.sqrt((GRAVITY * vertical) ** 2 + room * (lateral**2 + vertical**2))
        # For each limit, kⁿ at each sample, and n.
        needs = {
            "thrust": ((GRAVITY * vertical + root) / room, 2),
            "tilt": ((lateral / math.tan(self.tilt) - vertical) / GRAVITY, 2),
            "drop": (-vertical / self.drop, 2),
            "jerk": (demand.jerk / self.jerk, 3),
            "turn": (demand.turn_rate / self.turn_rate, 1),
        }
        scales = {limit: max(float(need.max()), 0.0) ** (1 / power) for limit, (need, power) in needs.items()}
        limit = max(scales, key=scales.__getitem__)
        sample = int(needs[limit][0].argmax())
        return Strain(scales[limit], limit, float(demand.times[sample]), self._reason(limit, demand, sample))

    def _reason(self, limit: str, demand: Demand, sample: int) -> str:
        sideways = demand.lateral[sample] / GRAVITY
        upwards = demand.vertical[sample] / GRAVITY + 1
        return {
            "thrust": f"a thrust of {math.hypot(sideways, upwards):.2f} times the weight, "
            f"where {1 + self.spare / GRAVITY:.2f} can be spared",
            "tilt": f"a tilt of {math.degrees(math.atan2(sideways, upwards)):.0f}°, "
            f"where safety.max_tilt allows {math.degrees(self.tilt):.0f}°",
            "drop": f"a drop of {-demand.vertical[sample]:.1f} m/s², "
            f"where {self.drop:.1f} leaves enough thrust to steer",
            "jerk": f"a jerk of {demand.jerk[sample]:.0f} m/s³, "
            f"where nominal.max_body_rate allows {self.jerk:.0f}",
            "turn": f"a turn of {demand.turn_rate[sample]:.1f} rad/s, over {self.turn_rate:.1f}",
        }[limit]
