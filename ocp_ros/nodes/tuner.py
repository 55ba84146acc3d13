"""The tuner node: step records in, gains out. The controller never waits for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import topics
from ocp_ros.nodes.follower import FollowerNode
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.tuner import Tuner
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.requirements import check_tuner

# No more batches than this wait. A tuner that cannot keep up skips steps, and never falls further behind.
_BACKLOG = 10
_HEARTBEAT = 0.25


class TunerNode(FollowerNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("tuner", ("tuner", "cost"), backlog=_BACKLOG, **ros)
        check_tuner(self.config)
        self.tuner = Tuner(self.config, prepare=True)
        self._publish = self.table_publisher(topics.TUNING)
        self._published = 0.0
        self._sequence, self._skipped = None, 0

    def on_steps(self, rows: Array) -> None:
        if self._sequence is not None:
            self._skipped += max(0, int(rows[0, RECORD.sequence] - self._sequence) - 1)
        self._sequence = rows[-1, RECORD.sequence]
        fresh = [self.tuner.step(row) is not None for row in rows]
        if any(fresh) or self.now() - self._published > _HEARTBEAT:
            self._publish(self.tuner.update.tobytes())
            self._published = self.now()
        self.drain(self.tuner.events)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        check_tuner(config)
        self.tuner.configure(config)

    def health(self) -> Report:
        if not self.hears_controller():
            return Report(WARN, "No steps are arriving from the controller.")
        activity = Activity(int(self.tuner.update[UPDATE.activity]))
        return Report(
            OK, activity.sentence, {"method": self.config["tuner.method"], "skipped": self._skipped}
        )


def main() -> None:
    run(TunerNode)


if __name__ == "__main__":
    main()
