"""Saved gains: a ROS 2 parameter file that says which airframe, weight and flight they belong to."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

import ocp_ros
from ocp_ros.flights.provenance import REAL, Provenance
from ocp_ros.flights.storage import write_atomically
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.catalog.controller import CASCADE_GAIN_NAMES, GAIN_NAMES, INNER_GAINS
from ocp_ros.settings.errors import about
from ocp_ros.settings.files import check_version, read_settings, read_yaml, user_path

GAINS_VERSION = 1
GAINS_FILE = "gains.yaml"
# Of the mass: gains that were tuned this far from today's weight are said to be for another.
# A healthy vehicle's thrust differs from its profile's by up to about this much, and counts as mass.
OTHER_WEIGHED = 0.2
OTHER_ANNOUNCED = 0.08  # The same for two announced masses, which are exact: 3 g on a Crazyflie.
# No node has this name, so ROS's own tools pass over the section.
_ORIGIN = "ocp_saved_gains"
_PARAMETERS = "ros__parameters"


def save_gains(
    path: str | Path,
    gains: Mapping[str, float],
    vehicle: str,
    flight: str,
    *,
    origin: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    keep_previous: bool = True,
) -> Path:
    """Write `gains` atomically. The file that was there is kept, as NAME.previous.yaml.

    `origin` says more about where they come from, as `origin_of` does. `settings`, by dotted name, are
    loaded with the gains: the pins, and whatever else was tuned.
    """
    path = user_path(path)
    header = {
        "version": GAINS_VERSION,
        "vehicle": vehicle,
        "flight": flight,
        "saved": datetime.now().astimezone().isoformat(timespec="seconds"),
        "software": ocp_ros.__version__,
        **(origin or {}),
    }
    values: dict[str, Any] = {
        "gains": {name: float(gain) for name, gain in gains.items()},
        "controller": {"gain_scale": 1.0},  # These gains already include the scale that they started with.
    }
    for name, value in _as_parameters(settings or {}).items():
        section, _, rest = name.partition(".")
        values.setdefault(section, {})[rest] = value
    content = {_ORIGIN: {_PARAMETERS: _as_parameters(header)}, "/**": {_PARAMETERS: values}}
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if keep_previous and path.is_file():
        write_atomically(path.with_suffix(f".previous{path.suffix}"), path.read_bytes(), durable=True)
    write_atomically(path, text.encode(), durable=True)
    return path


def origin_of(settings: Mapping[str, Any], facts: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return what a flight's settings, and what its vehicle said of itself, tell of its gains' origin."""
    provenance = Provenance.of(settings, facts)
    payload = settings.get("nominal.payload", 0.0)
    return {
        "airframe": provenance.airframe,
        "address": provenance.address,
        "serial": provenance.serial,
        "where": provenance.where,
        "sensing": provenance.sensing,
        "payload_g": round(1e3 * payload, 2),
        "announced_mass_g": round(1e3 * (settings["nominal.mass"] + payload), 2),
        "note": settings.get("logbook.note", ""),
    }


def load_gains(path: str | Path, config: Mapping[str, Any], force: bool = False) -> dict[str, Any]:
    """Return the overrides that start a flight on the gains in a file, or in a flight's folder.

    Gains saved for another vehicle profile than `config`'s are refused, unless `force`. A file typed by hand
    may name no vehicle, leave out the outer levels, and give only some of the gains.
    """
    path = _gains_file(user_path(path))
    origin, values = _read(path)
    ours = config["nominal.name"]
    saved_for = origin.get("vehicle", ours)
    same_vehicle = str(saved_for).strip().lower() == ours.strip().lower()
    with about(path):
        gains = _with_inner_gains(_only_gains(values))
        # Another's file, such as `ros2 param dump` writes, lists every setting and vouches for none.
        carried = {name: value for name, value in values.items() if name not in gains and "saved" in origin}
        if not same_vehicle:  # What was measured on one vehicle says nothing of another.
            carried = {name: value for name, value in carried.items() if name == "tuner.pinned"}
        checked = Config(SETTINGS, gains | carried)
    if not (same_vehicle or force):
        raise InputError(
            f"{path} was tuned for {saved_for!r}, not {ours!r}: force it (--force) to use it anyway"
        )
    return {name: checked[name] for name in gains | carried} | {"controller.gain_scale": 1.0}


