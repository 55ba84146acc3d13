"""What the tuner asks of a way of moving the gains, and the one that leaves them alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.learner import Learner
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.records import Activity
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import GAIN_NAMES

INTERVAL = 0.1  # s between decisions.
LEARNING = (Activity.LEARNING, Activity.CONVERGED, Activity.SLOW_RATE_LOOP)
# On the squares of the errors and of the feedback's effort, in SI units, for the model with delay and lag.
LAGGED_COST_WEIGHTS = {"position": 1.0, "velocity": 1e-3, "rate": 4e-5, "thrust": 4e-6, "torque": 1e-9}


class Conditions(NamedTuple):
    """What the tuner knows at a decision."""

    time: float
    forbidden: Activity | None  # Why the user or the flight's phase allows no learning, if so.
    excited: bool  # Whether a moving reference or gusts give something to learn from.
    loop_is_known: bool  # Whether delay and lag have been measured,
    loop_is_current: bool  # and at the present mass.
    loops: Loops


class Method(Protocol):
    """One value of `tuner.method`."""

    cost_weights: dict[str, float]
    needs_loop: bool  # Whether delay and lag must be measured for it.
    learns_confidence: bool  # Whether the confidence in a forecast is learned beside it.
    update_period: float  # s between updates while it learns, besides the one at each decision.

    @property
    def log_gains(self) -> Array:
        """The gains that it proposes now."""

    def configure(self, config: Config) -> None:
        """Take the settings. A gain that they do not let it move stays where it is now."""

    def restart(self, log_gains: Array) -> None:
        """Start anew from these gains."""

    def drop_sensitivity(self) -> None:
        """Forget how the state depends on the gains, after a long gap in the records."""

    def note_rollback(self) -> None:
        """Take note that the guard has overruled it."""

    def observe(self, inputs: Array, activity: Activity, undisturbed: bool) -> None:
        """Take one record, laid out as `models.INPUTS`. It is `undisturbed` if no pause is in force."""

    def decide(self, conditions: Conditions, pauses: Pauses) -> Activity:
        """Do the slow part of its work, once in each `INTERVAL`, and return what it is doing."""

    def verify(self, loops: Loops) -> None:
        """Check the gains that `decide` has just chosen, before they are published."""


class FixedGains:
    """A `Method` that never moves a gain."""

    cost_weights = LAGGED_COST_WEIGHTS
    needs_loop = False
    learns_confidence = True
    update_period = math.inf

    def __init__(self) -> None:
        self.log_gains = np.zeros(len(GAIN_NAMES))

    def configure(self, config: Config) -> None:
        """No setting concerns it."""

    def restart(self, log_gains: Array) -> None:
        self.log_gains[:] = log_gains

    def drop_sensitivity(self) -> None:
        """It has none."""

    def note_rollback(self) -> None:
        """The gains were not its choice."""

    def observe(self, inputs: Array, activity: Activity, undisturbed: bool) -> None:
        """It learns nothing."""

    def decide(self, conditions: Conditions, pauses: Pauses) -> Activity:
        return Activity.FIXED

    def verify(self, loops: Loops) -> None:
        """It chose none."""


def hold_gains(learner: Learner, config: Config, also_tunable: Sequence[str] = ()) -> None:
    """Bound the gains that are pinned, or that this vehicle cannot tune, to their present values."""
    free = gains.mask([*config["nominal.tunable"], *also_tunable]) > gains.mask(config["tuner.pinned"])
    learner.lower[:] = np.where(free, gains.LOWER, learner.parameters)
    learner.upper[:] = np.where(free, gains.UPPER, learner.parameters)
