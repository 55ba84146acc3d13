"""The ways to fly that experiments compare, each as the settings that select it."""

from __future__ import annotations

from itertools import product
from typing import Any

from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import UNGUARDED
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard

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
_LONGEST_EPISODE = 60.0  # s: the range of `tuner.episode`.


def sweep(method: str, lap: float) -> list[Overrides]:
    """Return the settings to try besides the published ones: other rates, and episodes of a whole lap."""
    published = PUBLISHED[method]
    episodes = {published["tuner.episode"]}
    if method != "mgaps":
        episodes.add(round(min(lap, _LONGEST_EPISODE), 2))
    tried = (
        published | {"tuner.rate_scale": float(rate), "tuner.episode": episode}
        for rate, episode in product(_RATES[method], sorted(episodes))
    )
    return [settings for settings in tried if settings != published]


def stock(config: Config, controller: str) -> Overrides:
    """Return what selects one of the firmware's controllers, on its stock gains and with the mass weighed."""
    onboard = start_onboard(config, controller)
    changes = {name: value for name, value in onboard.items() if value != config[name]}
    return changes | HELD_FIXED | UNSCALED
