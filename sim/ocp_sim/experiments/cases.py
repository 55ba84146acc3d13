"""The campaign's random vehicles, sensing, links, winds and trajectories. A seed gives one case."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config
from ocp_sim.experiments.entrants import Overrides
from ocp_sim.plant.chance import generator
from ocp_sim.settings import FILTERED

MASS = (0.9, 1.6)  # Times the profile's.
WIND = (0.0, 4.0)  # m/s
# Each range spans what is reported of Crazyflies and their links, with some to spare.
UNIFORM = {
    "plant.motor_lag": (0.035, 0.145),
    "plant.delay": (0.01, 0.04),
    "plant.jitter": (0.0, 0.002),
    "plant.loss": (0.0, 0.05),
    "plant.gap_rate": (0.0, 0.1),
    "plant.noise": (0.5, 3.0),
    "plant.attitude_bias": (0.0, 0.01),
    "plant.velocity_lag": (0.0, 0.04),
    "plant.stamp_jitter": (0.0, 0.006),
    "plant.heading": (-math.pi, math.pi),
    "trajectory.period": (4.0, 8.0),
}
TRAJECTORIES = {"figure8": 0.4, "circle": 0.25, "line": 0.25, "hover": 0.1}  # The share of each.
_LEVEL = ("circle", "line", "hover")  # These keep their height.
SENSING = {"mocap": 0.45, "lighthouse": 0.25, "flow": 0.15, "clean": 0.15}  # The share of each.

# Drawn wherever the firmware's filter runs,
FLAWS = {
    "plant.thrust_curve": (0.0, 0.4),
    "plant.motor_spread": (0.0, 0.05),
    "plant.lag_asymmetry": (0.0, 0.3),
    "plant.ground_effect": (0.05, 0.25),
    "plant.accelerometer_offset": (0.0, 0.1),
}
# and for one kind of sensing.
POSITIONING = {
    "mocap": {
        "plant.pose_latency": (0.002, 0.015),
        "plant.pose_jitter": (0.0, 0.002),
        "plant.marker_tilt": (0.0, 0.03),
    },
    "lighthouse": {"plant.lighthouse_warp": (0.0, 0.025), "plant.occlusion_rate": (0.0, 0.7)},
    "flow": {"plant.flow_scale": (0.95, 1.05)},
}
STALL_RATE = (0.1, 0.9)  # 1/s, up to NanoBench's,
STALLING = 0.4  # on this share of the radios.
STRING = (0.05, 0.25)  # m
HANGING = 0.15  # The share of the payloads that are on a string.
LOW_HEIGHT = (0.2, 0.3)  # m: as low as a flight may be set,
FLYING_LOW = 0.15  # for this share of the level trajectories with no string.
SINGLE_MARKER_HEADING = 0.5  # rad: a vehicle that is set down this near +x may have a single marker.
_DROPPED = 0.25  # The share of the payloads that fall off,
_FIRST_DROP = 10.0  # no sooner than this many s from the start, when the trajectory is well under way.
_OFF_CENTRE = 0.005  # m: how far a payload that is taped on by hand may be from the centre,
_UNDERSLUNG = 0.01  # and how far below it.
_TOGGLED_FANS = 0.2  # The share of the winds that come from fans,
_FAN_TOGGLE = 12.0  # which stay off and then on for this many s, as the thesis's did.
_MOST_GUSTS = 0.15  # Of the wind's speed.
_LEAST_THRUST = 1.02  # Times the weight: a vehicle with less gets the slowest lap, and may not take off.

# The envelope of everyday flights, within which the campaign also expects a small error.
_ENVELOPE_MASS = 1.35  # Times the profile's.
_ENVELOPE_LAG = 0.13  # s
_ENVELOPE_DELAY = 0.035  # s
_ENVELOPE_WIND = 3.0  # m/s


@dataclass(frozen=True)
class Case:
    """The settings of one case. Each number is short, so that typing it gives the very same flight."""

    seed: int
    overrides: Overrides
    mass_ratio: float
    wind_m_s: float
    in_envelope: bool


def draw_case(config: Config, seed: int, given: Mapping[str, Any] | None = None) -> Case:
    """Return the case with this seed, around `config`'s vehicle. Settings that are `given` are not drawn."""
    random = generator(seed, "case")
    drawn: Overrides = {name: random.uniform(*limits) for name, limits in UNIFORM.items()}
    drawn["trajectory.name"] = str(random.choice(list(TRAJECTORIES), p=list(TRAJECTORIES.values())))
    drawn["controller.gain_scale"] = _log_uniform(random, 0.5, 1.5)
    for name in config["nominal.tunable"]:
        key = f"gains.{name}"
        gain = config[key] * _log_uniform(random, 0.8, 1.25)
        drawn[key] = min(max(gain, config.settings[key].low), config.settings[key].high)
    if config["onboard.controller"] != "none" and seed % 2:  # Most labs fly the firmware's own gains.
        drawn = {name: value for name, value in drawn.items() if not name.startswith(("gains", "controller"))}
    drawn |= _load(random, config) | _air(random)
    drawn |= _sensing(generator(seed, "case sensing"), config.replace(given or {}), drawn, given or {})
    overrides = {name: _short(value) for name, value in drawn.items()}
    overrides |= {"plant.quantised": True, "tuner.seed": seed, **(given or {})}

    case = config.replace(overrides)
    mass = case["plant.mass"] + case["plant.payload"]
    wind = math.hypot(*case["plant.wind"]) + math.hypot(*case["plant.fan"])
    if "trajectory.period" not in (given or {}) and case["trajectory.name"].lower() in TRAJECTORIES:
        overrides["trajectory.period"] = _flyable_period(case, mass, wind)
    ratio = mass / config["plant.mass"]
    inside = ratio <= _ENVELOPE_MASS and wind <= _ENVELOPE_WIND
    inside &= case["plant.motor_lag"] <= _ENVELOPE_LAG and case["plant.delay"] <= _ENVELOPE_DELAY
    inside &= (
        case["plant.sensing"] != "flow"
    )  # Its position drifts by decimetres, whatever the controller does.
    return Case(seed, overrides, ratio, wind, inside and case["onboard.controller"] == "none")


