"""One setting's declaration, from which validation, ROS descriptors, widgets and docs all come."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

from ocp_ros.settings.errors import InputError

# The words that people type for a switch.
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting:
    """A named value whose type is its default's: bool, int, float, str, or a tuple.

    A tuple of floats has its default's length. Any other tuple is a list of names out of `choices`.
    A `live` setting may be changed in flight.
    """

    name: str
    default: Any
    description: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    live: bool = False

    def check(self, value: Any) -> Any:
        """Return `value` in this setting's type. Text is parsed, as typed on a command line."""
        if not isinstance(self.default, tuple):
            return self._scalar(value, type(self.default))
        items = _items(value)
        if not self.default or isinstance(self.default[0], str):
            return tuple(self._scalar(item, str) for item in items)
        if len(items) != len(self.default):
            raise InputError(f"{self.name} needs {len(self.default)} numbers, not {value!r}")
        return tuple(self._scalar(item, float) for item in items)

    def _scalar(self, value: Any, kind: type) -> Any:
        if kind is bool:
            if (truth := _TRUTH.get(str(value).strip().lower())) is None:
                raise InputError(f"{self.name} must be true or false, not {value!r}")
            return truth
        return self._text(value) if kind is str else self._number(value, kind)

    def _text(self, value: Any) -> str:
        if self.choices:
            # YAML reads a bare `off` as false.
            word = "off" if value is False else str(value).strip().lower()
            if word not in self.choices:
                raise InputError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}")
            return word
        if value is None or isinstance(value, (dict, list, tuple)):
            raise InputError(f"{self.name} must be text, not {value!r}")
        return str(value)

    def _number(self, value: Any, kind: type) -> float:
        text = str(value).strip()
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise InputError(f"{self.name} = {text} is ambiguous: write a decimal point, or no comma")
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"{self.name} must be a number, not {value!r}") from None
        if not math.isfinite(number):
            raise InputError(f"{self.name} must be finite, not {value}")
        if kind is int and not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, not {value}")
        if not self.low <= number <= self.high:
            limits = f"{self.low:g} to {self.high:g} {self.unit}".rstrip()
            raise InputError(f"{self.name} = {number:g} is outside its range, {limits}")
        return kind(number)


def _items(value: Any) -> list[Any]:
    """Return a list's items. Where semicolons separate them, a comma is a decimal one."""
    if isinstance(value, str):
        separator = r"[;\s]+" if ";" in value else r"[,\s]+"
        return [item for item in re.split(separator, value.strip("[]() ")) if item]
    return list(value) if hasattr(value, "__iter__") else [value]
