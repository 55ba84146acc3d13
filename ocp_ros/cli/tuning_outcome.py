"""What `ocp tune` prints and leaves on disk after one vehicle's tuning flight."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from ocp_ros.cli.result import Result
from ocp_ros.flights import console
from ocp_ros.flights.gains import GAINS_FILE
from ocp_ros.quadrotor.mission.tuning_result import Outcome

# Such a tuning has failed. One that is merely no better has not.
_REJECTED = (Outcome.OSCILLATED, Outcome.INACCURATE)


def tuning_outcome(summary: dict[str, Any]) -> Result:
    """Say how a tuning flight's gains compare, and leave a file of gains only if they were accepted."""
    unmeasured = dict.fromkeys(("outcome", "before_rms_error_m", "after_rms_error_m"))
    summary = unmeasured | summary
    if not (summary["outcome"] or summary["failure"]):
        summary["failure"] = "The flight ended before the result was measured."
    gains_file = Path(summary["out"], GAINS_FILE)
    summary["better"] = summary["accepted"] = bool(summary["outcome"] and summary["accepted"])
    if not summary["better"]:
        gains_file.unlink(missing_ok=True)
    summary["saved"] = gains_file if gains_file.exists() else None
    text = console.describe(summary)
    if summary["saved"] and summary["controller"] != "cascade":
        text += f"\nNext        ocp export {shlex.quote(str(summary['out']))}"
    if summary["outcome"] in _REJECTED:
        summary["failure"] = summary["failure"] or summary["reason"]
    return Result(summary, text, ok=not (summary["crashed"] or summary["failure"]))