def _sensing(
    random: np.random.Generator, config: Config, drawn: Overrides, given: Mapping[str, Any]
) -> Overrides:
    """Return a kind of sensing, with what goes wrong with it and with a real vehicle.

    A kind that the profile, the scenario or the user chose is kept. `clean` and `realistic` add nothing.
    """
    sensing = str(random.choice(list(SENSING), p=list(SENSING.values())))
    if "plant.sensing" in given or config["plant.sensing"] != config.settings["plant.sensing"].default:
        sensing = config["plant.sensing"]
    effects: Overrides = {"plant.sensing": sensing}
    if sensing not in FILTERED:
        return effects
    effects |= {name: random.uniform(*limits) for name, limits in FLAWS.items()}
    effects["plant.stall_rate"] = (random.random() < STALLING) * random.uniform(*STALL_RATE)
    string = (random.random() < HANGING) * random.uniform(*STRING)
    if "plant.payload" in drawn:
        effects["plant.string"] = string
    effects |= {name: random.uniform(*limits) for name, limits in POSITIONING[sensing].items()}
    if sensing == "mocap" and abs(drawn["plant.heading"]) < SINGLE_MARKER_HEADING:
        effects["plant.markers"] = "single"
    case = config.replace(drawn | effects).replace(given)
    level = case["trajectory.name"] in _LEVEL and not case["plant.string"]
    if level and random.random() < FLYING_LOW:
        effects["flight.height"] = random.uniform(*LOW_HEIGHT)
    return effects


def _load(random: np.random.Generator, config: Config) -> Overrides:
    """Return a lighter vehicle, or an unannounced payload that is off centre and may fall off."""
    extra = config["plant.mass"] * (random.uniform(*MASS) - 1)
    offset = (*random.uniform(-_OFF_CENTRE, _OFF_CENTRE, 2), -_UNDERSLUNG)
    drop = (random.random() < _DROPPED) * (_FIRST_DROP + random.uniform(0.1, 0.8) * config["flight.duration"])
    if extra < 0:
        return {"plant.mass": config["plant.mass"] + extra}
    return {"plant.payload": extra, "plant.payload_offset": offset, "plant.payload_drop": drop}


def _air(random: np.random.Generator) -> Overrides:
    """Return a wind with gusts, or fans that are toggled."""
    speed = random.uniform(*WIND)
    bearing = random.uniform(0, 2 * math.pi)
    wind = (speed * math.cos(bearing), speed * math.sin(bearing), 0.0)
    if random.random() < _TOGGLED_FANS:
        return {"plant.fan": wind, "plant.fan_toggle": _FAN_TOGGLE}
    return {"plant.wind": wind, "plant.gust": speed * random.uniform(0, _MOST_GUSTS)}


def _flyable_period(case: Config, mass: float, wind: float) -> float:
    """Return the lap time, slowed if the true mass and wind leave too little thrust for it."""
    holding = math.hypot(mass * GRAVITY, case["plant.drag"][0] * wind)
    thrust_to_weight = max(case["nominal.max_thrust"] / holding, _LEAST_THRUST)
    path, _ = Trajectory.from_config(case, thrust_to_weight).fitted(thrust_to_weight)
    return round(min(path.duration, case.settings["trajectory.period"].high), 1)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def _short(value: Any) -> Any:
    """Return a value with its numbers rounded to three digits."""
    if isinstance(value, tuple):
        return tuple(map(_short, value))
    return float(f"{value:.3g}") if isinstance(value, float) else value
