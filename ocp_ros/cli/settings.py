"""`ocp settings`: the settings' declarations as Markdown tables, which are also docs/settings.md."""

from __future__ import annotations

import argparse
import dataclasses
import math
from typing import Any

from ocp_ros.cli.result import Result
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.catalog import SETTINGS
from ocp_sim.settings import SETTINGS as PLANT_SETTINGS

_HEADER = "| Setting | Default | Range | Unit | Live | Meaning |\n|---|---|---|---|---|---|"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", help="list only the names that hold this")


def run(args: argparse.Namespace) -> Result:
    chosen = [setting for setting in (*SETTINGS, *PLANT_SETTINGS) if args.word.lower() in setting.name]
    if not chosen:
        raise InputError(f"no setting has {args.word!r} in its name")
    sections: dict[str, list[str]] = {}
    for setting in chosen:
        sections.setdefault(setting.name.partition(".")[0], []).append(_row(setting))
    text = "\n\n".join("\n".join([f"## {name}\n", _HEADER, *rows]) for name, rows in sections.items())
    return Result({setting.name: dataclasses.asdict(setting) for setting in chosen}, text)


def _row(setting: Setting) -> str:
    span = f"{_text(setting.low)} to {_text(setting.high)}" if math.isfinite(setting.low) else ""
    cells = (f"`{setting.name}`", _text(setting.default), _text(setting.choices) or span, setting.unit)
    return "| " + " | ".join([*cells, "yes" * setting.live, setting.description]) + " |"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
