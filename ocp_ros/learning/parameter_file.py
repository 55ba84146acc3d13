"""A robot's tuned parameters and their pins, as a YAML file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.settings import InputError
from ocp_ros.settings.files import check_version, read_yaml, user_path

VERSION = 1


def write_parameters(path: str | Path, values: Mapping[str, float], pinned: Iterable[str]) -> None:
    """Replace the file wholly or not at all."""
    path = user_path(path)
    content = {"version": VERSION, "parameters": dict(values), "pinned": sorted(pinned)}
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise InputError(f"cannot write to {path}: {error.strerror}") from None


def read_parameters(path: str | Path) -> tuple[dict[str, Any], list[str]]:
    """Return the values by name, as yet unchecked, and the names that are pinned."""
    content = {str(key).lower(): value for key, value in read_yaml(path).items()}
    check_version(path, content.pop("version", VERSION), VERSION)
    values = content.pop("parameters", None)
    if not (isinstance(values, dict) and values):
        raise InputError(f"{path} must have `parameters:`, with a `name: value` line for each below it")
    pinned = content.pop("pinned", None) or []
    if content:
        raise InputError(f"{path} has {min(content)!r}, but only version, parameters and pinned are known")
    names = pinned if isinstance(pinned, list) else str(pinned).replace(",", " ").split()
    return {str(name): value for name, value in values.items()}, [str(name) for name in names]
