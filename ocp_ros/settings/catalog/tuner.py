"""Settings of the tuners and of the cost that they lower."""

from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.setting import Setting

UNGUARDED = ("mgaps", "difftune", "orpf")
METHODS = ("guarded", *UNGUARDED, "fixed")

SETTINGS = (
    Setting(
        "tuner.method",
        "guarded",
        "The tuner. `mgaps`, `difftune` and `orpf` run as published, with no guard.",
        choices=METHODS,
        live=True,
    ),
    Setting("tuner.paused", False, "Hold the gains where they are.", live=True),
    Setting("tuner.pinned", (), "Gains that the tuner leaves alone.", choices=GAIN_NAMES, live=True),
    Setting("tuner.max_sensitivity", 2.5, "Largest peak sensitivity of any loop.", "", 1.3, 4, live=True),
    Setting(
        "tuner.rate_scale", 1.0, "Multiplies an unguarded tuner's published rate.", "", 0, 1e4, live=True
    ),
    Setting("tuner.episode", 2.0, "Length of an episode of `difftune` and `orpf`.", "s", 0.1, 60),
    Setting("tuner.seed", 0, "Seed of `orpf`'s perturbations.", "", 0, 2**32 - 1),
    *(
        Setting(f"cost.{term}", 1.0, f"Multiplies the cost's weight on {what}.", "", 0, 1e4, live=True)
        for term, what in (
            ("position", "position error"),
            ("velocity", "velocity error"),
            ("rate", "body-rate error"),
            ("thrust", "thrust"),
            ("torque", "angular acceleration"),
        )
    ),
)
