"""A recording of a user's own robot while it is tuned: its steps, events and parameters, and a report."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.flights.folder import REPORT_FILE, new_folder
from ocp_ros.flights.robot_report import Overview, robot_report
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.flights.storage import write_atomically
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import instance
from ocp_ros.learning.learner import TunerEvent
from ocp_ros.learning.tuned_policy import TunedPolicy
from ocp_ros.settings import InputError

VERSION = 1
STEPS_FILE = "steps.csv"
EVENTS_FILE = "events.csv"
PARAMETERS_FILE = "parameters.yaml"
SUMMARY_FILE = "summary.json"
_BLOCK = 100  # Steps that are written together. A process that is killed loses no more.


class RobotRecorder:
    """Call its `step` in place of the policy's, in a `with` block. `folder` is a new one inside `out`.

    A disk that fails ends the recording, with a warning, and never the robot's loop.
    """

    def __init__(self, policy: TunedPolicy, out: str | Path | None = None, name: str = "robot") -> None:
        self.policy = instance("policy", policy, TunedPolicy)
        self.folder = new_folder(out, name)
        self.failure = ""
        self._name = name
        problem = policy.problem
        self._overview = Overview(problem.names, policy.parameters.copy())
        self._events: list[TunerEvent] = []
        self._events_seen = policy.tuner.event_count
        self._rows: list[list[float]] = []
        self._count = 0
        columns = ["step", "cost", *(f"parameters.{each}" for each in problem.names)]
        for part in ("state", "inputs", "action"):
            columns += [f"{part}.{index}" for index in range(getattr(problem, part).numel())]
        with self._writing():
            write_csv(self.folder / STEPS_FILE, columns, [])
        self._save_state()

    def __enter__(self) -> RobotRecorder:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def step(self, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        """Return the policy's action, and record the step."""
        policy = self.policy
        action = policy.step(state, inputs)
        self.add(policy.cost, policy.used_parameters, policy.tuner.state, policy.tuner.inputs, action)
        return action

    def add(self, cost: float, parameters: Array, state: Array, inputs: Array, action: Array) -> None:
        """Record a step that the caller has taken."""
        self._rows.append([self._count, cost, *np.concatenate([parameters, state, inputs, action]).tolist()])
        self._count += 1
        tuner = self.policy.tuner
        for event in tuner.events_since(self._events_seen):
            self._events.append(TunerEvent(self._count, event.kind, event.message))
        self._events_seen = tuner.event_count
        if len(self._rows) == _BLOCK:
            self._flush()

    def close(self) -> None:
        """Write the last steps, the events, the parameters and the report."""
        self._flush()
        self._save_state()
        page = robot_report(self._name, self._overview, self._events, self.policy.tuner)
        with self._writing():
            write_atomically(self.folder / REPORT_FILE, page.encode())

    def _flush(self) -> None:
        rows = self._rows
        self._rows = []
        if not rows:
            return
        self._overview.add(np.array(rows)[:, : 2 + len(self._overview.names)])
        if not self.failure:
            with self._writing(), (self.folder / STEPS_FILE).open("a", newline="") as file:
                file.writelines(",".join(map(repr, row)) + "\r\n" for row in rows)

    def _save_state(self) -> None:
        tuner = self.policy.tuner
        figures = {name: value if np.isfinite(value) else None for name, value in tuner.figures().items()}
        summary = {"version": VERSION, "steps": self._count, **figures}
        with self._writing():
            tuner.save(self.folder / PARAMETERS_FILE)
            write_csv(self.folder / EVENTS_FILE, ("step", "kind", "message"), map(astuple, self._events))
            write_atomically(self.folder / SUMMARY_FILE, json.dumps(summary, indent=2).encode())

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            if not self.failure:
                self.failure = f"The recording in {self.folder} is incomplete: {error}"
                logging.getLogger("ocp_ros").warning(self.failure)
