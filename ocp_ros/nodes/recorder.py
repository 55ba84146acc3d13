"""The recorder node: writes each flight's folder. Whatever happens to it or its disk, the flight goes on."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.folder import finish, new_folder
from ocp_ros.flights.gains import origin_of, save_gains
from ocp_ros.flights.provenance import SIMULATED, Provenance
from ocp_ros.flights.run import OF_THE_VEHICLE, FlightWriter, RunWriter
from ocp_ros.flights.storage import as_input_error
from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.follower import SILENCE, FollowerNode
from ocp_ros.nodes.messages import ERROR, OK, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.timing import FIGURES
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.onboard.filter_values import FACTS as FILTER_FACTS
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError, Setting

OPTIONS = (
    Setting("folder", "", "The first flight's folder; by default a new one in ./flights."),
    Setting("report", True, "Write the gains and the report after each flight."),
    Setting(
        "save_to", "", "The .yaml file of `save_gains`; by default one in the flight's folder.", live=True
    ),
)
SAVED_GAINS = "saved_gains.yaml"
_FLUSH_PERIOD = 0.5  # s: the most that a killed recorder loses, besides what was on its way.
_GROUND_SECONDS = 2.0  # So much is recorded of each wait on the ground, which can last for hours.


class RecorderNode(FollowerNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("recorder", (), OPTIONS, **ros)
        first_folder = Path(self.options["folder"] or new_folder(None, self.config["nominal.name"]))
        plant = {name: value for name, value in self.given.items() if name.startswith("plant.")}
        self._run = RunWriter(first_folder, {**self.config, **plant}, self._show_lap, self._report_on)
        self._reporter = ThreadPoolExecutor(max_workers=1)  # A long flight's report takes seconds.
        self._reported: Path | None = None  # The flight that was last reported on after its landing.
        self._last_step: Array | None = None
        self._vehicle_flies_until = -math.inf
        self._record_until = math.inf
        self._disk_error: str | None = None
        self.listen_table(topics.TUNING, lambda rows: self._keep(self.writer.add_updates, rows))
        self.listen_table(topics.TRUTH, lambda rows: self._keep(self.writer.add_truth, rows))
        self.listen_status(topics.EVENTS, lambda m: self._run.add_event(messages.event_from_message(m)))
        self.listen_status(topics.STATUS, self._on_status)
        self.listen_status(topics.VEHICLE, self._on_vehicle)
        self.serve(topics.SAVE_GAINS, self._save_gains)
        self.every(_FLUSH_PERIOD, self._flush)

    @property
    def writer(self) -> FlightWriter:
        """The present flight's."""
        return self._run.writer

    def on_steps(self, rows: Array) -> None:
        self._last_step = rows[-1].copy()
        if self._record_until == math.inf or rows[:, RECORD.thrust].any():
            self._record_until = time.monotonic() + _GROUND_SECONDS
        self._keep(self._run.add_steps, rows)

    def health(self) -> Report:
        if self._disk_error:
            return Report(ERROR, self._disk_error)
        return Report(OK, f"Recording to {self.writer.folder}")

    def busy(self) -> bool:
        return super().busy() or time.monotonic() < self._vehicle_flies_until

    def close(self) -> None:
        is_aircraft = Provenance.of(self._run.settings, self.writer.facts).where != SIMULATED
        if is_aircraft and self._vehicle_flies_until > -math.inf:
            self.writer.note(crashed=True)  # Its node died in flight, so the firmware cut the motors.
        self.writer.close()
        if self._last_step is not None:
            self._report_on(self.writer.folder)
        self._reporter.shutdown()

    @property
    def _recording(self) -> bool:
        return time.monotonic() < max(self._record_until, self._vehicle_flies_until)

    def _keep(self, add: Callable[[Array], None], rows: Array) -> None:
        if self._recording:
            add(rows)

    def _show_lap(self, number: int, error: float) -> None:
        self.get_logger().info(f"Lap {number}: {length_text(error)} by the estimate")

    def _on_status(self, message: DiagnosticStatus) -> None:
        values = Report.from_message(message).values
        # A take-off's steps can overtake a status from before it, which has the last flight's failure.
        from_before = self._run.flying and not values.get("airborne")
        if not (from_before and values.get("failure") == self._run.previous_failure):
            self._note_failure(values.get("failure"))

    def _note_failure(self, failure: str | None) -> None:
        """Keep a flight's first, which is the cause of the rest."""
        if failure and not self.writer.facts.get("failure"):
            self.writer.note(failure=failure)

    def _on_vehicle(self, message: DiagnosticStatus) -> None:
        values = Report.from_message(message).values
        self._vehicle_flies_until = time.monotonic() + SILENCE if values.get("flying") else -math.inf
        self.writer.note(**{name: values[name] for name in (*FIGURES, *OF_THE_VEHICLE) if name in values})
        if values.get("flying"):  # The vehicle's filter is put back once it has landed.
            self.writer.note(**{name: values.get(name) for name in FILTER_FACTS})
        if "seed" in values:
            self.writer.note(seed=int(values["seed"]))
        if values.get("battery_v") and self._last_step is not None:
            self._run.add_battery(self._last_step[RECORD.time], values["battery_v"])
        if values.get("crashed"):
            self.writer.note(crashed=True)
        self._note_failure(values.get("fault"))

    def _flush(self) -> None:
        self.writer.flush()
        if self.writer.error != self._disk_error:
            self._disk_error = self.writer.error
            news = f"Not recording, {self._disk_error}. The flight goes on."
            self.tell("recorder", "disk", news if self._disk_error else "Recording again.")
        if self._run.has_landed and not self._recording and self._reported != self.writer.folder:
            self._reported = self.writer.folder
            self._report_on(self.writer.folder)

    def _report_on(self, folder: Path) -> None:
        if self.options["report"]:
            self._reporter.submit(self._finish, folder)

    def _finish(self, folder: Path) -> None:
        try:
            finish(folder)
        except Exception as error:  # The thread would swallow it.
            self.get_logger().error(str(error) if isinstance(error, InputError) else repr(error))
            self.failed = True
        else:
            self.get_logger().info(f"The flight and its report are in {folder}")

    def _save_gains(self) -> tuple[bool, str]:
        if self._last_step is None:
            return False, "No gains have arrived from the controller."
        path = Path(self.options["save_to"] or self.writer.folder / SAVED_GAINS)
        if path.suffix.lower() not in (".yaml", ".yml"):
            return False, f"{path} must end in .yaml"
        settings = self._run.settings
        with as_input_error(path):
            path = save_gains(
                path,
                by_name(self._last_step[RECORD.wanted_log_gains]),  # The tuned ones, even while comparing.
                settings["nominal.name"],
                self.writer.folder.name,
                origin=origin_of(settings, self.writer.facts),
                settings={"tuner.pinned": settings["tuner.pinned"]},
            )
        return True, f"Saved the gains to {path.absolute()}"


def main() -> None:
    run(RecorderNode)


if __name__ == "__main__":
    main()
