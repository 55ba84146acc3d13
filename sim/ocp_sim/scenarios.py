"""Scenarios: a vehicle, its trajectory and the world that it flies in, as one set of settings."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ocp_ros.settings import Config, InputError, load_config
from ocp_ros.settings.config import flatten
from ocp_ros.settings.errors import about
from ocp_ros.settings.files import locate, over_base, read_settings, user_path
from ocp_ros.settings.profiles import PROFILE_VERSION
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard
from ocp_sim.airframes import complete_airframe
from ocp_sim.settings import FILTERED, SETTINGS

SCENARIO_VERSION = 1
DEFAULT_SCENARIO = "figure8"
DEFAULT_VEHICLE = "cf21_upgrade"

_UNATTENDED = {"flight.auto_take_off": True, "flight.duration": 40.0}  # 40 s: ten laps of the figure-8.
# Errors that are added to the true state. The firmware's filter makes its own, and has no use for these.
_OF_DIRECT_SENSING = ("plant.attitude_bias", "plant.velocity_lag")


def load_scenario(
    scenario: str | Path = DEFAULT_SCENARIO,
    vehicle: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Config:
    """Return a profile, overlaid by a scenario (a built-in name or a YAML file), then `overrides`.

    The result holds the `plant` section: give the controller `config.without("plant")`.
    """
    path = locate(scenario, "scenarios")
    values = _read_scenario(path)
    own_vehicle = values.pop("vehicle", DEFAULT_VEHICLE)
    overrides = flatten(overrides or {})
    config, profile = _load_vehicle(vehicle or own_vehicle)
    stated = profile | values | overrides
    config = start_onboard(config, (values | overrides).get("onboard.controller"))
    with about(path):
        config = config.replace(_UNATTENDED | values)
    config = config.replace(overrides)
    # Whoever asks for such an error and names no sensing means the sensing in which it acts.
    left_open = "plant.sensing" not in stated and config["plant.sensing"] in FILTERED
    if left_open and any(config[name] for name in _OF_DIRECT_SENSING):
        return config.replace({"plant.sensing": "clean"})
    return config


def _read_scenario(path: Path) -> dict[str, Any]:
    """Return a scenario's values, over those of the built-in scenario that its `base` names."""
    values = read_settings(path, SCENARIO_VERSION)
    if values.get("trajectory") and "trajectory.name" not in values:  # As on the command line.
        values["trajectory.name"] = values.pop("trajectory")
    for name in {"vehicle", "trajectory.name"} & values.keys():
        if not isinstance(values[name], str):
            raise InputError(f"{path}: {name} must be a name or a file, not {values[name]!r}")
        if Path(values[name]).suffix:  # A file is looked for beside the scenario.
            values[name] = str(path.parent.resolve() / user_path(values[name]))
    if Path(values.get("trajectory.name", "")).suffix:  # Before these settings existed, a file flew so.
        values = {"trajectory.origin": "hover", "trajectory.corners": "blend"} | values
    return over_base(path, values, "scenarios", _read_scenario)


def _load_vehicle(vehicle: str | Path) -> tuple[Config, dict[str, Any]]:
    """Return a profile with a whole airframe, and the values that its own file states."""
    stated = read_settings(locate(vehicle, "vehicles"), PROFILE_VERSION)
    return complete_airframe(load_config(vehicle, plant=SETTINGS), stated), stated
