"""The thesis's three tuners at their published settings, for any loop rate."""

from __future__ import annotations

import functools

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.episodic import DiffTune, Orpf
from ocp_ros.learning.mgaps import MGaps
from ocp_ros.quadrotor import thesis
from ocp_ros.quadrotor.records import Activity
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.quadrotor.tuning.method import LEARNING, Conditions, hold_gains
from ocp_ros.quadrotor.tuning.models import published_problem
from ocp_ros.quadrotor.tuning.pauses import Pauses
from ocp_ros.settings import Config

_LEARNERS = {"mgaps": MGaps, "difftune": DiffTune, "orpf": Orpf}
_problem = functools.cache(published_problem)


@functools.cache
def _template(name: str) -> MGaps:
    return _LEARNERS[name](_problem())


class PublishedMethod:
    """A `Method` that moves the gains at every record, with no regard for margins."""

    cost_weights = thesis.COST_WEIGHTS
    needs_loop = False
    learns_confidence = False
    update_period = 0.02  # s: often enough that the controller flies nearly the gains of each step.

    def __init__(self, name: str, config: Config) -> None:
        self._learner = _template(name).copy()
        self._published_rate = thesis.ORPF_RATE if name == "orpf" else thesis.GRADIENT_RATE
        if isinstance(self._learner, (DiffTune, Orpf)):
            self._learner.episode = round(config["tuner.episode"] * config["nominal.rate"])
        if isinstance(self._learner, Orpf):
            self._learner.radius = thesis.ORPF_RADIUS
            self._learner.random = np.random.default_rng(config["tuner.seed"])

    @property
    def log_gains(self) -> Array:
        return self._learner.parameters

    def configure(self, config: Config) -> None:
        """Learn as much in a second as the published rate did at 500 Hz."""
        steps_per_published_step = config["nominal.rate"] * thesis.PERIOD
        self._learner.rate = self._published_rate * config["tuner.rate_scale"] / steps_per_published_step
        hold_gains(self._learner, config)

    def restart(self, log_gains: Array) -> None:
        self._learner.reset(log_gains)

    def drop_sensitivity(self) -> None:
        self._learner.reset()

    def note_rollback(self) -> None:
        """As published, it learns nothing from one."""

    def observe(self, inputs: Array, activity: Activity, undisturbed: bool) -> None:
        if activity in LEARNING:
            self._learner.inputs[...] = inputs
            self._learner.step(self._learner.state)

    def decide(self, conditions: Conditions, pauses: Pauses) -> Activity:
        """As published, only a person stops it."""
        if conditions.forbidden is not None:
            return conditions.forbidden
        if pauses.cause(conditions.time) == Activity.OVERRULED:
            return Activity.OVERRULED
        return Activity.LEARNING

    def verify(self, loops: Loops) -> None:
        """As published, it checks nothing."""
