"""A dozen lock-step flights across laws, sensing and failsafes, pinned so that no change goes unnoticed.

After a change that is meant to move them, write the pins again, and read their difference:

    python test/sim/test_pinned_flights.py

Compilers round differently, and one flipped digit of the vehicle's log changes all the noise after it. So the
pins are figures of a whole flight, held to a few per cent, and not its samples.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from ocp_ros import Pose
from ocp_ros.flights.laps import rms
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_sim.experiments.entrants import HELD_FIXED, PUBLISHED
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

PINS = Path(__file__).with_name("pinned_flights.json")
SEED = 5
DURATION = 8.0  # s on the trajectory.
FAULT_TIME = 7.0  # s from the start, which is on the trajectory.


def without_poses(sample):
    return None if isinstance(sample, Pose) and sample.time > FAULT_TIME else sample


def without_anything(sample):
    return None if sample.time > FAULT_TIME else sample


LIGHTHOUSE = {"plant.sensing": "lighthouse"}
# Each flight's scenario, profile, settings, and what is done to its measurements.
FLIGHTS = {
    "clean": ("detuned", None, {"plant.sensing": "clean"}, None),
    "motion capture": ("payload", None, {}, None),
    "motion capture with stalls, held fixed": ("fan", None, {"plant.stall_rate": 0.9, **HELD_FIXED}, None),
    "single marker": ("figure8", "cf21_brushless", {"plant.markers": "single"}, None),
    "lighthouse": ("figure8", None, LIGHTHOUSE, None),
    "flow": ("payload", None, {"plant.sensing": "flow"}, None),
    "published M-GAPS": ("detuned", "ideal", PUBLISHED["mgaps"], None),
    "lee": ("payload", None, {"onboard.controller": "lee", **LIGHTHOUSE}, None),
    "mellinger": ("payload", None, {"onboard.controller": "mellinger", **LIGHTHOUSE}, None),
    "poses lost": ("hover", None, {}, without_poses),
    "states lost": ("hover", None, {"plant.sensing": "clean"}, without_anything),
    "too heavy": ("hover", None, {"plant.payload": 0.04}, None),
}
TOLERANCES = {
    "seconds": {"abs": 0.5},
    "highest_m": {"abs": 0.02},
    "rms_error_mm": {"rel": 0.07},
    "mean_thrust_m_s2": {"rel": 0.005},
    "position_gain_xy": {"rel": 0.1},
}


def outputs(name):
    scenario, vehicle, settings, corrupt = FLIGHTS[name]
    config = load_scenario(scenario, vehicle, {"flight.duration": DURATION, **settings})
    log = Simulation(config, SEED, corrupt).run()
    figures = {"seconds": log.truth[-1, 0], "highest_m": log.truth[:, 3].max()}
    if log.tracking.any():
        steps = log.steps[log.tracking]
        # A Flow deck drifts by a random walk, which its estimate does not show.
        errors = log.estimated_error if config["plant.sensing"] == "flow" else log.error
        figures["rms_error_mm"] = 1000 * rms(errors[log.tracking])
        figures["mean_thrust_m_s2"] = steps[:, RECORD.thrust].mean()
        figures["position_gain_xy"] = np.exp(
            steps[:, RECORD.log_gains][:, GAIN_NAMES.index("position_xy")].mean()
        )
    rounded = {key: float(f"{value:.5g}") for key, value in figures.items()}
    return {"crashed": bool(log.crashed), "ended_early": bool(log.failure), **rounded}


@pytest.mark.parametrize("name", FLIGHTS)
def test_a_flight_goes_as_it_did_when_it_was_pinned(name):
    pinned = json.loads(PINS.read_text())[name]
    expected = {key: pytest.approx(value, **TOLERANCES.get(key, {})) for key, value in pinned.items()}
    assert outputs(name) == expected


if __name__ == "__main__":
    PINS.write_text(json.dumps({name: outputs(name) for name in FLIGHTS}, indent=2) + "\n")
