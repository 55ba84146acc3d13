"""Fly a figure-8 forwards, then backwards at half the speed. The gains are tuned all the while.

python examples/figure8.py        # a simulated vehicle, in lock step
python examples/figure8.py cf     # the vehicle that `ocp up` flies in the namespace cf
"""

import sys

from ocp_ros.quadrotor.mission import Commander
from ocp_sim.missions import connect

PATH = "figure8"  # Or the name of a Crazyswarm file, or of a list of waypoints.
HEIGHT = 1.0  # m


def fly(vehicle: Commander) -> None:
    """Wait for each goal, and say how it ended."""
    print(vehicle.take_off(HEIGHT, duration=2.0).wait().message)
    print(vehicle.fly_path(PATH, laps=2).wait().message)
    print(vehicle.fly_path(PATH, time_scale=2.0, reverse=True).wait().message)
    print(vehicle.land(duration=2.0).wait().message)


if __name__ == "__main__":
    with connect(*sys.argv[1:]) as connected:
        fly(connected)
