"""A fleet's accepted gains as one block for crazyflies.yaml."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.flights.gains import GAINS_FILE
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.flights.provenance import REAL
from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie.crazyswarm import firmware_params


def block_to_paste(logs: Mapping[str, FlightLog], summaries: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Return the lines to add to each robot, or None if no vehicle's gains were accepted.

    An onboard controller's are `firmware_params`, which Crazyswarm2 writes. The cascade's stay in a file.
    """
    robots = {}
    for name, log in logs.items():
        summary = summaries[name]
        if summary.get("accepted") and not (summary["crashed"] or summary["failure"]):
            with suppress(InputError):  # Then it is listed among those that are left out.
                robots[name] = _entry(log, summary)
    if not robots:
        return None
    comments = ["Add each robot's lines to its entry in crazyflies.yaml."]
    if any(logs[name].provenance.where != REAL for name in robots):
        comments.append("Flown in SIMULATION ONLY, never on a vehicle.")
    if left_out := [name for name in summaries if name not in robots]:
        comments.append(f"No gains were accepted for {', '.join(left_out)}.")
    header = "".join(f"# {comment}\n" for comment in comments)
    return header + yaml.safe_dump(
        {"robots": robots}, sort_keys=False, allow_unicode=True, width=float("inf")
    )


def _entry(log: FlightLog, summary: Mapping[str, Any]) -> dict[str, Any]:
    if log.setting("onboard.controller") != "none":
        return yaml.safe_load(firmware_params(proven_parameters(log).parameters))
    gains = Path(summary["out"], GAINS_FILE)
    if not gains.exists():
        raise InputError(f"{gains} was not written")
    return {"ocp": {"gains": str(gains)}}
