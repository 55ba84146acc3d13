"""The names of the coordinate frames, which are the same in every run."""

from __future__ import annotations

from typing import NamedTuple

from ocp_ros.nodes.graph import DEFAULT_NAMESPACE

WORLD = "world"
BASE_LINK = "base_link"


class Frames(NamedTuple):
    """One vehicle's frames: its body, and the point that it should be at."""

    body: str
    target: str

    @classmethod
    def of(cls, namespace: str) -> Frames:
        """All vehicles share /tf, so outside the default namespace the names begin with the vehicle's."""
        name = namespace.strip("/")
        prefix = "" if name in ("", DEFAULT_NAMESPACE) else f"{name}/"
        return cls(prefix + BASE_LINK, prefix + "target")
