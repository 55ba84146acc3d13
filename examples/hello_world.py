"""Take off, hover for five seconds, and land.

python examples/hello_world.py        # a simulated vehicle, in lock step
python examples/hello_world.py cf     # the vehicle that `ocp up` flies in the namespace cf
"""

import sys

from ocp_ros.quadrotor.mission import Commander
from ocp_sim.missions import connect

HEIGHT = 1.0  # m
CLIMB_TIME = 2.5  # s, up and down alike.
HOVER_TIME = 5.0  # s


def fly(vehicle: Commander) -> None:
    """Each call returns at once, so the script keeps the time itself."""
    vehicle.take_off(HEIGHT, CLIMB_TIME)
    vehicle.sleep(CLIMB_TIME + HOVER_TIME)
    print("Hovering at ({:.2f}, {:.2f}, {:.2f}) m.".format(*vehicle.position))
    landing = vehicle.land(CLIMB_TIME)
    print(landing.wait().message)


if __name__ == "__main__":
    with connect(*sys.argv[1:]) as connected:
        fly(connected)
