"""The MPC rival in our own simulator, on the same scenario, sensing and failsafes as any other flight."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.loop import GYRO_LAG
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY, Command, Mode, State
from ocp_ros.settings import Config
from ocp_sim.lockstep import Simulation
from ocp_sim.plant.firmware import FULL_SCALE
from ocp_sim.plant.individual import individual
from ocp_sim.rivals.actuation import Actuation
from ocp_sim.rivals.mpc import MpcTuning, NonlinearMpc

_SHORTEST_PERIOD = 0.01  # s: where states come faster, the rival answers only some, as its cost would force.
_NEARLY = 0.85  # Of a period, after which the rival is due: stamps jitter.
_RIVAL_PHASES = (Phase.ENTRY, Phase.TRAJECTORY)


def true_actuation(settings: Config) -> Actuation:
    """Return the simulated vehicle's real delay, lag, rate loop and height of markers."""
    config = individual(settings, seed=0)  # None of these is drawn.
    state_period = 1 / config["nominal.rate"]
    limits = {
        "period": state_period * math.ceil(_SHORTEST_PERIOD / state_period - 1e-9),
        "most_thrust": config["nominal.max_thrust"] / config["nominal.mass"],
        "most_rate": config["nominal.max_body_rate"],
    }
    if config["nominal.rate_loop"] == "ideal":
        return Actuation(
            **limits, delay=config["plant.delay"], motor_lag=0.0, rate_gain=config["gains.rate_xy"]
        )
    proportional, integral, derivative = config["plant.rate_pid"]
    # The PID works in degrees and counts. Each of four motors takes half of a count, on a lever of arm / √2.
    motor_thrust = config["plant.motor_thrust"] * config["plant.thrust_scale"]
    newtons_per_count = motor_thrust * _slope_in_hover(config, 4 * motor_thrust) / FULL_SCALE
    torque_per_count = 2 * newtons_per_count * config["plant.arm"] / math.sqrt(2)
    return Actuation(
        **limits,
        delay=config["plant.delay"],
        motor_lag=config["plant.motor_lag"],
        rate_gain=math.degrees(proportional) * torque_per_count / float(np.mean(config["plant.inertia"][:2])),
        rate_damping=derivative / proportional,
        rate_integral=integral / proportional,
        gyro_lag=GYRO_LAG,
        tracked_height=config["plant.marker_height"] - _centre_height(config),
    )


def _centre_height(config: Mapping[str, Any]) -> float:
    """Return how far a payload that is fixed to the frame raises the centre of mass, in m."""
    if config["plant.string"] or not config["plant.flawed"]:
        return 0.0
    share = config["plant.payload"] / (config["plant.mass"] + config["plant.payload"])
    return share * config["plant.payload_offset"][2]


def _slope_in_hover(config: Mapping[str, Any], full_thrust: float) -> float:
    """Return the slope of the thrust's curve, u + c u (u − 1) for a command u, where it holds the weight."""
    curve = config["plant.thrust_curve"]
    weight = GRAVITY * (config["plant.mass"] + config["plant.payload"])
    return math.sqrt((1 - curve) ** 2 + 4 * curve * min(weight / full_thrust, 1))


def fly_mpc(config: Config, seed: int, tuning: MpcTuning) -> FlightLog:
    """Return a flight in which the MPC flies the trajectory. The cascade takes off and lands for it."""
    simulation = Simulation(config, seed)
    handed_over: Any = _HandedOver(simulation.flight, true_actuation(config), tuning)
    simulation.flight = handed_over
    return simulation.run()


class _HandedOver:
    """A `Flight` whose commands on the trajectory are the MPC's, from the same state estimate as our own."""

    def __init__(self, flight: Flight, actuation: Actuation, tuning: MpcTuning) -> None:
        self._flight = flight
        self._mpc = NonlinearMpc(actuation, tuning)
        self._period = actuation.period
        self._command = Command(0.0, stamp=-math.inf)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._flight, name)

    def step(self, state: State, age: float = 0.0) -> Command:
        flight = self._flight
        command = flight.step(state, age)
        estimate = flight.controller.estimate
        if flight.record[RECORD.mode] == Mode.GROUNDED:
            return command
        in_command = flight.phase in _RIVAL_PHASES
        if estimate is not None and estimate.time - self._command.stamp > _NEARLY * self._period:
            self._mpc.observe(estimate)
            self._command = command
            if in_command:
                self._command = self._mpc.plan(lambda times: flight.ahead(times - estimate.time))
                # The vehicle may count its heading from elsewhere, which the cascade's command allows for.
                self._command.heading = command.heading
            self._mpc.sent(self._command)
        if not in_command:
            return command
        flight.overrule(self._command)
        return self._command
