"""A Crazyflie behind its arming gate, for use without a node."""

from __future__ import annotations

import time
from collections.abc import Callable

from ocp_ros.settings import Config
from ocp_ros.vehicles.backend import Deliver
from ocp_ros.vehicles.crazyflie.backend import CrazyflieBackend
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.steering import Steering
from ocp_ros.vehicles.gate import ArmingGate


class Bridge(ArmingGate):
    """Connects, and ticks by itself. Measurements go to `receive`, stamped on the clock `now`."""

    def __init__(
        self,
        config: Config,
        receive: Deliver = lambda measurement: None,
        now: Callable[[], float] = time.monotonic,
        steering: Callable[[Connection], Steering] = Steering,
    ) -> None:
        backend = CrazyflieBackend(config, now, steering)
        super().__init__(backend, config, receive, now)
        self.connection = backend.connection
        self.preflight = backend.preflight
        self.steering = backend.steering
        self.supervisor = backend.supervisor
        self.start()
