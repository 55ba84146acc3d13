"""Every setting of the product, a module to a subject. The simulator declares `plant.*` itself."""

from ocp_ros.settings.catalog import (
    controller,
    crazyflie,
    fleet,
    flight,
    logbook,
    onboard,
    trajectory,
    tuner,
    vehicle,
)

SETTINGS = (
    *vehicle.SETTINGS,
    *controller.SETTINGS,
    *tuner.SETTINGS,
    *trajectory.SETTINGS,
    *flight.SETTINGS,
    *crazyflie.SETTINGS,
    *onboard.SETTINGS,
    *fleet.SETTINGS,
    *logbook.SETTINGS,
)
