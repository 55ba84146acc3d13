"""The simulated vehicle and its radio link. It shares no model code with the tuner."""

from ocp_sim.plant.plant import Plant
from ocp_sim.plant.vehicle import Vehicle
from ocp_sim.plant.wind import Wind

__all__ = ["Plant", "Vehicle", "Wind"]
