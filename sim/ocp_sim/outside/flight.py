"""Flies a case in another simulator, through a radio's delay and with motion capture's noise."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.autopilot import Autopilot
from ocp_ros.quadrotor.signals import GRAVITY, Command, State
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.settings import load_config
from ocp_sim.outside.cases import DURATION, PERIOD, SCORED_FROM, Case
from ocp_sim.rivals.actuation import Actuation

DELAY = 0.02  # s from a state to the command that answers it.
MOST_RATE = 10.0  # rad/s, for every controller.

_LOST = 1.5  # m of error, at which a flight is given up.
# Of the position (m), the velocity (m/s), the quaternion (half of 1 mrad) and the gyro (rad/s).
_NOISE = np.repeat([5e-4, 5e-3, 5e-4, 6e-3], [3, 3, 4, 3])


class Vehicle(Protocol):
    """Another simulator's quadcopter. Its state is position, velocity, quaternion (xyzw) and body rates."""

    mass: float  # kg, without a payload.
    actuation: Actuation  # The truth, for the rival.

    def start(self, mass: float) -> Array:
        """Hover at `cases.START` with this true mass, and return the state."""

    def advance(self, thrust: float, body_rates: Array, wind: Array) -> Array:
        """Hold a thrust (N) and body rates for one period, and return the state."""


class Pilot(Protocol):
    """`Autopilot`, or a rival."""

    def step(self, state: State, reference: Path) -> Command:
        """Return the command for a state."""


class Score(NamedTuple):
    """How a flight went from `SCORED_FROM` on. All are infinite if the vehicle was lost."""

    rms_error_m: float
    max_error_m: float
    rate_effort: float  # rad/s: the RMS of the commanded roll and pitch rates together.
    thrust_effort: float  # m/s²: the standard deviation of the commanded thrust, over the nominal mass.


def autopilot(vehicle: Vehicle) -> Autopilot:
    """Return our controller, told only what a data sheet gives: the mass and the largest thrust."""
    settings = {
        "nominal.mass": vehicle.mass,
        "nominal.max_thrust": vehicle.actuation.most_thrust * vehicle.mass,
    }
    return Autopilot(load_config("cf21_upgrade", settings))


def fly(vehicle: Vehicle, pilot: Pilot, case: Case, seed: int, duration: float = DURATION) -> Score:
    """Fly one case. A shorter `duration` is scored over the same share of its end."""
    path = case.path(seed)
    wind = case.wind(seed)
    steps = round(duration / PERIOD)
    noise = _NOISE * np.random.default_rng([seed, 0]).normal(size=(steps, len(_NOISE)))
    truth = vehicle.start(case.mass_ratio * vehicle.mass)
    radio = deque([np.array([case.mass_ratio * GRAVITY, 0, 0, 0])] * round(DELAY / PERIOD))
    errors = []
    commands = []
    for step in range(steps):
        time = step * PERIOD
        errors.append(math.dist(truth[:3], path.position_at(time)))
        if not errors[-1] < _LOST:
            return Score(math.inf, math.inf, math.inf, math.inf)
        command = pilot.step(State(time, *np.split(truth + noise[step], [3, 6, 10])), path)
        commands.append(np.array([command.thrust, *command.body_rates]))
        radio.append(commands[-1])
        arrived = radio.popleft()
        truth = vehicle.advance(arrived[0] * vehicle.mass, arrived[1:], wind[step])

    first = round(steps * SCORED_FROM / DURATION)
    thrust, roll_rate, pitch_rate, _ = np.array(commands[first:]).T
    return Score(
        rms_error_m=math.sqrt(np.mean(np.square(errors[first:]))),
        max_error_m=max(errors[first:]),
        rate_effort=math.sqrt(np.mean(roll_rate**2 + pitch_rate**2)),
        thrust_effort=float(thrust.std()),
    )
