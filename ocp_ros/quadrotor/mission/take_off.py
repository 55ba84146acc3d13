"""The take-off: lift off, climb, and weigh the vehicle."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import replace

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.integrity.layouts import READING
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.lift_off import LiftOff
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.mission.touchdown import CONTACT
from ocp_ros.quadrotor.mission.weighing import HoverThrustEstimator
from ocp_ros.quadrotor.signals import GRAVITY, Command, Mode
from ocp_ros.quadrotor.trajectories import joins
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, Spline, at_rest

_SETTLING_TIME = 0.4  # s of hover after the climb, to finish weighing.
_LEAST_THRUST_TO_WEIGHT = 1.02  # With less, the vehicle cannot be steered.


def lift_off(pilot: Pilot) -> Script:
    """Raise the thrust until the vehicle leaves the floor, which sets `lifted`, or until it will not."""
    status = pilot.status
    motion = pilot.motion
    ramp = LiftOff(pilot.config)
    pilot.ramp = ramp
    while not ramp.lifted:
        if ramp.exhausted:
            status.fail("take_off", "The vehicle did not lift off: remove payload, or check the motors.")
            return
        pilot.guide.hold([*motion.position, status.heading])
        turn_rate = math.hypot(*motion.state.body_rates[:2])
        if pilot.has_accelerometer:
            ramp.feel(pilot.navigator.reading[READING.specific_force][2])
        else:
            pilot.guide.jet[ACCELERATION:, 0] = ramp.rock(turn_rate)
        command = pilot.controller.lift(pilot.answer, ramp.step(motion.dt, pilot.height, motion.climb))
        yield replace(command, body_rates=ramp.without_standing_error(command.body_rates, turn_rate))
    pilot.ramp = None
    hover = ramp.hover()
    pilot.weight = HoverThrustEstimator(hover, thrust.expected_lag(pilot.config))
    # With no estimator the controller is left with its profile's mass, as the published one is.
    pilot.controller.reset(None if pilot.config["estimator.method"] == "none" else GRAVITY / hover)
    status.mode = Mode.AIRBORNE
    status.lifted = True


def climb(pilot: Pilot, point: Array, duration: float | None = None) -> Generator[Command | None, None, bool]:
    """Climb to `point`, in `duration` seconds if it can, and return whether the vehicle is fit to fly on."""
    status = pilot.status
    safe_start = pilot.controller.safe_start
    start = pilot.measured_jet()
    end = at_rest([*point, status.heading])
    path = joins.join(start, end, pilot.envelope.gentle if duration is None else pilot.envelope)
    if duration is not None and duration > path.duration:
        # At the lift-off's speed a slow climb would overshoot, so it first comes to rest.
        stop = joins.brake(start, pilot.envelope, status.fence.low, status.fence.reach_high)
        if (
            duration - stop.duration
            > joins.join(stop.end, end, pilot.envelope.gentle).duration + path.duration
        ):
            path = stop.then(Spline.through([stop.end, end], [duration - stop.duration]))
        else:
            path = Spline.through([start, end], [duration])
    yield from pilot.move(path)
    status.begin(Phase.HOVER)
    yield from pilot.wait(_SETTLING_TIME)
    pilot.weight.forget()

    ratio = pilot.thrust_to_weight
    oscillated = pilot.controller.safe_start != safe_start  # The guard has lowered the gains.
    if ratio < _LEAST_THRUST_TO_WEIGHT and oscillated:
        status.fail("take_off", "The vehicle oscillated, which used up its thrust: start from lower gains.")
    elif ratio < _LEAST_THRUST_TO_WEIGHT:
        status.fail("take_off", f"The vehicle can barely lift itself: {thrust.lighten(pilot.config, ratio)}.")
    elif pilot.height < 2 * CONTACT:
        status.fail("take_off", "The vehicle sank back: announce its payload, or turn the estimator on.")
    else:
        status.tell("take_off", f"Hovering. Full thrust is {ratio:.2f} times the weight.")
    return status.failure is None
