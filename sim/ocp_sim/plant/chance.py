"""Seeded random streams, one to a purpose, so that turning one effect on leaves the others as they were."""

from collections.abc import Callable, Iterator
from itertools import chain, count

import numpy as np

from ocp_ros.kernels.layout import Array

_BLOCK = 1024


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Return the generator for this seed and purpose."""
    return np.random.default_rng([seed, *purpose.encode()])


def draws(sample: Callable[[int], Array]) -> Iterator[float]:
    """Return endless draws of `sample(size)`. NumPy is far faster at a block than at one number."""
    return chain.from_iterable(sample(_BLOCK).tolist() for _ in count())
