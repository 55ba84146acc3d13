"""Seeded random streams, one to a purpose, so that turning one effect on leaves the others as they were."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, count
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array

_BLOCK = 1024  # Draws at once: enough that the cost of the call does not count.


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Return the generator for this seed and purpose."""
    return np.random.default_rng([seed, *purpose.encode()])


def draws(sample: Callable[[int], Array]) -> Iterator[float]:
    """Return endless draws of `sample(size)`. NumPy is far faster at a block than at one number."""
    return chain.from_iterable(sample(_BLOCK).tolist() for _ in count())


def normal_rows(seed: int, purpose: str, size: int) -> Iterator[Array]:
    """Return endless rows of `size` standard normal draws."""
    random = generator(seed, purpose)
    return chain.from_iterable(random.standard_normal((_BLOCK, size)) for _ in count())


class Occlusion:
    """Spells in which positioning is lost: `plant.occlusion` seconds each, at `plant.occlusion_rate`.

    It is also lost while `covered` is set. `hidden` says whether the latest measurement was lost.
    """

    def __init__(self, seed: int) -> None:
        self.covered = False
        self.hidden = False
        self._chance = draws(generator(seed, "occlusion").random)
        self._rate = 0.0
        self._length = 0.0
        self._began = -math.inf

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings. A rate of zero ends a spell."""
        self._rate = config["plant.occlusion_rate"]
        self._length = config["plant.occlusion"]

    def hides(self, time: float, interval: float) -> bool:
        """Draw whether the measurement at `time` is lost. Call this for each one, `interval` apart."""
        if self._rate and time >= self._began + self._length and next(self._chance) < self._rate * interval:
            self._began = time
        self.hidden = self.covered or (self._rate > 0 and time < self._began + self._length)
        return self.hidden
