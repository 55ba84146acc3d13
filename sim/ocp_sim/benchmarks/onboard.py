"""`ocp tune --onboard` and `ocp export` on the emulator, then a fresh vehicle flown by plain cflib."""

from __future__ import annotations

import json
import math
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Any

import cflib.crtp
import yaml
from cflib.crazyflie.syncCrazyflie import SyncCrazyflie

from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline
from ocp_ros.vehicles.crazyflie.onboard.maps import GROUPS, NUMBERS, SELECTOR
from ocp_sim.emulator import Emulator
from ocp_sim.experiments.streaming import PERIOD, full_states
from ocp_sim.plant.firmware import FULL_SCALE
from ocp_sim.scenarios import DEFAULT_VEHICLE, load_scenario

_PLANT = {"plant.payload": 0.012}  # The tuning flight is not told of it.
_LAPS = 2


def run() -> dict[str, Any]:
    path = sine_loop("circle", 6.0)  # The tuning flies a figure-8 of 4 s.
    return {controller: _compare(controller, path) for controller in GROUPS}


def _compare(controller: str, path: Spline) -> dict[str, Any]:
    tuning, exported = tune_and_export(controller)
    config = load_scenario(overrides=_PLANT)
    masses = {"stock": config["plant.mass"] + config["plant.payload"]}
    if controller == "mellinger":  # Its stock massThrust is off, so the mass that hovers is another one.
        masses["stock_hovering"] = masses["stock"] * FULL_SCALE / (4 * config["plant.motor_thrust"] * 132000)
    flights = {
        name: stream({SELECTOR: NUMBERS[controller], f"{GROUPS[controller]}.mass": mass}, path)
        for name, mass in masses.items()
    }
    tuned = stream(exported, path)
    return {
        "tuning_before_m": tuning["before_rms_error_m"],
        "tuning_after_m": tuning["after_rms_error_m"],
        "airborne_s": tuning["airborne_s"],
        "mass_kg": exported[f"{GROUPS[controller]}.mass"],
        **flights,
        "exported": tuned,
        "error_ratio": tuned["rms_error_m"] / min(flight["rms_error_m"] for flight in flights.values()),
    }


def tune_and_export(controller: str) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the tuning flight's result, and the parameters in the YAML that is exported from it."""
    with tempfile.TemporaryDirectory() as out, Emulator(load_scenario(overrides=_PLANT)) as emulator:
        options = f"--onboard {controller} --vehicle {DEFAULT_VEHICLE} --namespace b{secrets.token_hex(4)}"
        tuning = json.loads(_ocp("tune", emulator.uri, *options.split(), "--yes", "--json", "--out", out))
        groups = yaml.safe_load(_ocp("export", tuning["out"]))["firmware_params"]
    return tuning, {f"{group}.{name}": value for group in groups for name, value in groups[group].items()}


def stream(parameters: Mapping[str, float], path: Spline) -> dict[str, float]:
    """Fly `path` on a freshly started vehicle. The error is from the setpoint that it holds.

    Against the setpoint that is just being sent, it would be mostly the radio's delay: that is given too.
    """
    cflib.crtp.init_drivers()
    errors: dict[str, list[float]] = {"rms_error_m": [], "with_radio_delay_m": []}
    with Emulator(load_scenario(overrides=_PLANT)) as emulator, SyncCrazyflie(emulator.uri) as link:
        link.wait_for_params()
        for name, value in parameters.items():
            link.cf.param.set_value(name, value)
        time.sleep(0.5 + 0.04 * len(parameters))
        start = time.monotonic()
        for count, (*motion, rates, measured) in enumerate(full_states(path, _LAPS)):
            time.sleep(max(start + count * PERIOD - time.monotonic(), 0))
            link.cf.commander.send_full_state_setpoint(*motion, (0, 0, 0, 1), *rates)
            if measured:
                with emulator.lock:
                    position, held = emulator.position, emulator.cf.commander.setpoint.position
                errors["rms_error_m"].append(math.dist(position, held or motion[0]))
                errors["with_radio_delay_m"].append(math.dist(position, motion[0]))
    return {name: math.hypot(*values) / math.sqrt(len(values)) for name, values in errors.items()}


def _ocp(*words: str) -> str:
    command = [sys.executable, "-m", "ocp_ros", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
