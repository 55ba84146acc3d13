"""A fitted vehicle as a profile, for the controller and for the simulator."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ocp_ros.flights.identify.vehicle_fit import Identified
from ocp_ros.settings import Config, Setting, load_config
from ocp_ros.settings.files import built_in_names, locate, read_settings
from ocp_ros.settings.profiles import PROFILE_VERSION

DEFAULT_BASE = "cf21_upgrade"  # The simulator flies its body where a profile has no base.


def profile_text(identified: Identified, vehicle: Config, base: str | Path) -> str:
    """Return the YAML of `vehicle` with the fitted values. `base` is the profile that gives all the rest."""
    is_built_in = str(base).lower() in built_in_names("vehicles")
    values: dict[str, Any] = {"base": str(base).lower()} if is_built_in else _stated(base)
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
        if name not in ("drag", "rate_gain"):  # The simulator has its own terms for these two.
            values[f"plant.{name}"] = values[setting.name]
    if "thrust_scale" in fitted:
        values["plant.thrust_curve"] = 0.0  # The fitted scale has the curve in it, as it is at the hover.
    mass = vehicle["nominal.mass"] + vehicle["nominal.payload"]
    if "drag" in fitted:
        across = mass * fitted["drag"]
        along = (plant_vector(base, "drag") or [across])[-1] if axial is None else mass * axial
        values["plant.drag"] = _rounded([across, across, along])
    twin = vehicle.replace({name: values[name] for name in values if name.startswith("nominal.")})
    known = base if plant_vector(base, "inertia") else _stated(base).get("base", DEFAULT_BASE)
    if "rate_gain" in fitted and (inertia := plant_vector(known, "inertia")):
        values["plant.inertia"] = _rounded(np.array(inertia) * _inertia(twin) / _inertia(load_config(known)))

    notes = [f"Fitted by `ocp identify` to {identified.seconds:.0f} s of flight."]
    notes += [f"{name}: standard error {estimate.error:.2g}" for name, estimate in identified.found.items()]
    notes += [f"{name} is not fitted: {reason}." for name, reason in identified.undetermined.items()]
    return "".join(f"# {note}\n" for note in notes) + yaml.safe_dump(_nested(values), sort_keys=False)


def plant_vector(profile: str | Path, name: str) -> tuple[float, ...] | None:
    """Return the three numbers that a profile's own `plant` section gives for `name`, if any."""
    value = _stated(profile).get(f"plant.{name}")
    return None if value is None else Setting(f"plant.{name}", (0.0, 0.0, 0.0), "").check(value)


def nearest_built_in(settings: Mapping[str, Any]) -> str:
    """Return the built-in profile that agrees with the most of a flight's settings."""

    def agreement(name: str) -> int:
        return sum(
            np.array_equal(value, settings.get(key, value)) for key, value in load_config(name).items()
        )

    return max(built_in_names("vehicles"), key=agreement)


def _inertia(vehicle: Config) -> float:
    """Return a number that goes with the inertia, since the rate gain is the motors' torque over it."""
    nominal = vehicle.section("nominal")
    return float(nominal["max_thrust"] * nominal["thrust_scale"] / nominal["rate_gain"])


def _stated(profile: str | Path) -> dict[str, Any]:
    return read_settings(locate(profile, "vehicles"), PROFILE_VERSION)


def _nested(values: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {"version": PROFILE_VERSION}
    for name, value in values.items():
        section, dot, rest = name.partition(".")
        nested[section] = nested.get(section, {}) | {rest: value} if dot else value
    return nested


def _rounded(values: Any) -> Any:
    return np.vectorize(lambda value: float(f"{value:.4g}"))(values).tolist()
