"""The tuner node: step records in, gains out. The controller never waits for it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import topics
from ocp_ros.nodes.follower import FollowerNode
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE, Activity
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.interlocks import objection_to_tuner

# No more batches than this wait. A tuner that cannot keep up skips steps, and never falls further behind.
_BACKLOG = 10
_HEARTBEAT = 0.25  # s between updates that change nothing, so that the controller knows the tuner is there.
_STATE_PERIOD = 0.2  # s


class TunerNode(FollowerNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("tuner", ("tuner", "cost"), backlog=_BACKLOG, **ros)
        with self.starting("Compiling the tuner. The first run can take a minute."):
            self.tuner = Tuner(self.config, prepare=True)
        self._vehicle_is_real = True  # Until it says that it is not.
        self._published = -math.inf
        self._sequence: float | None = None
        self._skipped = 0
        self._publish_update = self.table_publisher(topics.TUNING)
        self._state = self.publisher(topics.TUNER_STATE)
        self.listen_status(topics.VEHICLE, self._on_vehicle)
        self.every(_STATE_PERIOD, self._publish_state)

    def on_steps(self, rows: Array) -> None:
        if self._sequence is not None:
            self._skipped += max(0, int(rows[0, RECORD.sequence] - self._sequence) - 1)
        self._sequence = rows[-1, RECORD.sequence]
        updated = [self.tuner.step(row) is not None for row in rows]
        if any(updated) or self.now() - self._published > _HEARTBEAT:
            self._publish_update(self.tuner.update.tobytes())
            self._published = self.now()
        self.drain(self.tuner.events)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        objection = objection_to_tuner(config["tuner.method"], config, self._vehicle_is_real)
        if objection and "tuner.method" in changes:
            raise InputError(objection)
        self.tuner.configure(config)

    def health(self) -> Report:
        if not self.hears_controller():
            return Report(WARN, "No steps are arriving from the controller.")
        update = UPDATE.split(self.tuner.update.tolist())
        activity = Activity(int(update.activity))
        peaks = zip(LOOPS, update.peak_sensitivity, strict=True)
        values = {
            "method": self.config["tuner.method"],
            "activity": activity.name.lower(),
            "skipped": self._skipped,
            "loop_measured": bool(update.measured),
            "delay_s": update.delay,
            "motor_lag_s": update.motor_lag,
            "rate_gain_per_s": update.rate_gain,
            **{f"peak_sensitivity.{loop}": peak for loop, peak in peaks},
            **{f"gains.{name}": gain for name, gain in by_name(self.tuner.update[UPDATE.log_gains]).items()},
        }
        return Report(OK, activity.sentence, values)

    def _on_vehicle(self, message: DiagnosticStatus) -> None:
        self._vehicle_is_real = Report.from_message(message).values.get("simulated") is not True

    def _publish_state(self) -> None:
        if self._state.get_subscription_count():
            self._state.publish(self.health().to_message(self.get_name(), self.graph))


def main() -> None:
    run(TunerNode)


if __name__ == "__main__":
    main()
