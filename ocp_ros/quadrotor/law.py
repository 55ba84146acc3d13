"""What the controller and the tuner need to know of the control law that flies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor import gains, policy
from ocp_ros.quadrotor.control import cascade
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.settings import Config

CONSTANTS = Layout(attitude_integral=2, own_gains=3, integral_limit=2)  # The `onboard.*` settings.


@dataclass(frozen=True)
class Law:
    """The cascade over the radio. `onboard.law` has the firmware's own laws, behind the same methods.

    A law holds no number of any one vehicle, so its kernels are built once.
    """

    largest_step: ClassVar[Array | float] = 0.14  # Of each log gain, in one step of the guarded tuner.
    # For each of `LOOPS`, the times `tuner.max_sensitivity` that it may keep where its starting gains had it.
    inherited = (0.0, 0.0, 0.0, 0.0)
    # The guard's back-off slows every loop, and the outer ones most: they must stay slower than the inner.
    back_off = (0.4, 0.55, 0.75, 0.82, 1.0)
    points = 24  # Frequencies in each band of the margins.
    gust_weight = 1.0  # On resisting disturbances that the flight has not shown.
    known: ClassVar[tuple[str, ...]] = ()  # Fields of `Loop` that the settings give, and no fit moves.
    uses_estimate = True  # Whether it cancels the estimated forces, and the lag of the reported velocity.

    @property
    def first_back_off(self) -> tuple[float, ...]:
        """What the guard tries first on the horizontal gains, in place of `back_off`."""
        return self.back_off

    @property
    def tolerated_gaps(self) -> float:
        """How many long gaps of the radio it takes, before the tuner keeps wider margins."""
        return math.inf

    def starting(self, config: Config) -> Array:
        """Return θ at take-off."""
        return gains.starting(config)

    def act(self, step: SimpleNamespace) -> cascade.Action:
        """Return this law's part of a control step."""
        return cascade.act(step)

    def policy(self, s: SimpleNamespace, feed: policy.FeedForward) -> tuple[ca.SX, ca.SX]:
        """Return thrust and rates in the model `s` of `tuning.models`, and advance its integral."""
        x, most = s.x, s.w.most_thrust * s.record.thrust_scale
        errors = (x.integral, x.position_error, x.velocity_error)
        s.filters.store("integral", policy.integrate(x.integral, x.position_error, s.w.dt, s.w.estimating))
        return policy.cascade(s.k, errors, s.attitude, s.record.target_heading, feed, most)[:2]

    def feedback(self, loop: Loop, rate_xy: Any) -> Loop:
        """Return the identified `loop` as the feedback meets it, under this rate gain."""
        return loop

    def weakest(self, loop: Loop) -> Loop:
        """Return the loop that the margins must hold for, given the one that small motions meet."""
        return loop

    def arrived(self, filters: Filters, record: SimpleNamespace, loop: Loop) -> tuple[ca.SX, ca.SX]:
        """Return the roll and pitch rates and the thrust that the vehicle was asked for in the last step."""
        rates = filters.previous("rate_command", record.rate_command[:2])
        thrust = filters.previous("thrust", record.thrust)
        return (
            filters.delay("rate_delay", rates, loop.delay, 5),
            filters.delay("thrust_delay", thrust, loop.delay, 2),
        )

    def stiffness(self, thrust_scale: float) -> float:
        """Return what the position gains are multiplied by, on a vehicle of this thrust scale."""
        return 1.0

    def attitude_integral(self, flown: Array, constants: Sequence[float]) -> tuple[Any, float]:
        """Return the attitude loop's integral gain over its proportional one, in xy and z."""
        return 0.0, 0.0

    def constants(self, config: Any) -> tuple[float, ...]:
        """Return the law's numbers that are not tuned, laid out as `CONSTANTS`."""
        return (0.0,) * CONSTANTS.size


CASCADE = Law()
