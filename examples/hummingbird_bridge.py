"""A bridge for a vehicle of your own. RotorPy's Hummingbird stands in for the hardware.

    pip install rotorpy
    python examples/hummingbird_bridge.py --ros-args -r __ns:=/cf -p vehicle:=examples/hummingbird.yaml &
    ocp up --own-vehicle --vehicle examples/hummingbird.yaml --duration 20

Put your vehicle's driver in the place of `Hardware`. The node that `run_vehicle` makes adds the arming
gate, the preflight checks and the watchdog, which lands the vehicle if the controller falls silent.
"""

import threading

import numpy as np
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

from ocp_ros import State
from ocp_ros.nodes.vehicle_node import run_vehicle
from ocp_ros.quadrotor.mission import Check
from ocp_ros.vehicles.backend import Backend, VehicleStatus

PERIOD = 0.01  # s between states.
RATE_GAIN = 40.0  # 1/s, of the vehicle's own rate loop.
LEVEL_GAIN = 6.0  # 1/s, of its own attitude loop.
GRAVITY = np.array([0.0, 0.0, -9.81])


class Hardware:
    """A vehicle that takes a thrust in N and body rates in rad/s, and reports its state from a thread."""

    def __init__(self, now):
        self.thrust = 0.0
        self.body_rates = np.zeros(3)
        self.state = {name: np.zeros(3) for name in ("x", "v", "w", "wind")}
        self.state |= {"q": np.array([0.0, 0.0, 0.0, 1.0]), "rotor_speeds": np.zeros(4)}
        self.switched_off = threading.Event()
        self._now = now
        parameters = {**quad_params, "k_w": RATE_GAIN}
        self._vehicle = Multirotor(parameters, control_abstraction="cmd_ctbr", enable_ground=True)

    def run(self, report):
        time = self._now()
        while not self.switched_off.wait(time + PERIOD - self._now()):
            time += PERIOD
            velocity = self.state["v"].copy()
            control = {"cmd_thrust": self.thrust, "cmd_w": self.body_rates}
            self.state = state = self._vehicle.step(self.state, control, PERIOD)
            acceleration = (state["v"] - velocity) / PERIOD
            accelerometer = Rotation.from_quat(state["q"]).apply(acceleration - GRAVITY, inverse=True)
            report(State(time, state["x"], state["v"], state["q"], state["w"], accelerometer))


class Hummingbird(Backend):
    is_real = True  # So that this rehearsal meets the interlocks that the real one would.

    def __init__(self, config, now):
        self._mass = config["nominal.mass"]
        self._hardware = Hardware(now)

    def start(self, deliver):
        threading.Thread(target=self._hardware.run, args=[deliver], daemon=True).start()

    def check(self, config, cancelled):
        return [Check("link", True, "connected")]

    def arm(self, cancelled):
        """This vehicle is always armed. Yours might send a request here, and wait for it to be granted."""

    def send(self, command):
        self._hardware.thrust = command.thrust * self._mass
        self._hardware.body_rates = np.array(command.body_rates)

    def level(self, command, for_good):
        """A real vehicle would be put in its own angle mode. This one has none, so here is that loop."""
        _, pitch, roll = Rotation.from_quat(self._hardware.state["q"]).as_euler("ZYX")
        wanted_roll, wanted_pitch = (0.0, 0.0) if command.tilt is None else command.tilt
        self._hardware.thrust = command.thrust * self._mass
        self._hardware.body_rates = LEVEL_GAIN * np.array([wanted_roll - roll, wanted_pitch - pitch, 0.0])

    def stop(self):
        self._hardware.thrust = 0.0
        self._hardware.body_rates = np.zeros(3)

    def status(self):
        return VehicleStatus()

    def close(self):
        self._hardware.switched_off.set()


if __name__ == "__main__":
    run_vehicle("hummingbird", Hummingbird)
