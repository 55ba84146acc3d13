"""The firmware's choice of estimator and its parameters, around the simulator's Kalman filter."""

from __future__ import annotations

import math
import struct
from collections.abc import MutableMapping, Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_sim.emulator.crtp import Packet, Port
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.packing import unpack_quaternion
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant import Vehicle, kalman
from ocp_sim.plant.sensing import ESTIMATE

_COMPLEMENTARY = 1  # Values of `stabilizer.estimator`.
_KALMAN = 2
_FIRST_WITH_DRAG = 12  # Protocol: `kalman.dragB_*` came with release 2026.04.
_CLEAN_VARIANCE = 1e-6  # m²: what is logged where the sensing bypasses the filter.
_TRANSLATION = ESTIMATE.span("position", "velocity")

# Port 6: the channels of positions, and the types of poses on its generic channel.
_POSITION = 0
_GENERIC = 1
_PACKED_POSITIONS = 2
_POSE = b"\x08"
_PACKED_POSES = b"\x09"


def is_measurement(packet: Packet) -> bool:
    """Return whether a packet holds positions or poses."""
    is_pose = packet.channel == _GENERIC and packet.data[:1] == _POSE
    return is_broadcast(packet) or (
        packet.port == Port.LOCALIZATION and (packet.channel == _POSITION or is_pose)
    )


def is_broadcast(packet: Packet) -> bool:
    """Return whether a packet holds packed positions or poses, which are sent to all vehicles at once."""
    has_poses = packet.channel == _GENERIC and packet.data[:1] == _PACKED_POSES
    return packet.port == Port.LOCALIZATION and (packet.channel == _PACKED_POSITIONS or has_poses)


def parameters(model: Model, vehicle: Vehicle) -> list[Parameter]:
    """Return the estimator's parameters. A positioning deck selects the Kalman filter at boot."""
    decks = {"bcLighthouse4": "lighthouse", "bcFlow2": "flow", "bcFlow": "", "bcLoco": ""}
    tuning = vehicle.estimator.parameters if vehicle.estimator else kalman.PARAMETERS
    return [
        Parameter("stabilizer.estimator", "B", _COMPLEMENTARY if model.positioning == "mocap" else _KALMAN),
        Parameter("kalman.resetEstimation", "B", 0),
        *(
            _filter_parameter(name, value)
            for name, value in tuning.items()
            if model.protocol >= _FIRST_WITH_DRAG or not name.startswith("kalman.dragB")
        ),
        *(
            Parameter(f"deck.{name}", "B", deck == model.positioning, read_only=True)
            for name, deck in decks.items()
        ),
    ]


def _filter_parameter(name: str, value: float) -> Parameter:
    if name == "lighthouse.lh2maxRate":
        return Parameter(name, "H", round(value))
    return Parameter(name, "f", value, persistent=name.startswith(("kalman.pNAcc", "kalman.dragB")))


class Estimator:
    """Runs the vehicle's Kalman filter as `table` says. With `clean` or `realistic` sensing there is none."""

    def __init__(self, model: Model, vehicle: Vehicle, table: MutableMapping[str, float]) -> None:
        self._model = model
        self._vehicle = vehicle
        self._filter = vehicle.estimator
        self._table = table
        self._running = False

    def take_up_parameters(self) -> None:
        """Act on a change of the table. The filter starts afresh when it is selected, and when asked to."""
        was_running = self._running
        self._running = self._table["stabilizer.estimator"] == _KALMAN
        afresh = self._running and (self._table["kalman.resetEstimation"] or not was_running)
        if afresh:
            self._table["kalman.resetEstimation"] = 0
        if self._filter:
            for name in kalman.PARAMETERS.keys() & self._table.keys():
                if math.isfinite(self._table[name]):  # Anything else would spoil the estimate for good.
                    self._filter.write(name, self._table[name])
            if afresh:
                self._filter.reset()

    def measure(self, channel: int, data: bytes) -> None:
        """Take a packet of positions or poses. A packed one is broadcast, and holds several vehicles'."""
        if channel == _POSITION:
            self._correct(struct.unpack_from("<3f", data))
        elif channel == _PACKED_POSITIONS:
            for radio_id, *millimetres in _items("<B3h", data):
                if radio_id == self._model.radio_id:
                    self._correct([value / 1000 for value in millimetres])
        elif channel == _GENERIC and data[:1] == _POSE:
            pose = struct.unpack_from("<7f", data, 1)
            self._correct(pose[:3], pose[3:])
        elif channel == _GENERIC:
            for radio_id, *millimetres, attitude in _items("<B3hI", data[1:]):
                if radio_id == self._model.radio_id:
                    self._correct([value / 1000 for value in millimetres], unpack_quaternion(attitude))

    def _correct(self, position: Sequence[float], quaternion_xyzw: Sequence[float] | None = None) -> None:
        if self._filter and self._running:
            self._filter.correct(position, quaternion_xyzw)

    @property
    def estimate(self) -> Array:
        """The estimate, laid out as ESTIMATE. The complementary filter knows the attitude alone."""
        if self._running:
            return self._vehicle.estimate
        estimate = self._vehicle.estimate.copy()
        estimate[_TRANSLATION] = 0
        return estimate

    @property
    def variance(self) -> Array:
        """The position's variance along each axis, in m². A filter that is not running logs zero."""
        if not self._running:
            return np.zeros(3)
        return self._filter.position_variances if self._filter else np.full(3, _CLEAN_VARIANCE)

    @property
    def blind(self) -> bool:
        """Whether the deck sees nothing."""
        return bool(self._filter and self._filter.occlusion.hidden)


def _items(layout: str, data: bytes) -> list[tuple[int, ...]]:
    """Return the whole items that `data` holds."""
    return list(struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)]))
