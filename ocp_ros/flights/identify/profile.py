"""A fitted vehicle as a profile, for the controller and for the simulator."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ocp_ros.flights.identify.vehicle import Identified
from ocp_ros.settings import Config, load_config
from ocp_ros.settings.files import built_in_names, locate, read_settings
from ocp_ros.settings.profiles import PROFILE_VERSION


def profile_text(identified: Identified, vehicle: Config, base: str | Path) -> str:
    """Return the YAML of `vehicle` with the fitted values. `base` is the profile that gives all the rest."""
    stated = read_settings(locate(base, "vehicles"), PROFILE_VERSION)
    values: dict[str, Any] = (
        {"base": str(base).lower()} if str(base).lower() in built_in_names("vehicles") else {**stated}
    )
    values.pop("nominal.name", None)
    original = load_config(base)
    values |= {
        f"nominal.{name}": value
        for name, value in vehicle.section("nominal").items()
        if name != "name" and value != original[f"nominal.{name}"]
    }
    fitted = {name: estimate.value for name, estimate in identified.found.items()}
    axial = fitted.pop("axial_drag", None)
    for name, value in fitted.items():
        setting = vehicle.settings[f"nominal.{name}"]
        values[setting.name] = _rounded(np.clip(value, setting.low, setting.high))
        values.pop(f"plant.{name}", None)  # The simulator then takes the nominal value as true.
    mass = vehicle["nominal.mass"] + vehicle["nominal.payload"]
    if "drag" in fitted:
        along = stated.get("plant.drag", [mass * fitted["drag"]])[-1] if axial is None else mass * axial
        values["plant.drag"] = _rounded([mass * fitted["drag"], mass * fitted["drag"], float(along)])
    if "rate_gain" in fitted and "plant.inertia" in stated:  # The rate gain is torque over inertia.
        stiffer = fitted["rate_gain"] / original["nominal.rate_gain"] / fitted.get("thrust_scale", 1.0)
        values["plant.inertia"] = _rounded(np.array(stated["plant.inertia"], dtype=float) / stiffer)

    notes = [f"Fitted by `ocp identify` to {identified.seconds:.0f} s of flight."]
    notes += [f"{name}: standard error {estimate.error:.2g}" for name, estimate in identified.found.items()]
    notes += [f"{name} is not fitted: {reason}." for name, reason in identified.undetermined.items()]
    return "".join(f"# {note}\n" for note in notes) + yaml.safe_dump(_nested(values), sort_keys=False)


def _nested(values: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {"version": PROFILE_VERSION}
    for name, value in values.items():
        section, dot, rest = name.partition(".")
        nested[section] = nested.get(section, {}) | {rest: value} if dot else value
    return nested


def _rounded(values: Any) -> Any:
    return np.vectorize(lambda value: float(f"{value:.4g}"))(values).tolist()
