"""Hover above the start with the nose along +x, and see a goal outside the fence refused.

python examples/nice_hover.py        # a simulated vehicle, in lock step
python examples/nice_hover.py cf     # the vehicle that `ocp up` flies in the namespace cf
"""

import sys

from ocp_ros.quadrotor.mission import Commander
from ocp_sim.missions import connect

HEIGHT = 1.0  # m
HOVER_TIME = 5.0  # s


def fly(vehicle: Commander) -> None:
    """A goal that is refused leaves the flight as it was."""
    x, y, floor = vehicle.position
    print(vehicle.take_off(HEIGHT, duration=2.0).wait().message)
    print(vehicle.go_to((x, y, floor + HEIGHT), heading=0.0).wait().message)
    print(vehicle.go_to((0.0, 0.0, 10.0), relative=True).wait().message)
    vehicle.sleep(HOVER_TIME)
    print(vehicle.land(duration=2.0).wait().message)


if __name__ == "__main__":
    with connect(*sys.argv[1:]) as connected:
        fly(connected)
