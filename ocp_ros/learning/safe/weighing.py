"""How noisy the history is, and how much each part of it says about the future."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array

LEAST_STRETCH = 10.0  # Time constants: the shortest stretch that may set the parameters alone.

_LEAST_CORRELATION = 4.0  # Steps. A disturbance may last longer than a fast loop's time constant.
_GUESS_WEIGHT = 2.0  # The first guess at the noise counts as this many groups of steps.
_GROUP_LENGTH = 3.0  # Time constants. Groups of steps this long are nearly independent.
_LEAST_GROUPS = 3  # To measure the noise by.
_MOST_GROUPS = 16  # Longer groups are more surely independent.
_CHANGE_SIGMAS = 4.0  # How far beyond noise the recent steps must disagree with the older ones.
_MOST_RECENT = 0.8  # Of the history. A change must leave enough older steps to compare with.
_OLD_SHARE = 0.2  # After a change, the older steps count as this part of the recent ones.
_OPENING = 0.15  # Of the run. It counts less, since a robot's way to its first goal does not recur.


@dataclass(frozen=True)
class Batches:
    """A replay's batches, oldest first. Gradients are those at the minimum, and so add up to zero."""

    ends: Array  # The step at which each one ends.
    steps: Array
    costs: Array
    gradients: Array


def weigh(
    batches: Batches, inverse_curvature: Array, cost_level: float, time_constant: float, least_steps: int
) -> tuple[float, Array]:
    """Return the noise level and each batch's weight.

    The summed gradient has a covariance of the noise level times the curvature. If the latest steps want
    other parameters than the rest do, by more than that explains, the task has changed and they count more.
    """
    weights = np.minimum(batches.ends / (_OPENING * batches.ends[-1]), 1.0) ** 2
    counts = np.cumsum(batches.steps[::-1])  # All sums here run from the latest batch backwards.
    steps = counts[-1]
    guess = cost_level * min(time_constant + _LEAST_CORRELATION, steps)
    groups = min(int(steps / (_GROUP_LENGTH * time_constant)), _MOST_GROUPS, len(counts))
    if groups < _LEAST_GROUPS:
        return float(guess), weights

    gradients = np.cumsum(batches.gradients[::-1], axis=0)
    size = gradients.shape[1]
    ends = np.searchsorted(counts, np.arange(1, groups + 1) * (steps / groups) - 0.5)
    by_group = gradients[ends]
    by_group[1:] -= gradients[ends[:-1]]
    # Differences of neighbours show the noise, and hardly any of a lasting change.
    differences = by_group[1:] - by_group[:-1]
    measured = np.vdot(differences @ inverse_curvature, differences) * groups / (2 * size * (groups - 1))
    noise = (_GUESS_WEIGHT * guess + groups * measured) / (_GUESS_WEIGHT + groups)

    share = counts / steps
    costs = np.cumsum(batches.costs[::-1])
    loudness = np.maximum(np.abs(costs / costs[-1]) / share, 1.0)  # A costly stretch is noisier too.
    variance = noise * loudness**2 * share * (1 - share)
    disagreement = ((gradients @ inverse_curvature) * gradients).sum(axis=1) / variance
    eligible = (counts >= max(LEAST_STRETCH * time_constant, least_steps)) & (share < _MOST_RECENT)
    disagreement = np.where(eligible, disagreement, 0.0)
    recent = int(disagreement.argmax())
    if disagreement[recent] > (math.sqrt(size) + _CHANGE_SIGMAS) ** 2:
        weights[: -recent - 1] *= _OLD_SHARE * counts[recent] / (steps - counts[recent])
    return float(noise), weights
