"""Steady wind, gusts and fans, as functions of time and seed, so that they can be known ahead."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_sim.plant.chance import generator

_WAVES = 24  # Sine waves along each axis: enough that their sum looks random.
_GUST_SHAPE = np.array([1.0, 1.0, 0.5])  # Floor and ceiling hold vertical gusts to about half.
_FASTEST_GUST = 10  # rad in a correlation time. Faster waves would hold 6% of the power.


class Wind:
    """The air's velocity in the world frame, in m/s. Each method takes N times and returns N × 3."""

    def __init__(self, config: Mapping[str, Any], seed: int = 0) -> None:
        self._config = config
        # Waves of equal power, one in each quantile of the spectrum 1 / (1 + (ωT)²), which is Dryden's.
        random = generator(seed, "wind")
        quantiles = (np.arange(_WAVES) + random.random((3, _WAVES))) / _WAVES
        self._frequencies = np.tan(quantiles * np.arctan(_FASTEST_GUST)) / config["plant.gust_time"]
        self._phases = random.uniform(0, 2 * np.pi, (3, _WAVES))

    def ambient(self, times: Array) -> Array:
        """Return the wind that is the same everywhere: steady, plus gusts."""
        wind = np.tile(self._config["plant.wind"], (len(times), 1))
        gust = self._config["plant.gust"]
        if gust:
            waves = np.sin(np.multiply.outer(times, self._frequencies) + self._phases)
            wind += gust * _GUST_SHAPE * (2 / _WAVES) ** 0.5 * waves.sum(axis=-1)
        return wind

    def fan(self, times: Array) -> Array:
        """Return the fans' wind on the jet's axis. Toggled fans start off."""
        level = np.ones(len(times))
        toggle = self._config["plant.fan_toggle"]
        if toggle:
            toggles, since = np.divmod(times, toggle)
            lag = self._config["plant.fan_lag"]
            left = np.exp(-since / lag) / (1 + np.exp(-toggle / lag))
            level = np.where(toggles % 2, 1 - left, left * (toggles > 0))
        return np.outer(level, self._config["plant.fan"])

    def velocity(self, times: Array, positions: Array | None = None) -> Array:
        """Return the whole wind, at N × 3 `positions` or else on the jet's axis."""
        fan = self.fan(times)
        if positions is not None:
            offsets = (positions - self._config["plant.fan_center"]).T
            fan *= jet_share(offsets, self._config["plant.fan"], self._config["plant.fan_radius"])[:, None]
        return self.ambient(times) + fan

    def force(self, times: Array, positions: Array | None = None) -> Array:
        """Return the wind's force, in N, on the vehicle when it is level and at rest."""
        panel = self._config["plant.panel"]
        return np.add(self._config["plant.drag"], (panel, panel, 0)) * self.velocity(times, positions)


def jet_share(offset: Any, axis: Any, radius: Any) -> Any:
    """Return the share of a jet's wind at `offset` from a point on its `axis`: half, at `radius` from it.

    Plain arithmetic on x, y and z, so that NumPy and CasADi can both evaluate it.
    """

    def dot(a: Any, b: Any) -> Any:
        return sum(a[i] * b[i] for i in range(3))

    across = dot(offset, offset) - dot(offset, axis) ** 2 / (dot(axis, axis) + 1e-12)
    return 1 / (1 + (radius > 0) * (across / (radius**2 + 1e-12)) ** 2)
