"""The path that the settings ask for, fitted to a vehicle and placed in its room."""

from __future__ import annotations

import copy
import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.trajectories.envelope import FLYABLE_SHARE, Demand, Envelope
from ocp_ros.quadrotor.trajectories.files import read_sketch
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.sketch import Sketch
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION, XYZ, Spline, at_rest
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.trajectory import BUILT_IN_TRAJECTORIES
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import user_path

_WORTH_TELLING = 0.005  # m: a path that is moved by less to fit the room is not remarked on.


def flyable_envelope(config: Config, thrust_to_weight: float) -> Envelope:
    """Return the limits within which a path is flown as it is."""
    max_body_rate = config["nominal.max_body_rate"]
    envelope = Envelope.of(thrust_to_weight, max_body_rate, FLYABLE_SHARE, config["safety.max_tilt"])
    return envelope.behind(Loop.nominal(config))


def is_built_in(name: str) -> bool:
    """Return whether a `trajectory.name` is a built-in shape's, and not a file's."""
    return name.strip().lower() in BUILT_IN_TRAJECTORIES


class Trajectory:
    """A path relative to the hover point and to the heading at take-off. It is a loop unless asked otherwise.

    `origin` is a value of `trajectory.origin`, and says how `placed` moves it.
    """

    def __init__(
        self, name: str, path: Spline, config: Config, note: str | None = None, origin: str = "hover"
    ) -> None:
        self.name = name
        self.path = path
        self.demand = Demand(path)
        self.note = note
        self._config = config
        self.origin = origin
        self._first_note = note
        self._offset = np.zeros(4)  # By which `placed` has moved it.

    @classmethod
    def from_config(cls, config: Config, thrust_to_weight: float, loop: bool = True) -> Trajectory:
        """Return the `trajectory.*` of `config`. A file that the vehicle cannot fly is refused."""
        name = config["trajectory.name"]
        word = name.strip().lower()
        if is_built_in(word):
            return cls(word, _built_in(word, config), config)
        if not user_path(name).exists():
            known = f"{', '.join(BUILT_IN_TRAJECTORIES)}{suggestion(word, BUILT_IN_TRAJECTORIES)}"
            raise InputError(f"{name!r} is neither a file nor one of the trajectories {known}")
        sketch = read_sketch(config, flyable_envelope(config, thrust_to_weight), loop)
        return cls.from_sketch(user_path(name).name, sketch, config, thrust_to_weight, loop)

    @classmethod
    def from_path(cls, path: Path, config: Config, thrust_to_weight: float, loop: bool = True) -> Trajectory:
        """Return a `Path`, treated as a file would be: scaled, rounded at its corners, or refused."""
        lines = Sketch.of_lines(path, loop)
        scaled = lines.path.scaled(config["trajectory.time_scale"], config["trajectory.size"])
        return cls.from_sketch("the path", Sketch(lines.name, scaled), config, thrust_to_weight, loop)

    @classmethod
    def from_sketch(
        cls, name: str, sketch: Sketch, config: Config, thrust_to_weight: float, loop: bool
    ) -> Trajectory:
        """Return the nearest path to `sketch` that the vehicle can fly, or refuse it."""
        envelope = flyable_envelope(config, thrust_to_weight)
        path, note = sketch.plan(envelope, loop, config["trajectory.time_scale"])
        origin = config["trajectory.origin"]
        if origin == "vehicle":
            path = path.shifted([*-sketch.path.start[POSITION, XYZ], 0.0])
        return cls(name, path, config, note, origin)

    def placed(self, hover_point: Array, heading: float, low: Array, high: Array) -> Trajectory:
        """Return it for a vehicle with this hover point and heading, in the box from `low` to `high`.

        World coordinates are made relative. A path that starts at the vehicle and would leave the box is
        moved by the least that brings it inside, or to the middle if it is too large.
        Placing it again gives the same as placing the original.
        """
        offset = np.zeros(4)
        note = self._first_note
        if self.origin == "world":
            offset[XYZ] = -np.asarray(hover_point)
            offset[HEADING] = -heading
        elif self.origin == "vehicle":
            least = low - hover_point - (self.demand.low - self._offset[XYZ])
            most = high - hover_point - (self.demand.high - self._offset[XYZ])
            offset[XYZ] = np.where(least <= most, np.clip(0.0, least, most), (least + most) / 2)
            if np.abs(offset).max() > _WORTH_TELLING:
                note = f"{note or ''} {self._moved(offset[XYZ])}".strip()
        change = offset - self._offset
        if np.allclose(change, 0):
            return self
        moved = copy.copy(self)
        moved.path = self.path.shifted(change)
        moved.demand = self.demand.shifted(change[XYZ])
        moved.note = note
        moved._offset = offset
        return moved

    def fitted(self, thrust_to_weight: float) -> tuple[Spline, str | None]:
        """Return the path, slowed if the vehicle needs that, and then a note that says so."""
        envelope = flyable_envelope(self._config, thrust_to_weight)
        strain = envelope.strain(self.demand)
        if strain.time_scale <= 1:
            return self.path, None
        asked = self.path.duration
        period = math.ceil(10 * asked * envelope.reduced.strain(self.demand).time_scale) / 10
        note = f"Slowed {self.name} from {asked:.3g} s to {period:g} s a lap: it needed {strain.reason}."
        return self.path.scaled(period / asked), note

    def _moved(self, offset: Array) -> str:
        moves = [
            f"{distance:+.2f} m along {axis}"
            for axis, distance in zip("xyz", offset, strict=True)
            if abs(distance) > _WORTH_TELLING
        ]
        return f"{self.name} starts {' and '.join(moves)} from the hover point, to stay inside the fence."


def _built_in(name: str, config: Config) -> Spline:
    period = config["trajectory.period"]
    if name in ("hover", "goto"):
        point = at_rest([*config["trajectory.goal"], 0.0] if name == "goto" else 0.0)
        return Spline.through([point, point], [period])
    return sine_loop(name, period).scaled(size=config["trajectory.size"])
