"""A whole flight around the controller: phases, failsafes, preflight checks and the tuning procedure."""

from ocp_ros.quadrotor.flight.checks import Check, check_trajectory
from ocp_ros.quadrotor.flight.flight import Flight
from ocp_ros.quadrotor.flight.phase import Phase
from ocp_ros.quadrotor.flight.tuning import Comparison, compare_laps
from ocp_ros.quadrotor.flight.watchdog import Watchdog

__all__ = [
    "Check",
    "Comparison",
    "Flight",
    "Phase",
    "Watchdog",
    "check_trajectory",
    "compare_laps",
]
