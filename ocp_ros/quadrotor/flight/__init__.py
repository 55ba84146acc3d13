"""A whole flight around the controller: phases, failsafes, preflight checks and the tuning procedure."""

from ocp_ros.quadrotor.flight.phase import Phase

__all__ = ["Phase"]
