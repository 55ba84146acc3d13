"""Vehicle profiles: what the controller may know (`nominal`, `gains`) and the simulator's truth (`plant`)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.config import Config
from ocp_ros.settings.errors import about
from ocp_ros.settings.files import locate, over_base, read_settings
from ocp_ros.settings.setting import Setting

PROFILE_VERSION = 1


def load_config(
    vehicle: str | Path = "cf21_upgrade",
    overrides: Mapping[str, Any] | None = None,
    *,
    plant: Iterable[Setting] = (),
) -> Config:
    """Return the defaults, overlaid by a profile (a built-in name or a YAML file), then by `overrides`.

    The profile's `plant` section is left out unless the simulator passes its declarations as `plant`.
    """
    plant = tuple(plant)
    path = locate(vehicle, "vehicles")
    values = _read_profile(path)
    if not plant:
        values = {name: value for name, value in values.items() if not name.startswith("plant.")}
    with about(path):
        config = Config((*SETTINGS, *plant), values)
    return config.replace(overrides or {})


def _read_profile(path: Path) -> dict[str, Any]:
    values = {"nominal.name": path.stem, **read_settings(path, PROFILE_VERSION)}
    return over_base(path, values, "vehicles", _read_profile)
