"""Six emulated Crazyflies with different payloads on two radios, tuned at once under motion capture.

Each one's error is set beside that of the same tuning flight flown alone, in lock step.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.nodes.process import ask_for_priority

_PAYLOADS = (0, 3, 6, 9, 12, 15)  # g
_PER_RADIO = 3
_OCP = (sys.executable, "-m", "ocp_ros")
_PROFILE = ("--vehicle", "cf21_upgrade")


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "crazyflies.yaml")
        with ExitStack() as emulators:
            robots = {f"cf{n}": _emulate(n, grams, emulators) for n, grams in enumerate(_PAYLOADS, 1)}
            file.write_text(yaml.safe_dump({"robots": robots}), "utf-8")
            started = time.monotonic()
            options = ("--crazyswarm", str(file), "--all", "--mocap", "/{name}/marker", "--space", "9x5x2.5")
            fleet = _tune(folder, *options, "--yes")
            seconds = time.monotonic() - started
        if "out" not in fleet:
            return {"failure": fleet["failure"]}
        alone = [_tune(folder, "--set", f"plant.payload={grams / 1000}") for grams in _PAYLOADS]
    return {
        "seconds": seconds,
        **{name: fleet[name] for name in ("crashed", "failure", "min_separation_m")},
        **{
            name: {
                "error_m": summary.get("after_rms_error_m"),
                "alone_m": single["after_rms_error_m"],
                "missed_fraction": summary["missed_fraction"],
            }
            for (name, summary), single in zip(fleet["vehicles"].items(), alone, strict=False)
        },
    }


def _emulate(number: int, grams: float, stack: ExitStack) -> dict[str, Any]:
    """Start an emulator, and return its entry in crazyflies.yaml."""
    radio, column = divmod(number - 1, _PER_RADIO)
    place = [2.6 * column, 2.0 * radio, 0.0]
    options = {
        "port": 0,
        "payload": grams,
        "sharing": _PER_RADIO,
        "id": number,
        "seed": number,
        "mocap": f"/cf{number}/marker",
        "set": f"plant.start={place}",
    }
    command = [*_OCP, "emulate", *_PROFILE, *(f"--{name}={value}" for name, value in options.items())]
    emulator = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(emulator.communicate)
    stack.callback(emulator.terminate)
    assert emulator.stdout
    uri = next(word for word in emulator.stdout.readline().split() if word.startswith("udp://"))
    ask_for_priority(emulator.pid)  # No aircraft waits for the ground station's processor.
    return {"uri": f"{uri.rstrip('.')}?radio={radio}&id={number}", "initial_position": place}


def _tune(folder: str, *options: str) -> dict[str, Any]:
    command = [*_OCP, "tune", *_PROFILE, *options, "--out", folder, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
