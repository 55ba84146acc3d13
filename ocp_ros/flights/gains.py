"""Saved gains: a ROS 2 parameter file that names its vehicle and its flight."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.flights.storage import write_atomically
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES, GAINS
from ocp_ros.settings.errors import about
from ocp_ros.settings.files import check_version, read_settings, read_yaml, user_path

GAINS_VERSION = 1
GAINS_FILE = "gains.yaml"
# No node has this name, so ROS's own tools pass over the section.
_ORIGIN = "ocp_saved_gains"
_PARAMETERS = "ros__parameters"


def save_gains(
    path: str | Path, gains: Mapping[str, float], vehicle: str, flight: str, *, keep_previous: bool = True
) -> Path:
    """Write `gains` atomically. The file that was there is kept, as NAME.previous.yaml."""
    path = user_path(path)
    origin = {"version": GAINS_VERSION, "vehicle": vehicle, "flight": flight}
    origin["saved"] = datetime.now().astimezone().isoformat(timespec="seconds")
    # These gains already include the scale that their flight started with.
    values = {"gains": {name: float(gain) for name, gain in gains.items()}, "controller": {"gain_scale": 1.0}}
    content = {_ORIGIN: {_PARAMETERS: origin}, "/**": {_PARAMETERS: values}}
    path.parent.mkdir(parents=True, exist_ok=True)
    if keep_previous and path.is_file():
        write_atomically(path.with_suffix(f".previous{path.suffix}"), path.read_bytes(), durable=True)
    write_atomically(
        path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode(), durable=True
    )
    return path


def load_gains(path: str | Path, config: Mapping[str, Any], force: bool = False) -> dict[str, Any]:
    """Return the overrides that start a flight on the gains in a file, or in a flight's folder.

    Gains saved for another vehicle than `config`'s are refused, unless `force`. A file typed by hand
    may name no vehicle, leave out the outer levels, and give only some of the gains.
    """
    path = _gains_file(user_path(path))
    content = read_settings(path, GAINS_VERSION)
    with about(path):
        origin, values = _sections(content)
    check_version(path, origin.get("version", 1), GAINS_VERSION)
    with about(path):
        gains = Config(GAINS, values := _only_gains(values))
    ours = config["nominal.name"]
    if not force and str(saved_for := origin.get("vehicle", ours)).strip().lower() != ours.strip().lower():
        raise InputError(
            f"{path} was tuned for {saved_for!r}, not {ours!r}: force it (--force) to use it anyway"
        )
    return {name: gains[name] for name in values} | {"controller.gain_scale": 1.0}


def is_saved_gains(path: str | Path) -> bool:
    """Say whether a ROS parameter file is one that `save_gains` wrote."""
    return _ORIGIN in read_yaml(path)


def _gains_file(path: Path) -> Path:
    """Return the file that `path` is, or that of the one flight that it is or holds."""
    if not path.is_dir():
        return path
    found = [] if (path / GAINS_FILE).exists() else sorted(path.glob(f"*/{GAINS_FILE}"))
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} flights: name one, such as {found[-1].parent}")
    return found[0] if found else path / GAINS_FILE


def _sections(content: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the file's origin and its parameters, each by dotted name without the node's."""
    origin: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for name, value in content.items():
        node, _, short = name.rpartition(f"{_PARAMETERS}.")
        section = origin if node == f"{_ORIGIN}." or short in ("vehicle", "flight") else values
        if str(section.setdefault(short, value)) != str(value):
            raise InputError(f"{short} is given twice")
    return origin, values


def _only_gains(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the gains among a node's parameters, such as `ros2 param dump` lists."""
    if values.keys() & GAIN_NAMES:  # A bare list of them.
        return {f"gains.{name}": value for name, value in values.items()}
    gains = {name: value for name, value in values.items() if name.startswith("gains.")}
    if not gains:
        raise InputError("no gains found: expected lines such as `position_xy: 4.0` under `gains:`")
    return gains
