"""Tune a controller while it flies. Exports load on first use, so that importing this is free."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "Autopilot": "quadrotor.autopilot",
    "Command": "quadrotor.signals",
    "Forecast": "quadrotor.signals",
    "Path": "quadrotor.trajectories.path",
    "Pose": "quadrotor.signals",
    "Reference": "quadrotor.signals",
    "State": "quadrotor.signals",
    "Problem": "learning.problem",
    "TunedPolicy": "learning.tuned_policy",
    "make_tuner": "learning.tuners",
    "GradientEstimator": "learning.estimators",
    "KalmanEstimator": "learning.estimators",
    "Robot": "learning.robot",
    "RobotRecorder": "flights.robot_recorder",
    "compare": "learning.comparison",
    "ControlProblem": "predictive.control_problem",
    "MPC": "predictive.mpc",
    "horizon_study": "predictive.horizon",
    "offline_optimum": "predictive.horizon",
    "LinearSystem": "predictive.linear",
    "ConfidenceMPC": "predictive.confidence",
    "prediction_power": "predictive.power",
    "series_power": "predictive.series_power",
    "InputError": "settings",
    "load_config": "settings",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
