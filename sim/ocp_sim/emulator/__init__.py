"""A simulated Crazyflie that speaks the firmware's protocol.

It is written from the firmware's behaviour, in the firmware's own units and signs, and imports nothing from
`ocp_ros.vehicles.crazyflie` or cflib: a sign error on one side cannot cancel the same error on the other.
"""

from ocp_sim.emulator.faults import FAULTS, Fault
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.server import Emulator
from ocp_sim.emulator.shared_radio import RadioShare

__all__ = ["FAULTS", "Emulator", "Fault", "Model", "RadioShare"]
