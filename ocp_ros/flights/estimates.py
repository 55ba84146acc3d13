"""The estimator's and the tuner's numbers in the terms that an engineer thinks in, for report and panel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ocp_ros.flights.chart import PALETTE
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.mission.tuning_conditions import mass_ratio
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings.catalog.controller import CASCADE_GAIN_NAMES, INNER_GAIN_NAMES

UNSTABLE = 98.0  # The tuner reports a peak sensitivity above this for a loop that is unstable.
LEAST_DRAG = 0.15  # 1/s: with less, a force says too little about the wind's speed.
CONFIDENCES = ("horizontal", "vertical")  # The numbers of `RECORD.confidence`.
# The two axes of one of the cascade's terms share a colour, and the vertical one is dashed.
GAIN_COLOURS = {
    **{name: PALETTE[index // 2] for index, name in enumerate(CASCADE_GAIN_NAMES)},
    **dict(zip(INNER_GAIN_NAMES, PALETTE[len(CASCADE_GAIN_NAMES) // 2 :], strict=False)),
}


def apparent_mass(steps: Array, settings: Mapping[str, Any]) -> Any:
    """Return the mass that the estimated hover thrust holds up, in kg. Weak motors count as mass.

    The largest command is taken to give the profile's largest thrust. The curve that was learned says which
    share of that hovers.
    """
    curve = ThrustCurve(np.maximum(steps[..., RECORD.thrust_bend], 0), hover=GRAVITY * mass_ratio(steps))
    largest_command = settings["nominal.max_thrust"] / settings["nominal.mass"]
    share = curve.hover / curve.thrust(largest_command)
    return share * settings["nominal.max_thrust"] * settings["nominal.thrust_scale"] / GRAVITY


def side_force(steps: Array) -> Any:
    """Return the size of the horizontal bias force, in m/s². A tilted attitude estimate counts too."""
    return np.linalg.norm(steps[..., RECORD.bias][..., :2], axis=-1)


def wind_text(steps: Array) -> str:
    """Say how hard the air pushes in these rows, and at what speed where the drag is known."""
    force = float(np.median(side_force(steps)))
    drag = float(np.median(steps[..., RECORD.drag]))
    return f"{force / drag:.1f} m/s" if drag > LEAST_DRAG else f"{force:.2f} m/s²"


def sensitivity_text(peak: float) -> str:
    """Write a loop's peak sensitivity."""
    return "unstable" if peak >= UNSTABLE else f"{peak:.2f}"


def missing(values: Array) -> bool:
    """Return whether a field was never filled in."""
    return not np.nan_to_num(values).any()


def length_text(metres: float) -> str:
    """Write a distance to two or three digits, in the unit that suits it."""
    if not np.isfinite(metres):
        return "n/a"
    if metres >= 1:
        return f"{metres:.2f} m"
    return f"{100 * metres:.1f} cm" if metres >= 0.00995 else f"{1000 * metres:.1f} mm"


def value_text(value: Any, digits: int = 4) -> str:
    """Write a setting's value as a person would type it."""
    if isinstance(value, (tuple, list)):
        return ", ".join(value_text(item, digits) for item in value)
    return f"{float(f'{value:.{digits}g}'):g}" if isinstance(value, float) else str(value)
