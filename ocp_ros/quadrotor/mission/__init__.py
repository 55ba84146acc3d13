"""A whole flight around the controller: phases, failsafes, preflight checks and the tuning procedure."""

from ocp_ros.quadrotor.mission.checks import Check, check_trajectory
from ocp_ros.quadrotor.mission.flight import Flight
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning import Comparison, compare_laps
from ocp_ros.quadrotor.mission.watchdog import Watchdog

__all__ = [
    "Check",
    "Comparison",
    "Flight",
    "Phase",
    "Watchdog",
    "check_trajectory",
    "compare_laps",
]
