"""The thesis's three tuners at their published settings, for any loop rate."""

from __future__ import annotations

import functools

import numpy as np

from ocp_ros.learning.episodic import DiffTune, Orpf
from ocp_ros.learning.mgaps import MGaps
from ocp_ros.quadrotor import thesis
from ocp_ros.quadrotor.tuning.models import published_problem
from ocp_ros.settings import Config

_KINDS = {"mgaps": MGaps, "difftune": DiffTune, "orpf": Orpf}
_problem = functools.cache(published_problem)


@functools.cache
def _template(method: str) -> MGaps:
    return _KINDS[method](_problem())


def published_tuner(method: str, config: Config) -> MGaps:
    """Return a new tuner. Its rate is set by `published_rate`."""
    tuner = _template(method).copy()
    if isinstance(tuner, (DiffTune, Orpf)):
        tuner.episode = round(config["tuner.episode"] * config["nominal.rate"])
    if isinstance(tuner, Orpf):
        tuner.radius, tuner.random = thesis.ORPF_RADIUS, np.random.default_rng(config["tuner.seed"])
    return tuner


def published_rate(config: Config) -> float:
    """Return the rate per step that learns as much in a second as the published one did at 500 Hz."""
    rate = thesis.ORPF_RATE if config["tuner.method"] == "orpf" else thesis.GRADIENT_RATE
    return float(rate * config["tuner.rate_scale"] / (config["nominal.rate"] * thesis.PERIOD))
