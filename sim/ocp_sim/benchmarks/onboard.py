"""What tuning on board is worth, as true RMS errors under a deck.

- `filter`: the cascade in lock step, with the vehicle's Kalman filter as it comes and as it is tuned.
- `lock_step`: `ocp tune --onboard`, then a fresh vehicle on the exported parameters, on another path.
- `emulator`: the same through the real commands, the radio protocol and plain cflib, in real time.
"""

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

import numpy as np
import yaml

from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.quadrotor.laws.firmware import MAX_COUNTS
from ocp_ros.quadrotor.onboard.filter_values import PARAMETERS as FILTER_PARAMETERS
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.onboard.maps import GROUPS, SELECTOR, ParameterMap
from ocp_sim.emulator import Emulator
from ocp_sim.experiments.streaming import PERIOD, full_states
from ocp_sim.lockstep import fly
from ocp_sim.plant.body import BODY
from ocp_sim.plant.geometric import LAWS, SETPOINT
from ocp_sim.plant.vehicle import Vehicle
from ocp_sim.scenarios import DEFAULT_VEHICLE, load_scenario

_PLANT = {"plant.payload": 0.015, "plant.sensing": "lighthouse"}  # The tuning flight is told of no payload.
_SEEDS = range(500, 505)
_LAPS = 2  # Of the other path, once it has been entered.
_SETTLED = 12.0  # s at the end of a flight of 40 s.
_DECK_FLIGHTS: dict[str, dict[str, Any]] = {
    "lighthouse": {"plant.sensing": "lighthouse"},
    "lighthouse_in_wind": {"plant.sensing": "lighthouse", "plant.wind": (3, 0, 0)},
    "lighthouse_warp_and_gaps": {
        "plant.sensing": "lighthouse",
        "plant.lighthouse_warp": 0.02,
        "plant.occlusion_rate": 0.7,
    },
    "flow": {"plant.sensing": "flow"},
}


def run() -> dict[str, Any]:
    path = sine_loop("circle", 6.0)  # The tuning flies a figure-8 of 4 s.
    return {
        "filter": {name: filter_figures(settings) for name, settings in _DECK_FLIGHTS.items()},
        "lock_step": {controller: lock_step_figures(controller, path) for controller in GROUPS},
        "emulator": {controller: emulator_figures(controller, path) for controller in GROUPS},
    }


