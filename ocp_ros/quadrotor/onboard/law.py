"""Moved to `ocp_ros.quadrotor.laws.firmware`."""

from ocp_ros.quadrotor.laws.firmware import MAX_COUNTS

__all__ = ["MAX_COUNTS"]
