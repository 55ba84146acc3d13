"""A whole flight around the controller: phases, failsafes, preflight checks and the tuning procedure."""

from ocp_ros.quadrotor.mission.checks import Check, check_trajectory
from ocp_ros.quadrotor.mission.commander import Commander, Ticket
from ocp_ros.quadrotor.mission.flight import Flight
from ocp_ros.quadrotor.mission.goals import FlyPath, Goal, GoTo, Land, Outcome, Progress, TakeOff
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import TuningResult, compare_laps
from ocp_ros.quadrotor.mission.watchdog import Watchdog

__all__ = [
    "Check",
    "Commander",
    "Flight",
    "FlyPath",
    "GoTo",
    "Goal",
    "Land",
    "Outcome",
    "Phase",
    "Progress",
    "TakeOff",
    "Ticket",
    "TuningResult",
    "Watchdog",
    "check_trajectory",
    "compare_laps",
]
