"""The loop that the settings ask for, fitted to a vehicle."""

from __future__ import annotations

import math
from pathlib import Path

from ocp_ros.quadrotor.trajectories.crazyswarm import read_crazyswarm
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.joins import closed
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, at_rest
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.trajectory import BUILT_IN_TRAJECTORIES
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import user_path

# Shares of the spare thrust. The rest is left for feedback.
FLYABLE_SHARE = 0.9  # A path that needs no more is flown as asked,
SLOWED_SHARE = 0.75  # and any other is slowed to this.


class Trajectory:
    """A closed path, relative to the hover point and to the heading at take-off."""

    def __init__(self, name: str, path: Spline, max_body_rate: float, note: str | None = None) -> None:
        self.name, self.path, self.demand, self.note = name, path, Demand(path), note
        self._max_body_rate = max_body_rate

    @classmethod
    def from_config(cls, config: Config, thrust_to_weight: float) -> Trajectory:
        """Return the `trajectory.*` of `config`. A file that the vehicle cannot fly is refused."""
        name, period, size = (config[f"trajectory.{key}"] for key in ("name", "period", "size"))
        word, max_body_rate = name.strip().lower(), config["nominal.max_body_rate"]
        if word in ("hover", "goto"):
            point = at_rest([*config["trajectory.goal"], 0.0] if word == "goto" else 0.0)
            return cls(word, Spline.through([point, point], [period]), max_body_rate)
        if word in BUILT_IN_TRAJECTORIES:
            return cls(word, sine_loop(word, period).scaled(size=size), max_body_rate)
        if not user_path(name).exists():
            known = f"{', '.join(BUILT_IN_TRAJECTORIES)}{suggestion(word, BUILT_IN_TRAJECTORIES)}"
            raise InputError(f"{name!r} is neither a file nor one of the trajectories {known}")
        envelope = Envelope.of(thrust_to_weight, max_body_rate, FLYABLE_SHARE)
        path, note = read_crazyswarm(name, config["trajectory.time_scale"], size)
        trajectory = cls(Path(name).name, closed(path, envelope), max_body_rate, note)
        strain = envelope.strain(trajectory.demand)
        if strain.time_scale > 1 and (strain := envelope.strain(Demand(path))).time_scale > 1:
            scale = math.ceil(101 * config["trajectory.time_scale"] * strain.time_scale) / 100
            raise InputError(
                f"{name} cannot be flown: at {strain.time:.2f} s (piece {strain.piece + 1}) it needs "
                f"{strain.reason}; trajectory.time_scale={scale:g} would do"
            )
        return trajectory

    def fitted(self, thrust_to_weight: float) -> tuple[Spline, str | None]:
        """Return the path, slowed if the vehicle needs that, and then a note that says so."""
        strain = Envelope.of(thrust_to_weight, self._max_body_rate, FLYABLE_SHARE).strain(self.demand)
        if strain.time_scale <= 1:
            return self.path, None
        scale = (
            Envelope.of(thrust_to_weight, self._max_body_rate, SLOWED_SHARE).strain(self.demand).time_scale
        )
        asked = self.path.duration
        period = math.ceil(10 * asked * scale) / 10
        note = f"Slowed {self.name} from {asked:.3g} s to {period:g} s a lap: it needed {strain.reason}."
        return self.path.scaled(period / asked), note
