"""The gains as a vector of logarithms, θ."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import CASCADE_GAIN_NAMES, GAIN_NAMES, GAINS

BY_NAME = Layout(**dict.fromkeys(GAIN_NAMES, 1))
LOWER = np.log([setting.low for setting in GAINS])
UPPER = np.log([setting.high for setting in GAINS])


def mask(names: Iterable[str]) -> Array:
    """Return one for each of these gains, and zero for the rest."""
    return np.isin(GAIN_NAMES, list(names)).astype(float)


def spread(horizontal: Sequence[float], vertical: Sequence[float], inner: float) -> Array:
    """Return a value for each gain, from one for each of the cascade's five terms."""
    pairs = np.column_stack([horizontal, vertical]).ravel()
    return np.append(pairs, np.full(len(GAIN_NAMES) - pairs.size, inner))


def starting(config: Config) -> Array:
    """Return θ at the start. Over a radio `controller.gain_scale` spares Kʷ, and so scales Kʳ/Kʷ."""
    scaled = CASCADE_GAIN_NAMES if config["nominal.rate_loop"] == "ideal" else CASCADE_GAIN_NAMES[:-2]
    log_gains = np.log([config[setting.name] for setting in GAINS])
    return np.clip(log_gains + mask(scaled) * np.log(config["controller.gain_scale"]), LOWER, UPPER)


def by_name(log_gains: Array) -> dict[str, float]:
    """Return the gains, rounded so that a value that went in through a logarithm comes out the same."""
    return {name: float(f"{gain:.13g}") for name, gain in zip(GAIN_NAMES, np.exp(log_gains), strict=True)}