def mismatches(path: str | Path, config: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each way in which saved gains do not belong to the flight of `config`."""
    origin, _ = _read(_gains_file(user_path(path)))
    ours = Provenance.of(config)
    marks = {
        mark: str(origin.get(mark, "")) for mark in ("airframe", "address", "serial", "where", "sensing")
    }
    theirs = Provenance(vehicle="", controller="", **marks)
    sentences = []
    if ours.is_other_airframe(theirs):
        sentences.append(f"These gains were tuned on another airframe: {_marks(theirs)}, not {_marks(ours)}.")
    if ours.where == REAL and theirs.where not in (REAL, ""):
        sentences.append(f"These gains come from a flight that was {theirs.where}, and have never flown.")
    if ours.sensing and theirs.sensing and ours.sensing != theirs.sensing:
        sentences.append(f"These gains were tuned on other sensing: {theirs.sensing}, not {ours.sensing}.")
    today = 1e3 * (config["nominal.mass"] + config["nominal.payload"])
    announced = _number(origin.get("announced_mass_g"))
    weighed = _number(origin.get("weighed_mass_g"))
    if not fits_weight(today, announced, weighed):
        then = [
            f"{mass:.0f} g {how}" for mass, how in ((announced, "announced"), (weighed, "weighed")) if mass
        ]
        sentences.append(
            f"These gains were tuned at another weight: {' and '.join(then)}, "
            f"against {today:.0f} g announced now."
        )
    if origin.get("accepted") is False:
        sentences.append(f"These gains are only their flight's fallback. {origin.get('reason', '')}".strip())
    return sentences


def fits_weight(today: float, announced: float | None, weighed: float | None) -> bool:
    """Say whether gains fit the mass that is announced `today`, given their own flight's masses."""
    if weighed and announced and abs(weighed / announced - 1) > OTHER_WEIGHED:
        return abs(weighed / today - 1) <= OTHER_WEIGHED  # That flight's load was not the announced one.
    return not announced or abs(announced / today - 1) <= OTHER_ANNOUNCED


def is_saved_gains(path: str | Path) -> bool:
    """Say whether a ROS parameter file is one that `save_gains` wrote."""
    return _ORIGIN in read_yaml(path)


def _as_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return values as a ROS parameter file can hold them: it has no null, and no empty list."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in (None, "", (), [])
    }


def _marks(provenance: Provenance) -> str:
    return " ".join(filter(None, (provenance.airframe, provenance.address, provenance.serial)))


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, (int, float)) and value > 0 else None


def _gains_file(path: Path) -> Path:
    """Return the file that `path` is, or that of the one flight that it is or holds."""
    if not path.is_dir():
        return path
    found = [] if (path / GAINS_FILE).exists() else sorted(path.glob(f"*/{GAINS_FILE}"))
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} flights: name one, such as {found[-1].parent}")
    return found[0] if found else path / GAINS_FILE


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a file's origin and its parameters, each by dotted name without the node's."""
    origin: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for name, value in read_settings(path, GAINS_VERSION).items():
        node, _, short = name.rpartition(f"{_PARAMETERS}.")
        section = origin if node == f"{_ORIGIN}." or short in ("vehicle", "flight") else values
        if str(section.setdefault(short, value)) != str(value):
            raise InputError(f"{path}: {short} is given twice")
    check_version(path, origin.get("version", 1), GAINS_VERSION)
    return origin, values


def _with_inner_gains(gains: dict[str, Any]) -> dict[str, Any]:
    """Complete a whole set of the cascade's gains that has no inner ones: it flew with those neutral."""
    if not all(f"gains.{name}" in gains for name in CASCADE_GAIN_NAMES):
        return gains
    return {setting.name: setting.default for setting in INNER_GAINS} | gains


def _only_gains(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the gains among a node's parameters."""
    if values.keys() & GAIN_NAMES:  # A bare list of them.
        return {f"gains.{name}": value for name, value in values.items()}
    gains = {name: value for name, value in values.items() if name.startswith("gains.")}
    if not gains:
        raise InputError("no gains found: expected lines such as `position_xy: 4.0` under `gains:`")
    return gains
