"""The controller that a set of settings asks for."""

from __future__ import annotations

from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.onboard.setpoint_controller import SetpointController
from ocp_ros.quadrotor.onboard.starting_gains import vet_starting_gains
from ocp_ros.settings import Config


def make_controller(config: Config) -> Controller:
    """Return the controller for the law that `onboard.controller` names, on gains that can fly if any can."""
    start = vet_starting_gains(config).log_gains
    if law_for(config).runs_on_board:
        return SetpointController(config, start)
    return Controller(config, start=start)
