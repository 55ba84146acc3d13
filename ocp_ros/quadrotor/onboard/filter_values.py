"""What is tuned of the vehicle's own Kalman filter, and how fast it may change in flight."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

# The firmware has these two from release 2026.04. Its third, along the thrust, would count twice what
# the accelerometer already measures.
DRAG = ("kalman.dragB_x", "kalman.dragB_y")
NOISE = "kalman.pNAcc_xy"
SWEEP_RATE = "lighthouse.lh2maxRate"
# The parameters of each field of `FilterValues`, in their order. A key names a fact in a flight's
# recording and, after "onboard.", the setting that saves it.
FACTS = {"filter_drag": DRAG, "filter_noise": (NOISE,), "filter_sweep_rate": (SWEEP_RATE,)}
PARAMETERS = tuple(name for names in FACTS.values() for name in names)

_LARGEST_DRAG_STEP = 0.05  # 1/s: at 1 m/s, as much as a tilt of 0.3°.
_LARGEST_NOISE_RATIO = 1.35  # The filter's bandwidth then changes by 16% at most.
_LARGEST_RATE_STEP = 10.0  # 1/s: a fifth of the stock rate, which changes the bandwidth by 5%.
LEAST_NOISE = 0.1  # m/s²: where the steps start, from a vehicle that has less.


class FilterValues(NamedTuple):
    """The three numbers that are tuned."""

    drag: float  # 1/s
    noise: float  # m/s²: the process noise of the horizontal acceleration.
    sweep_rate: float  # 1/s: a Lighthouse's sweeps beyond this rate never reach the filter.

    @classmethod
    def of(cls, parameters: Mapping[str, float]) -> FilterValues:
        """Read them from the firmware's parameters, with zero for any that it lacks."""
        return cls(*(parameters.get(names[0], 0.0) for names in FACTS.values()))

    def parameters(self) -> dict[str, float]:
        """Return them by the firmware's names."""
        return {name: value for value, names in zip(self, FACTS.values(), strict=True) for name in names}

    def towards(self, goal: FilterValues) -> FilterValues:
        """Return the values one step later. The goal is reached exactly."""
        noise = max(self.noise, LEAST_NOISE)
        lowest_noise = rounded(noise / _LARGEST_NOISE_RATIO) if noise > LEAST_NOISE else 0.0
        highest_noise = rounded(noise * _LARGEST_NOISE_RATIO)
        return FilterValues(
            drag=_step(self.drag, goal.drag, _LARGEST_DRAG_STEP),
            noise=min(max(goal.noise, lowest_noise), highest_noise),
            sweep_rate=_step(self.sweep_rate, goal.sweep_rate, _LARGEST_RATE_STEP),
        )


def rounded(value: float) -> float:
    """Three digits, which is what an export shows."""
    return float(f"{value:.3g}")


def _step(value: float, goal: float, largest: float) -> float:
    if abs(goal - value) <= largest:
        return goal
    return rounded(value + math.copysign(largest, goal - value))
