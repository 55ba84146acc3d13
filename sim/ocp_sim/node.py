"""The sim node: the simulator's plant in real time, behind the same gate and topics as a Crazyflie."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from rosgraph_msgs.msg import Clock

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.process import run
from ocp_ros.nodes.timing import paced
from ocp_ros.nodes.vehicle_node import DECKS, REPORT_PERIOD, VehicleNode
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.settings import Config, Setting
from ocp_ros.vehicles.backend import Measurement
from ocp_sim import forecaster
from ocp_sim.backend import SimulatedBackend
from ocp_sim.plant.onboard import FilterLink
from ocp_sim.scenarios import DEFAULT_SCENARIO, load_scenario

OPTIONS = (
    Setting("seed", 0, "Seed of the noise, the gusts and the link.", "", 0, 2**32 - 1),
    Setting("speed", 1.0, "Simulated seconds for each real one.", "", 0.1, 20),
    Setting("patience", 1.0, "How long simulated time waits for a stalled controller.", "s", 0, 60),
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
# s. So far may the simulator fall behind its timer, or the controller behind the simulator, and the states
# in between are missed. Beyond it simulated time stands still: a machine that stalls has crashed nothing.
_CATCH_UP = 0.03


class SimNode(VehicleNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("sim", ("plant",), OPTIONS, **ros)
        with self.starting("Compiling the simulator. The first run can take a minute."):
            origin = 0.0 if self.simulated_time else self.now()
            self.backend = SimulatedBackend(self.config, self.options["seed"], origin)
            self.attach(self.backend, self.backend.now)
        self.plant = self.backend.plant
        if not self.simulated_time:
            self.backend.origin = self.now()
        self._most_steps = max(1, round(_CATCH_UP / self.plant.period))
        self._lost_periods = 0  # Since the last state. They count as missed.
        self._truth: list[float] = []
        self._clock_publisher = self.publisher(topics.CLOCK) if self.simulated_time else None
        self._publish_truth = self.table_publisher(topics.TRUTH)
        self._publish_forecast = self.table_publisher(topics.FORECAST)
        if self.config["plant.sensing"] in DECKS:
            self.tune_filter(FilterLink(self.config, self.plant))
        self.serve(topics.RESET, self._reset)
        self.between_cycles(REPORT_PERIOD, self._publish_truth_and_forecast)
        interval = self.plant.period / self.options["speed"]
        self.every(interval, paced(interval, self._tick))

    def load(self, given: dict[str, Any]) -> Config:
        return load_scenario(given.pop("scenario", DEFAULT_SCENARIO), given.pop("vehicle", None), given)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        self.plant.configure(config)

    def on_measurement(self, measurement: Measurement) -> None:
        self.link.add(measurement)  # All of one tick's go together.

    def _publish_truth_and_forecast(self) -> None:
        if self._truth:
            self._publish_truth(np.array(self._truth).tobytes())
            self._truth.clear()
        if forecast := forecaster.forecast(self.plant, self.backend.origin + self.link.stamp_offset):
            self._publish_forecast(np.column_stack([forecast.times, forecast.accelerations]).tobytes())

    def close(self) -> None:
        self._publish_truth_and_forecast()
        super().close()

    def _tick(self, due: int) -> None:
        steps = 0 if self._waits_for_controller() else min(due, self._most_steps)
        self._lost_periods += due - steps
        if not steps:
            return
        for _ in range(steps):
            self.gate.tick()
            self.backend.step()
            self._truth += (self.backend.now(), *self.plant.position.tolist())
        if self._clock_publisher:
            self._clock_publisher.publish(Clock(clock=messages.to_stamp(self.plant.time)))
        self.link.stamp_offset = self.options["stamp_offset"]
        self.link.flush(self._lost_periods)
        self._lost_periods = 0

    def _waits_for_controller(self) -> bool:
        is_behind = self.link.timing.unanswered >= self._most_steps
        return is_behind and self.gate.flying and self.link.silence < self.options["patience"]

    def _reset(self) -> Reply:
        if self.gate.airborne:
            return False, "The vehicle is flying: land or stop it first."
        self.stop()  # The controller may still be trying to bring a wreck down.
        self.backend.reset()
        self.tell("user", "reset", "The vehicle stands at its start again.")
        return True, "The vehicle stands at its start again."


def main() -> None:
    run(SimNode)


if __name__ == "__main__":
    main()
