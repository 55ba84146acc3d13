"""What the controller and the tuner need to know of the control law that flies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.laws.context import ModelContext, RecordedStep, StepContext
from ocp_ros.quadrotor.laws.limits import TuningLimits
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config

# A law's numbers that are not tuned. The first three are the `onboard.*` settings of the same names.
CONSTANTS = Layout(
    attitude_integral=2,
    own_gains=3,
    integral_limit=2,
    slow_integral=1,  # 1/s: the attitude loop's integral gain, under any gains but the vehicle's own.
    trim_torque=1,  # rad/s²: what holds an off-centre load level, as measured at the take-off.
)


@dataclass(frozen=True)
class Action:
    """What a law makes of one control step."""

    record_fields: dict[str, Any]
    # For the oscillation monitor: roll rate, pitch rate and thrust, and the part that the reference needs.
    motion: ca.SX
    expected_motion: ca.SX
    kernel_outputs: dict[str, Any] = field(default_factory=dict)  # Any that are the law's own.


class Actuation(NamedTuple):
    """A collective thrust (m/s²) and body rates (rad/s)."""

    thrust: ca.SX
    rates: ca.SX


class Law(Protocol):
    """A control law in the gains of `GAIN_NAMES`.

    A law holds no number of any one vehicle, so its kernels are built once.
    """

    # Whether the firmware closes the loops. Such a law cancels no estimated force, nor the velocity's lag.
    runs_on_board: ClassVar[bool]
    # The fields of `Loop` that the settings give exactly, so that no fit moves them.
    known_loop_fields: ClassVar[tuple[str, ...]]

    def __hash__(self) -> int:
        """Kernels and margins are cached by their law."""

    @property
    def limits(self) -> TuningLimits:
        """How far and how fast its gains may move."""

    def starting_log_gains(self, config: Config) -> Array:
        """Return θ at take-off."""

    def constants(self, config: Mapping[str, Any], record: Array | None = None) -> tuple[float, ...]:
        """Return the numbers that are not tuned, laid out as `CONSTANTS`: at take-off, or at a `record`."""

    def act(self, step: StepContext) -> Action:
        """Return this law's part of a control step."""

    def model_policy(self, model: ModelContext) -> Actuation:
        """Return what it commands in the tuner's model, and store the next `integral` of that model."""

    def arrived_command(self, filters: Filters, record: RecordedStep, loop: Loop) -> Actuation:
        """Return the thrust and the roll and pitch rates that the vehicle acted on during the last step."""

    def feedback_loop(self, loop: Loop, rate_gain_xy: Any) -> Loop:
        """Return the identified `loop` as the feedback meets it, under this Kʷ."""

    def stiffness(self, thrust_scale: float) -> float:
        """Return what the position gains are in effect multiplied by, on a vehicle of this thrust scale."""

    def attitude_integral(self, gains: Array, constants: Sequence[float]) -> tuple[Any, float]:
        """Return the attitude loop's integral gain over its proportional one, in xy and z (1/s)."""


def least_thrust(most_thrust: ca.SX) -> ca.SX:
    """The lowest command in flight: zero would stop the motors, and they could then give no torque."""
    return ca.fmin(0.15 * most_thrust, 0.25 * GRAVITY)