def filter_figures(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the cascade's error once settled, on the 4 s figure-8."""
    figures = {}
    for name, tuned in (("own_filter", False), ("tuned_filter", True)):
        config = load_scenario(overrides={**settings, "onboard.tune_filter": tuned})
        figures[name] = _mean_and_worst([_settled_error(fly(config, seed)) for seed in _SEEDS])
    return figures


def lock_step_figures(controller: str, path: Spline) -> dict[str, Any]:
    """Return the errors on stock and on exported parameters. A tuning that is dropped counts as stock."""
    config = load_scenario(overrides={**_PLANT, "onboard.controller": controller})
    stock_errors = []
    exported_errors = []
    kept = 0
    for seed in _SEEDS:
        log = fly(config.replace({"flight.auto_tune": True}), seed)
        stock = stock_parameters(controller, log.steps[log.tracking, RECORD.mass_ratio][-1])
        accepted = decide(log).accepted
        exported = proven_parameters(log).parameters if accepted else stock
        stock_errors.append(streamed_error(config, stock, path, seed))
        exported_errors.append(streamed_error(config, exported, path, seed))
        kept += accepted
    return {
        "tunings": len(_SEEDS),
        "kept": kept,
        "stock": _mean_and_worst(stock_errors),
        "exported": _mean_and_worst(exported_errors),
    }


def streamed_error(config: Config, parameters: Mapping[str, float], path: Spline, seed: int = 0) -> float:
    """Return the RMS error of a fresh vehicle that is given these parameters, and then setpoints alone."""
    law = LAWS[config["onboard.controller"]]
    vehicle = Vehicle(config, seed, law, PERIOD)
    for name, value in parameters.items():
        group, _, short_name = name.partition(".")
        if group in GROUPS.values():
            vehicle.parameters[getattr(law.parameters, short_name)] = value
        elif name in FILTER_PARAMETERS and vehicle.estimator:
            vehicle.estimator.write(name, value)
    errors = []
    for target in full_states(path, _LAPS):
        motion = target._asdict()
        measured = motion.pop("measured")
        vehicle.hold(SETPOINT.pack(full_state=1, **motion).tolist())
        vehicle.advance()
        if measured:  # A setpoint that is held for a period is, on average, half a period old.
            held_for = target.position + PERIOD / 2 * target.velocity
            errors.append(math.dist(vehicle.body[BODY.marker_position], held_for))
    return rms(np.array(errors))


def emulator_figures(controller: str, path: Spline) -> dict[str, Any]:
    """Return the tuning flight's own figures, and the errors of the two streamed flights."""
    tuning, exported = tune_and_export(controller)
    config = load_scenario(overrides={**_PLANT, "onboard.controller": controller})
    mass_ratio = exported[f"{GROUPS[controller]}.mass"] / config["nominal.mass"]
    return {
        "tuning_before_m": tuning["before_rms_error_m"],
        "tuning_after_m": tuning["after_rms_error_m"],
        "airborne_s": tuning["airborne_s"],
        "mass_kg": exported[f"{GROUPS[controller]}.mass"],
        "stock": stream(stock_parameters(controller, mass_ratio), path),
        "exported": stream(exported, path),
    }


def stock_parameters(controller: str, mass_ratio: float) -> dict[str, float]:
    """Return the strongest baseline: the stock gains, with the mass on which they hover."""
    config = load_scenario(overrides={"onboard.controller": controller})
    mapping = ParameterMap(config)
    mass = mass_ratio * config["nominal.mass"]
    if controller == "mellinger":  # Its stock massThrust is off, so that mass is not the true one.
        mass *= MAX_COUNTS / config["nominal.max_thrust"] / mapping.stock()["ctrlMel.massThrust"]
    return {SELECTOR: mapping.number, mapping.mass: mass}


def _settled_error(log: FlightLog) -> float:
    if log.crashed or log.failure:
        return math.inf
    time = log.elapsed[log.tracking]
    return rms(log.error[log.tracking][time > time[-1] - _SETTLED])


def _mean_and_worst(errors: list[float]) -> dict[str, float]:
    return {"mean_m": float(np.mean(errors)), "worst_m": max(errors)}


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
    import cflib.crtp  # Only this part needs cflib, which is optional.
    from cflib.crazyflie.syncCrazyflie import SyncCrazyflie

    cflib.crtp.init_drivers()
    errors: dict[str, list[float]] = {"rms_error_m": [], "with_radio_delay_m": []}
    with Emulator(load_scenario(overrides=_PLANT)) as emulator, SyncCrazyflie(emulator.uri) as link:
        link.wait_for_params()
        for name, value in parameters.items():
            link.cf.param.set_value(name, value)
        time.sleep(0.5 + 0.04 * len(parameters))  # cflib writes them one by one, in the background.
        start = time.monotonic()
        for count, (*motion, rates, measured) in enumerate(full_states(path, _LAPS)):
            time.sleep(max(start + count * PERIOD - time.monotonic(), 0))
            link.cf.commander.send_full_state_setpoint(*motion, (0, 0, 0, 1), *rates)
            if measured:
                with emulator.lock:
                    position = emulator.position
                    held = emulator.cf.commander.setpoint.position
                errors["rms_error_m"].append(math.dist(position, held or motion[0]))
                errors["with_radio_delay_m"].append(math.dist(position, motion[0]))
    return {name: rms(np.array(values)) for name, values in errors.items()}


def _ocp(*words: str) -> str:
    command = [sys.executable, "-m", "ocp_ros", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
