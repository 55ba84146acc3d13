"""The ways to fly that experiments compare, each as the settings that select it."""

from __future__ import annotations

from itertools import product
from typing import Any

from ocp_ros.settings.catalog.tuner import UNGUARDED

Overrides = dict[str, Any]

TITLES = {"mgaps": "M-GAPS", "difftune": "DiffTune", "orpf": "ORPF"}

HELD_FIXED: Overrides = {"tuner.method": "fixed"}
NO_ESTIMATOR: Overrides = {"estimator.method": "none"}
UNSCALED: Overrides = {"controller.gain_scale": 1.0}

PUBLISHED: dict[str, Overrides] = {
    method: {"tuner.method": method, "tuner.rate_scale": 1.0, "tuner.episode": 2.0} | NO_ESTIMATOR
    for method in UNGUARDED
}

# Multiples of the published rate. On `detuned` they span from too slow to unstable.
_RATES = {"mgaps": (0.3, 2, 3, 5, 10, 30), "difftune": (0.3, 1, 3, 10, 30), "orpf": (0.3, 1, 3, 10, 30)}


def sweep(method: str, lap: float) -> list[Overrides]:
    """Return the settings to try besides the published ones: other rates, and episodes of a whole lap."""
    published = PUBLISHED[method]
    episodes = {published["tuner.episode"]} | (set() if method == "mgaps" else {round(min(lap, 60), 2)})
    tried = (
        published | {"tuner.rate_scale": float(rate), "tuner.episode": episode}
        for rate, episode in product(_RATES[method], sorted(episodes))
    )
    return [settings for settings in tried if settings != published]
