"""The tuners by name, each built from a `Problem` alone."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ocp_ros.learning.checks import instance
from ocp_ros.learning.episodic import DiffTune, Orpf
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.mgaps import Fixed, MGaps
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.safe.tuner import MAX_EXCURSION, MAX_SENSITIVITY, SafeTuner
from ocp_ros.settings import InputError, Setting

TUNERS: dict[str, Callable[..., Learner]] = {
    "guarded": SafeTuner,
    "mgaps": MGaps,
    "difftune": DiffTune,
    "orpf": Orpf,
    "fixed": Fixed,
}
METHOD = Setting("method", "guarded", "The tuner.", choices=tuple(TUNERS))
OPTIONS = {
    setting.name: setting
    for setting in (
        Setting("memory", 0, "Least number of steps that `guarded` judges parameters on.", low=0),
        Setting(
            "max_sensitivity", MAX_SENSITIVITY, "Largest peak sensitivity of `guarded`; 0 for any.", low=0
        ),
        Setting(
            "max_excursion",
            MAX_EXCURSION,
            "Largest excursion of `guarded`, as a multiple of the starting parameters'; 0 for any.",
            low=0,
        ),
        Setting("rate", 1e-3, "Learning rate of `mgaps`, `difftune` and `orpf`.", low=0),
        Setting("episode", 100, "Steps in an episode of `difftune` and `orpf`.", low=1),
        Setting("radius", 0.1, "Size of `orpf`'s perturbations.", low=1e-300),
        Setting("seed", 0, "Seed of `orpf`'s perturbations.", low=0),
    )
}


def make_tuner(problem: Problem, method: str = "guarded", **options: Any) -> Learner:
    """Return the compiled tuner of that name. `options` are its own, such as `mgaps`'s `rate`."""
    problem = instance("problem", problem, Problem)
    method = METHOD.check(method)
    return TUNERS[method](problem, **{name: _checked(method, name, value) for name, value in options.items()})


def options_of(method: str) -> list[str]:
    """Return the names of the options that a tuner takes."""
    return list(inspect.signature(TUNERS[method]).parameters)[1:]


def options_by_method(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Turn `{"mgaps.rate": "0.1"}` into `{"mgaps": {"rate": 0.1}}`."""
    options: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        method, _, name = key.partition(".")
        if method not in TUNERS:
            raise InputError(f"{key} is not a tuner's option, such as mgaps.rate or guarded.memory")
        options.setdefault(method, {})[name] = _checked(method, name, value)
    return options


def _checked(method: str, name: str, value: Any) -> Any:
    if name not in (known := options_of(method)):
        raise InputError(f"{method} has no option {name!r}; it has {', '.join(known) or 'none'}")
    if name == "radius" and np.ndim(value):  # One for each parameter.
        return np.array([OPTIONS[name].check(each) for each in value])
    return OPTIONS[name].check(value)
