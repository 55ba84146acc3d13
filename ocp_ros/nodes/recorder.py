"""The recorder node: writes the flight's folder. Whatever happens to it or its disk, the flight goes on."""

from __future__ import annotations

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.folder import FlightWriter, finish, new_folder
from ocp_ros.flights.gains import save_gains
from ocp_ros.flights.storage import as_input_error
from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.follower import SILENCE, FollowerNode
from ocp_ros.nodes.messages import ERROR, OK, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.timing import FIGURES
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.catalog.controller import GAIN_NAMES

OPTIONS = (
    Setting("folder", "", "The flight's folder; by default a new one in ./flights."),
    Setting("report", True, "Write the gains and the report on leaving."),
    Setting(
        "save_to", "", "The .yaml file of `save_gains`; by default one in the flight's folder.", live=True
    ),
)
SAVED_GAINS = "saved_gains.yaml"
_FLUSH_PERIOD = 0.5
_WHOLE_LAP = 0.97  # The last batch of a lap ends a little before the lap does.
_GROUND_SECONDS = 2.0  # So much is recorded of each wait on the ground, which can last for hours.


class RecorderNode(FollowerNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("recorder", (), OPTIONS, **ros)
        self.folder = Path(self.options["folder"] or new_folder(None, self.config["nominal.name"]))
        plant = {name: value for name, value in self.given.items() if name.startswith("plant.")}
        self.writer = FlightWriter(self.folder, {**self.config, **plant})
        self._log_gains: Array | None = None
        self._vehicle_flies_until = -math.inf
        self._record_until = math.inf
        self._lap, self._squares, self._count = -1.0, 0.0, 0
        self._failure: str | None = None
        self._error: str | None = None
        self.listen_table(topics.TUNING, lambda rows: self._keep(self.writer.add_updates, rows))
        self.listen_table(topics.TRUTH, lambda rows: self._keep(self.writer.add_truth, rows))
        self.listen_status(topics.EVENTS, lambda m: self.writer.add_event(messages.event_from_message(m)))
        self.listen_status(topics.STATUS, self._on_status)
        self.listen_status(topics.VEHICLE, self._on_vehicle)
        self.serve(topics.SAVE_GAINS, self._save_gains)
        self.every(_FLUSH_PERIOD, self._flush)

    def on_steps(self, rows: Array) -> None:
        self._log_gains = rows[-1, RECORD.wanted_log_gains]  # The tuned ones, even while comparing.
        if self._record_until == math.inf or rows[:, RECORD.thrust].any():
            self._record_until = time.monotonic() + _GROUND_SECONDS
        self._keep(self.writer.add_steps, rows)
        self._show_progress(rows)

    def _show_progress(self, rows: Array) -> None:
        """Log each lap's error as it ends."""
        lap, last = rows[-1, RECORD.lap], self._lap
        if math.floor(lap) != math.floor(last):
            if last % 1 > _WHOLE_LAP:
                error = length_text(math.sqrt(self._squares / self._count))
                self.get_logger().info(f"Lap {math.ceil(last)}: {error}")
            self._squares, self._count = 0.0, 0
        self._lap = max(lap, -1.0)
        offsets = rows[:, RECORD.position] - rows[:, RECORD.target_position]
        self._squares += np.vdot(offsets, offsets)
        self._count += len(rows)

    def _keep(self, add: Any, rows: Array) -> None:
        if time.monotonic() < max(self._record_until, self._vehicle_flies_until):
            add(rows)

    def _on_status(self, message: DiagnosticStatus) -> None:
        self._note_failure(Report.from_message(message).values.get("failure"))

    def _note_failure(self, failure: str | None) -> None:
        """Keep the first, which is the cause of the rest."""
        if failure and not self._failure:
            self._failure = failure
            self.writer.note(failure=failure)

    def _on_vehicle(self, message: DiagnosticStatus) -> None:
        values = Report.from_message(message).values
        self._vehicle_flies_until = time.monotonic() + SILENCE if values.get("flying") else -math.inf
        self.writer.note(**{name: values[name] for name in FIGURES if name in values})
        if "seed" in values:
            self.writer.note(seed=int(values["seed"]))
        if values.get("crashed"):
            self.writer.note(crashed=True)
        self._note_failure(values.get("fault"))

    def _flush(self) -> None:
        self.writer.flush()
        if self.writer.error != self._error:
            self._error = self.writer.error
            news = f"Not recording, {self._error}. The flight goes on." if self._error else "Recording again."
            self.tell("recorder", "disk", news)

    def _save_gains(self) -> tuple[bool, str]:
        if self._log_gains is None:
            return False, "No gains have arrived from the controller."
        path = Path(self.options["save_to"] or self.folder / SAVED_GAINS)
        if path.suffix.lower() not in (".yaml", ".yml"):
            return False, f"{path} must end in .yaml"
        gains = dict(zip(GAIN_NAMES, np.exp(self._log_gains), strict=True))
        with as_input_error(path):
            path = save_gains(path, gains, self.config["nominal.name"], self.folder.name)
        return True, f"Saved the gains to {path.absolute()}"

    def health(self) -> Report:
        return Report(ERROR if self._error else OK, self._error or f"Recording to {self.folder}")

    def busy(self) -> bool:
        return super().busy() or time.monotonic() < self._vehicle_flies_until

    def close(self) -> None:
        if self.config["crazyflie.uri"] and self._vehicle_flies_until > -math.inf:
            self.writer.note(crashed=True)  # Its node died in flight, so the firmware cut the motors.
        self.writer.close()
        if self.options["report"] and self._log_gains is not None:
            try:
                finish(self.folder)
                self.get_logger().info(f"The flight and its report are in {self.folder}")
            except InputError as error:
                self.get_logger().error(str(error))
                self.failed = True


def main() -> None:
    run(RecorderNode)


if __name__ == "__main__":
    main()
