"""Vehicle profiles: what the controller may know (`nominal`, `gains`) and the simulator's truth (`plant`)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.config import Config
from ocp_ros.settings.errors import InputError
from ocp_ros.settings.files import built_in_names, locate, read_settings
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
    try:
        config = Config((*SETTINGS, *plant), values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return config.replace(overrides or {})


def _read_profile(path: Path) -> dict[str, Any]:
    """Return a profile's values, over those of the built-in profile that its `base` names."""
    values = {"nominal.name": path.stem, **read_settings(path, PROFILE_VERSION)}
    if (base := values.pop("base", None)) is None:
        return values
    if str(base).lower() not in (names := built_in_names("vehicles")):
        raise InputError(f"{path}: base must be one of {', '.join(names)}, not {base!r}")
    return _read_profile(locate(base, "vehicles")) | values
