"""Moved to `ocp_ros.quadrotor.factory`."""

from ocp_ros.quadrotor.factory import make_controller

__all__ = ["make_controller"]
