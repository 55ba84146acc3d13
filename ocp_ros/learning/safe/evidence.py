"""What the history says of better parameters, and how far that justifies going from the starting ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array

# Peak sensitivities of the starting parameters.
_DAMPED = 1.3  # Below it, an error just decays, and so the present one predicts the cost to come.
LIVELY = 2.0  # Above it, a change can set the loop ringing, and a young history is trusted less.
FRAGILE = 6.0  # Above it, a small error of the model changes the start's replayed cost severalfold.

_LEAST_SAVING = 0.01  # Of the cost. Starting parameters within this of the best are left alone.
_EVIDENCE = 0.7  # The saving that chance would give is taken off this many times.
_FRAGILITY = 0.5  # Of the cost: what is also taken off at first, for each `LIVELY` of peak beyond the first.
_MOST_FRAGILITY = 4.0  # Of those.
_FRAGILE_SAVING = 3.0  # Times the cost: the most saving that is believed of a fragile start.
_LONGEST_SETTLING = 300.0  # Steps. A slower loop is tuned before it has settled, or it would never be.
_LIVELY_WAIT = 2.0  # Time constants for which a lively start is only watched,
_LONGEST_WAIT = 100.0  # but at most these steps, which a fragile one always gets.

_SOFTER = 0.1  # Of a parameter's size: a move this far towards zero softens the loop.
_SOFTEN_AFTER = 4.0  # Time constants of history, before the loop may be softened,
_SOFTEN_AFTER_STEPS = 60  # and at least these steps.
_MOST_UNFINISHED = 0.3  # Of the history's cost. With more in its last steps, a transient is under way.


@dataclass(frozen=True)
class Estimate:
    """The best parameters for the weighted history, and the evidence for them. Costs are per step."""

    parameters: Array
    cost: float  # Less any constant in it.
    saving: float  # Against the starting parameters.
    pending: float  # What the last step's smaller error will add to that.
    noise: float  # The saving that one free parameter would find by chance, doubled.
    freedom: float  # How many parameters the history determines.
    curvature: Array
    unfinished: float  # The last steps' part in the cost: what followed from them is not yet known.
    time_constant: float  # Steps, near these parameters,
    start_time_constant: float  # and at the starting ones.


def justified_share(estimate: Estimate, step: int, start_peak: float, at_start: bool) -> float:
    """Return how much of the way from the start to the estimate the evidence supports (James-Stein)."""
    cost = estimate.cost
    saving = estimate.saving + (estimate.pending if start_peak < _DAMPED else 0.0)
    if start_peak > FRAGILE:
        saving = min(saving, _FRAGILE_SAVING * cost)
    if not saving > (_LEAST_SAVING * cost if at_start else 0.0):
        return 0.0
    wait = _LONGEST_WAIT if start_peak > FRAGILE else _LIVELY_WAIT * estimate.start_time_constant
    if start_peak > LIVELY and step < min(wait, _LONGEST_WAIT):
        return 0.0

    def unsettled(time_constant: float) -> float:
        return min(time_constant, _LONGEST_SETTLING, step) / step

    # A replay that ends before the loop has settled can put costs off until after its end.
    fragility = min(max(start_peak / LIVELY - 1, 0.0), _MOST_FRAGILITY)
    put_off = unsettled(estimate.time_constant) + _FRAGILITY * fragility * unsettled(
        estimate.start_time_constant
    )
    by_chance = _EVIDENCE * estimate.noise * (estimate.freedom + 1) / 2
    return max(1 - (by_chance + put_off * cost) / saving, 0.0)


def without_early_softening(
    wanted: Array, present: Array, size: Array, estimate: Estimate, step: int, start_peak: float
) -> Array:
    """Keep parameters from shrinking while the history shows what effort costs, but not yet its reward."""
    shrinkage = np.abs(present) - np.abs(wanted)
    early = step < max(_SOFTEN_AFTER * estimate.time_constant, _SOFTEN_AFTER_STEPS)
    if (shrinkage > _SOFTER * size).any() and (early or estimate.unfinished > _MOST_UNFINISHED):
        # The rest of the move was never replayed alone, which only a loop with margin to spare can afford.
        return present if start_peak > LIVELY else np.where(shrinkage > 0, present, wanted)
    return wanted
