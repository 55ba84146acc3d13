"""A simulated weather service: it knows the plant's wind ahead of time, and can be made to get it wrong."""

from __future__ import annotations

import numpy as np

from ocp_ros.quadrotor.signals import Forecast
from ocp_sim.plant import Plant, Wind

PERIOD = 0.1  # s between forecasts.

_AHEAD = np.arange(-0.1, 0.7, 0.02)  # s from the time of issue: more than the controller looks ahead.
_LATENESS = 1.0  # s by which a `late` forecast is wrong: the gusts' default correlation time.
_OTHER_WEATHER = 2**32  # Added to the seed, which no flight's own seed reaches.


def forecast(plant: Plant, origin: float = 0.0) -> Forecast | None:
    """Return what `plant.forecast` says to deliver now. `origin` is the stamp of the plant's time zero."""
    config = plant.vehicle.config
    kind = config["plant.forecast"]
    if kind == "none":
        return None
    now = plant.time
    wind = plant.wind
    start, end = config["plant.forecast_spoiled"]
    if kind == "useless" or start <= now < end:
        wind = Wind(config, plant.vehicle.seed + _OTHER_WEATHER)
    times = now + _AHEAD - (kind == "late") * _LATENESS
    force = wind.force(times, np.tile(plant.position, (len(times), 1)))
    carrying = not 0 < config["plant.payload_drop"] <= now
    mass = config["plant.mass"] + carrying * config["plant.payload"]
    return Forecast(origin + times, (-force if kind == "reversed" else force) / mass)
