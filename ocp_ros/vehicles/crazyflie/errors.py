"""The error that means "the Crazyflie or its link failed us"."""

from ocp_ros.vehicles.errors import VehicleError


class LinkError(VehicleError):
    """The message is one line that names the cause and what to do; commands exit with status 1."""
