"""How noisy a measurement is, found from how its innovations change from one sample to the next.

The change is what the prediction did not foresee, so it hardly depends on how fast the filter is.
"""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters

_MEMORY = 1.5  # s of samples that a variance is the mean of.
_OUTLIER = 25.0  # Times a variance: the most that one sample may count for.
_LEAST_SPEED = 0.05  # m/s, below which a track has no direction.
_LEAST_JITTER = 2e-4  # s
_SLIP_SMOOTHING = 0.15  # s, twice over: enough to leave little of white noise.
_SLIP_MEMORY = 3.0  # s: about a lap.
_NOISY_SLIP = 0.008  # m/s or rad/s: several times what clean sensors give, and a tenth of what drag does.
_WANDER_BAND = 0.06  # s
_WANDER_MEMORY = 1.5  # s: about twenty independent samples of that band.
_WHITE_MARGIN = 1.5  # So that the scatter of white noise is not taken for a walk.
_SURPRISE = 4.0  # Standard deviations beyond which an innovation is weighed down.


class Monitor:
    """Watches one measurement of three axes. `keep` ends its step."""

    def __init__(self, filters: Filters, name: str, innovation: ca.SX) -> None:
        self._filters = filters
        self._name = name
        self.innovation = innovation
        self.residual = filters.recall(f"{name}_residual", innovation)
        self.change = innovation - self.residual

    def keep(self, residual: ca.SX, counts: ca.SX) -> None:
        """Take what the correction left of the innovation."""
        self._filters.store(f"{self._name}_residual", ca.if_else(counts, residual, self.residual))

    def white_noise(self, guess: float, least: float, counts: ca.SX, change: ca.SX | None = None) -> ca.SX:
        """Return the variance on one axis, given a first `guess` and a `least` standard deviation."""
        change = self.change if change is None else change
        return least**2 + self._mean("noise", ca.sumsqr(change) / 6, guess**2, least**2, counts)

    def across(self, velocity: ca.SX) -> ca.SX:
        """Return the part of a position's change that timing cannot cause, scaled up to three axes."""
        along = ca.dot(self.change, velocity) / (ca.sumsqr(velocity) + _LEAST_SPEED**2)
        return 1.5**0.5 * (self.change - along * velocity)

    def jitter(self, velocity: ca.SX, noise: ca.SX, counts: ca.SX) -> ca.SX:
        """Return the variance of a position's time stamp, in s²: a late sample lies behind on the track."""
        speed_squared = ca.sumsqr(velocity) + _LEAST_SPEED**2
        along = ca.dot(self.change, velocity) ** 2 / 2 - noise * ca.sumsqr(velocity)
        # The faster the vehicle, the more a sample says.
        weight = counts * ca.fmin(speed_squared**2, 1)
        mean = self._mean("jitter", along / speed_squared**2, 0.002**2, 0.002**2, weight)
        return ca.fmax(mean, _LEAST_JITTER**2)

    def _mean(self, name: str, sample: ca.SX, guess: float, least: float, weight: ca.SX) -> ca.SX:
        name = f"{self._name}_{name}"
        mean = self._filters.recall(name, guess)
        most = _OUTLIER * (ca.fabs(mean) + least)
        share = weight * ca.fmin(self._filters.dt / _MEMORY, 0.05)
        return self._filters.store(name, mean + share * (ca.fmax(ca.fmin(sample, most), -most) - mean))


def slip(filters: Filters, name: str, change: ca.SX) -> ca.SX:
    """Return the rate at which two sensors drift apart, given their `change` in this step, smoothed."""
    once = filters.low_pass(f"{name}_slip_1", change / filters.dt, _SLIP_SMOOTHING)
    return filters.low_pass(f"{name}_slip_2", once, _SLIP_SMOOTHING)


def slip_power(filters: Filters, name: str, power: ca.SX) -> ca.SX:
    """Return the mean of a slip's `power`. It rises at once, and falls slowly."""
    return ca.fmax(filters.low_pass(f"{name}_slip_power", power, _SLIP_MEMORY), power / 2)


def beyond_noise(power: ca.SX) -> ca.SX:
    """Return a slip's power, or next to nothing if white noise could have caused it."""
    return power**3 / (power**2 + _NOISY_SLIP**4)


def wander(filters: Filters, name: str, change: ca.SX) -> ca.SX:
    """Return the density on each axis of a random walk whose steps are part of `change`.

    A Flow deck's position walks so, as does a rough gyro's attitude.
    It is measured around 16 rad/s, above the errors that drag causes. In a
    band (τs)² / (τs + 1)⁴, a walk of density q has a power of q / 32τ, and a position's white noise of
    density r has 5r / 32τ³.
    """
    band = change / filters.dt
    for section in range(2):
        band = filters.high_pass(f"{name}_wander_high_{section}", band, _WANDER_BAND)
        band = filters.low_pass(f"{name}_wander_low_{section}", band, _WANDER_BAND)
    white_noise = change**2 / 2 * filters.dt
    density = 32 * _WANDER_BAND * band**2 - _WHITE_MARGIN * 5 * white_noise / _WANDER_BAND**2
    pooled = ca.vertcat((density[0] + density[1]) / 2, density[2])
    horizontal, vertical = ca.vertsplit(
        ca.fmax(filters.low_pass(f"{name}_wander", pooled, _WANDER_MEMORY), 0)
    )
    return ca.vertcat(horizontal, horizontal, vertical)


def robust(variance: ca.SX, innovation: ca.SX, expected: Any) -> ca.SX:
    """Return `variance`, raised for an innovation far beyond its `expected` mean square."""
    return variance + ca.fmax(ca.sumsqr(innovation) / _SURPRISE**2 - expected, 0)
