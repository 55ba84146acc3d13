"""Moved to `ocp_ros.quadrotor.tuning.tuner`."""

from ocp_ros.quadrotor.tuning.tuner import Tuner

__all__ = ["Tuner"]
