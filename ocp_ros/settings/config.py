"""A checked, immutable set of values for declared settings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ocp_ros.settings.errors import InputError, suggestion
from ocp_ros.settings.setting import Setting


class Config(Mapping[str, Any]):
    """Values by dotted name: `config["tuner.method"]`. Every value has passed its setting's check."""

    def __init__(self, settings: Iterable[Setting], values: Mapping[str, Any] | None = None) -> None:
        self.settings = {setting.name: setting for setting in settings}
        self._values = {name: setting.default for name, setting in self.settings.items()}
        self._values |= self._checked(values or {})

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` by dotted name and in their settings' types, or raise InputError."""
        checked = {}
        for name, value in flatten(values).items():
            if name in self.settings:
                checked[name] = self.settings[name].check(value)
                continue
            members = [known for known in self.settings if known.startswith(f"{name}.")]
            if not members:
                raise InputError(f"unknown setting {name!r}{suggestion(name, self.settings)}")
            if value is not None:  # A section may have nothing under it.
                raise InputError(f"{name} is a section: name a setting in it, such as {members[0]}")
        return checked

    def replace(self, values: Mapping[str, Any]) -> Config:
        """Return a copy with `values`, dotted or nested, in place of the present ones."""
        changed = Config(self.settings.values())
        changed._values = self._values | self._checked(values)
        return changed

    def section(self, prefix: str) -> dict[str, Any]:
        """Return the values under `prefix`, by the rest of their names."""
        start = f"{prefix}."
        return {name.removeprefix(start): value for name, value in self.items() if name.startswith(start)}

    def without(self, prefix: str) -> Config:
        """Return a copy that lacks a section, such as the simulator's `plant`."""
        rest = Config(setting for name, setting in self.settings.items() if not name.startswith(f"{prefix}."))
        rest._values = {name: self._values[name] for name in rest.settings}
        return rest

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Config({self._values})"


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Turn `{"Tuner": {"method": x}}` into `{"tuner.method": x}`. A name given twice is refused."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().lower()
        entries = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if repeated := entries.keys() & flat.keys():
            raise InputError(f"{min(repeated)} is given twice")
        flat |= entries
    return flat
