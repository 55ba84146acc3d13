"""The sim node: the simulator's plant in real time, behind the same topics as a Crazyflie."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.process import run
from ocp_ros.nodes.vehicle import VehicleNode
from ocp_ros.quadrotor.mission import Watchdog
from ocp_ros.quadrotor.signals import Command, State
from ocp_ros.settings import Config, Setting
from ocp_sim import forecaster
from ocp_sim.plant.body import BODY
from ocp_sim.plant.onboard import make_plant
from ocp_sim.scenarios import DEFAULT_SCENARIO, load_scenario

OPTIONS = (
    Setting("seed", 0, "Seed of the noise, the gusts and the link.", "", 0, 2**32 - 1),
    Setting(
        "stamp_offset",
        0.0,
        "Added to the stamps: a change is a jump of the clock.",
        "s",
        -1e6,
        1e6,
        live=True,
    ),
)
# A late timer catches up, and the states in between are missed. Beyond this, simulated time stands still:
# a machine that stalls has not left a vehicle in the air.
_CATCH_UP = 0.03


class SimNode(VehicleNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("sim", ("plant",), OPTIONS, **ros)
        self.plant = make_plant(self.config, self.options["seed"])
        self.watchdog = Watchdog(self.config)
        self._clock_publisher = self.publisher(topics.CLOCK) if self.simulated_time else None
        self._publish_truth = self.table_publisher(topics.TRUTH)
        self._truth: list[float] = []
        self._publish_forecast = self.table_publisher(topics.FORECAST)
        self._position = self.plant.vehicle.body[BODY.position]
        self._most_steps = max(1, round(_CATCH_UP / self.plant.period))
        self._origin = 0.0 if self.simulated_time else self.now()  # The stamp of the plant's time zero.
        self._thrust = 0.0
        self.paced(self.plant.period, self._tick)

    def load(self, given: dict[str, Any]) -> Config:
        return load_scenario(given.pop("scenario", DEFAULT_SCENARIO), given.pop("vehicle", None), given)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        self.plant.configure(config)

    def on_command(self, command: Command) -> None:
        self.watchdog.feed(command, self.plant.time)

    def cut(self) -> None:
        self.watchdog.cut()

    def flying(self) -> bool:
        return not self.plant.crashed and (self._thrust > 0 or not self.plant.grounded)

    def condition(self) -> tuple[bool, str, dict[str, Any]]:
        crashed, fault = self.plant.crashed, self.watchdog.failure if self.watchdog.active else None
        reason = "The vehicle has crashed." if crashed else fault or ""
        figures = {"battery_v": self.plant.battery_v, "crashed": crashed, "fault": reason or None}
        return not reason, reason, figures | {"simulated": True, "seed": self.options["seed"]}

    def _tick(self, due: int) -> None:
        states = []
        for _ in range(min(due, self._most_steps)):
            states += self._step()
        if self._clock_publisher:
            self._clock_publisher.publish(Clock(clock=messages.to_stamp(self.plant.time)))
        if states:
            states[-1].time += self._origin + self.options["stamp_offset"]
            self.publish_state(states[-1], skipped=due - 1)

    def _step(self) -> list[State]:
        plant, watchdog = self.plant, self.watchdog
        # A vehicle that descends blind levels itself, by its own estimate.
        command = watchdog.command(plant.time, plant.truth.quaternion_xyzw if watchdog.blind else None)
        states, self._thrust = plant.step(command), command.thrust
        for state in states:
            watchdog.observe(state, plant.time)
        self._truth += (self._origin + plant.time, *self._position.tolist())
        return states

    def report(self) -> None:
        super().report()
        self.drain(self.watchdog.events, self._origin)
        self._publish_truth(np.array(self._truth).tobytes())
        self._truth.clear()
        if forecast := forecaster.forecast(self.plant, self._origin + self.options["stamp_offset"]):
            self._publish_forecast(np.column_stack([forecast.times, forecast.accelerations]).tobytes())


def main() -> None:
    run(SimNode)


if __name__ == "__main__":
    main()
