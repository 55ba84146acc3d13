"""The controller that a set of settings asks for."""

from __future__ import annotations

from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.onboard.setpoint_controller import SetpointController
from ocp_ros.settings import Config


def make_controller(config: Config) -> Controller:
    """Return the controller for the law that `onboard.controller` names."""
    return SetpointController(config) if law_for(config).runs_on_board else Controller(config)
