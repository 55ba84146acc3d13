"""The ways down: a landing under the controller, and a blind descent without it."""

from __future__ import annotations

from collections.abc import Generator

from ocp_ros.quadrotor.estimation.integrity.layouts import RECKONED
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.descent import Descent
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.mission.touchdown import Touchdown
from ocp_ros.quadrotor.signals import Command, Mode
from ocp_ros.quadrotor.trajectories import joins
from ocp_ros.quadrotor.trajectories.spline import POSITION, VELOCITY, XY, Spline, Z, at_rest, coasting

_FLARE_HEIGHT = 0.25  # m: below this height, where ground effect begins, the descent is steady.
_SINK_SPEED = 0.4  # m/s: the steady descent, which is soft and still pushes through ground effect.
_SPEED_UP_TIME = 0.5  # s from a slower approach to that speed.
_DEEPEST = 2.5  # m that the reference may sink below a vehicle that does not follow: weak gains need metres.


def land(pilot: Pilot, home: bool, duration: float | None = None) -> Generator[Command | None, None, bool]:
    """Land below the reference or, with `home`, at the take-off point. Return whether it touched down."""
    status = pilot.status
    guide = pilot.guide
    motion = pilot.motion
    began = status.time
    yield from pilot.halt()
    status.begin(Phase.LANDING)

    flare = at_rest(guide.jet[POSITION])
    sag = flare[POSITION, Z] - motion.position[Z]  # Weak gains hold a heavy vehicle below its reference.
    flare[POSITION, Z] = min(status.floor + _FLARE_HEIGHT + sag, flare[POSITION, Z] - _SINK_SPEED / 2)
    flare[VELOCITY, Z] = -_SINK_SPEED
    if home and pilot.height > 2 * _FLARE_HEIGHT:
        flare[POSITION, XY] = status.fence.home[XY]
    if duration is None:
        approach = joins.join(guide.jet, flare, pilot.envelope.gentle)
    else:
        time_left = duration - (status.time - began) - _FLARE_HEIGHT / _SINK_SPEED
        drop = guide.jet[POSITION, Z] - flare[POSITION, Z]
        # A slow approach ends slowly, or it would first rise to take a run at the flare.
        flare[VELOCITY, Z] = -min(_SINK_SPEED, 2 * drop / max(time_left, 1e-3))
        approach = joins.join(guide.jet, flare, pilot.envelope)
        if time_left > approach.duration:
            approach = Spline.through([guide.jet, flare], [time_left])
        sinking = coasting(flare, (0.0, 0.0, -_SINK_SPEED, 0.0), _SPEED_UP_TIME)
        approach = approach.then(Spline.through([flare, sinking], [_SPEED_UP_TIME]))
    pilot.begin_move(approach)

    touchdown = Touchdown(min(pilot.weight.hover, pilot.controller.hover_thrust))
    while not touchdown.step(motion.dt, pilot.height, motion.climb, pilot.answer.thrust):
        if motion.position[Z] - guide.jet[POSITION, Z] > _DEEPEST:
            return False
        yield None
    return True


def descend(pilot: Pilot) -> Script:
    """Descend without the controller, on whatever the navigator still trusts."""
    status = pilot.status
    status.begin(Phase.BLIND_DESCENT, Mode.GROUNDED)
    descent = hold(pilot)
    descent.sinking = True
    before = status.time
    while not descent.done:
        pilot.guide.hold([*pilot.navigator.reckoned[RECKONED.position], status.heading])
        dt = status.time - before
        before = status.time
        yield descent.step(dt, pilot.hover_thrust, status.stamp)
    status.tell("landed", f"The blind descent is over, and the motors are off. {status.failure}")


def hold(pilot: Pilot) -> Descent:
    """Return the pilot's descent. A new one only brakes and holds the vehicle."""
    if pilot.descent is None:
        status = pilot.status
        most_thrust = thrust.most_thrust(pilot.config)
        pilot.descent = Descent(pilot.navigator, status.floor, status.fence, pilot.sent, most_thrust)
        pilot.descent.sinking = False
    return pilot.descent
