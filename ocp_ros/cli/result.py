"""What a command returns."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any


@dataclass(frozen=True)
class Result:
    """The same outcome for a program (`data`) and for a person (`text`)."""

    data: Mapping[str, Any]
    text: str
    ok: bool = True

    def json(self) -> str:
        """Return `data` as strict JSON, in which a non-finite number is null."""
        return json.dumps(_plain(self.data), allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value
