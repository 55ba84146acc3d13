"""Whether the vehicle knows where it is. Most flips at take-off come from an estimate that did not."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.mission.checks import check_estimate
from ocp_ros.quadrotor.mission.motion import body_axes, heading_of
from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.backend import Cancelled
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import POSITION_RANGE
from ocp_ros.vehicles.crazyflie.link import Block
from ocp_ros.vehicles.crazyflie.lost_positioning import lost_variance
from ocp_ros.vehicles.crazyflie.mocap import Mocap
from ocp_ros.vehicles.crazyflie.modes import KALMAN
from ocp_ros.vehicles.gate import STANDING_TIME
from ocp_ros.vehicles.waiting import poll, wait_for

# The sensing that each deck gives, the most accurate first.
_DECKS = {"bcLighthouse4": "lighthouse", "bcLoco": "loco", "bcFlow2": "flow", "bcFlow": "flow"}
_SOURCES = {
    "mocap": "motion capture",
    "lighthouse": "Lighthouse deck",
    "loco": "Loco deck",
    "flow": "Flow deck",
    "none": "",
}
_VARIANCES = ("kalman.varPX", "kalman.varPY", "kalman.varPZ")
_SAMPLE_MS = 100  # The period of the variances' log block: a tenth of the states' load on the radio.
_SAMPLES = 6  # They span the half second for which the vehicle must stand still.
_MOST_VARIANCE = 0.01  # m²: 10 cm, which is more than any working positioning leaves.
_MOST_CHANGE = 0.001  # m²: cflib's own test of convergence, which a blind filter passes too.
_LOST_SAMPLES = 3  # In a row, since one gap in a Lighthouse's sweeps is no loss.
_MOST_DISTANCE = 0.1  # m between the estimate and motion capture. More means a second source.
_MOST_ANGLE = math.radians(15)  # Between the two. More means that the rigid body's axes are wrong.
_MOST_TURN = math.radians(5)  # Of the estimate, while the vehicle stands.
_NO_HEADING = "the nose must point along +x"  # Positions alone cannot show the filter a standing heading.
_BODY_AXES = "define the rigid body with x forward and z up"
_FIRST_POSE = 3.0  # s for discovery to find the publisher.


class Positioning:
    """Resets the estimator for the first flight, and again only when its estimate is in doubt."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        parameters = connection.parameters
        fitted = [
            sensing
            for deck, sensing in _DECKS.items()
            if f"deck.{deck}" in parameters and parameters.read(f"deck.{deck}")
        ]
        self.sensing = "mocap" if connection.mocap else next(iter(fitted), "none")
        self._source = _SOURCES[self.sensing]
        self._trusted = 0  # The feed's subscription during which the estimate was last good.
        self._block: Block | None = None  # Of the variances, from the first check on.
        self._samples: deque[Sequence[float]] = deque()

    @property
    def lost(self) -> bool:
        """Whether the filter has stayed unsure of the position, as it does when a deck is blinded."""
        recent = list(self._samples.copy())[-_LOST_SAMPLES:]
        limit = lost_variance(self.sensing)
        return bool(recent) and all(max(variances) > limit for variances in recent)

    def check(self, cancelled: Cancelled) -> list[Check]:
        """Return the checks of the source of positions and of the filter, waiting for it to converge."""
        source = self._check_source()
        if not source.ok:
            return [source]
        feed = self._connection.feed
        if self._trusted != feed.subscriptions:
            self._reset()
        converged = self._converge(cancelled)
        self._trusted = feed.subscriptions if converged.ok else 0
        return [source, converged]

    def _check_source(self) -> Check:
        config = self._connection.config
        mocap = self._connection.mocap
        if self.sensing == "loco":
            return Check("positioning", True, f"{self._source}: {_NO_HEADING}")
        if not mocap:
            advice = "no positioning deck was found: fit a Lighthouse or Flow deck, or give --mocap"
            return Check("positioning", bool(self._source), self._source or advice)
        topic = config["crazyflie.mocap"]
        body = config["crazyflie.body"]
        if not wait_for(lambda: mocap.age < config["safety.timeout"] / 2, _FIRST_POSE):
            if mocap.bodies:
                advice = f"{topic} has no pose of {body!r}, only of {', '.join(mocap.bodies)}: check --body"
            else:
                advice = (
                    f"no pose is arriving on {topic}: start motion capture in this ROS domain, and give "
                    "--body if the topic is a NamedPoseArray"
                )
            return Check("positioning", False, advice)
        if not _in_range(mocap.position, config["safety.space"]):
            advice = f"put the origin within {POSITION_RANGE:.0f} m of the whole space, and send metres"
            return Check("positioning", False, f"{topic} gives {np.round(mocap.position, 1)}: {advice}")
        if mocap.quaternion_xyzw and _tilt(mocap.quaternion_xyzw) > _MOST_ANGLE:
            degrees = math.degrees(_tilt(mocap.quaternion_xyzw))
            advice = f"stand the vehicle level, and {_BODY_AXES}"
            return Check("positioning", False, f"{topic} shows a tilt of {degrees:.0f}°: {advice}")
        if mocap.quaternion_xyzw is None:
            # The firmware's own position loops steer by its heading, which only our cascade corrects.
            onboard = config["onboard.controller"] != "none"
            what = f"position only: {_NO_HEADING if onboard else 'the heading will be found in flight'}"
        elif mocap.sends_attitude:
            what = "poses"
        else:
            what = "position only, since firmware before 2025.09.1 misreads poses"
        return Check("positioning", True, f"motion capture, {what}")

    def _reset(self) -> None:
        connection = self._connection
        connection.hold_parameters()
        connection.modes.set(KALMAN)
        if connection.mocap and connection.mocap.quaternion_xyzw:
            connection.modes.set({"kalman.initialYaw": heading_of(connection.mocap.quaternion_xyzw)})
        connection.parameters.write("kalman.resetEstimation", 1)  # The firmware clears it.

    def _converge(self, cancelled: Cancelled) -> Check:
        connection = self._connection
        timeout = connection.config["crazyflie.estimate_timeout"]
        if self._block:
            self._block.close()
        samples: deque[Sequence[float]] = deque(maxlen=_SAMPLES)
        self._samples = samples
        # A Flow deck measures velocity, so its horizontal variance stays at the filter's cap.
        names = _VARIANCES[2:] if self.sensing == "flow" else _VARIANCES
        self._block = Block(connection.link, names, _SAMPLE_MS, lambda _, values: samples.append(values))
        objection = poll(lambda: self._objection(samples.copy()), lambda why: cancelled() or not why, timeout)
        return Check("filter", not objection, objection or "converged")

    def _objection(self, samples: Sequence[Sequence[float]]) -> str:
        connection = self._connection
        states = _standing(connection.feed.states)
        if len(samples) < _SAMPLES or not states:
            return "the filter's variances did not arrive: move the radio closer, and try again"
        variances = np.array(samples)
        most = min(_MOST_VARIANCE, lost_variance(self.sensing))
        if not (variances.max() < most and np.ptp(variances, axis=0).max() < _MOST_CHANGE):
            return (
                f"the position is unsure by {math.sqrt(variances.max()):.2f} m: leave the vehicle still, "
                f"and check that the {self._source} is calibrated and has a clear view"
            )
        at_rest = check_estimate(states)
        if not at_rest.ok:
            return at_rest.message
        turn = _angle(states[0].quaternion_xyzw, states[-1].quaternion_xyzw)
        if turn > _MOST_TURN:
            return f"the estimate is still turning, by {math.degrees(turn):.0f}°: check the {self._source}"
        if not _in_range(states[-1].position, connection.config["safety.space"]):
            return f"the space reaches past the log's range: move the origin to within {POSITION_RANGE:.0f} m"
        return _disagreement(states[-1], connection.mocap) if connection.mocap else ""


def _standing(states: Sequence[State]) -> Sequence[State]:
    """Return the states that show whether the vehicle stands still."""
    return [state for state in states if state.time > states[-1].time - STANDING_TIME]


def _in_range(position: Sequence[float], space: Sequence[float]) -> bool:
    """Say whether the whole fence around a take-off point is within the range of the log's positions."""
    reach = np.multiply(space, (0.5, 0.5, 1))
    return bool(np.all(np.abs(position) + reach < POSITION_RANGE))


def _disagreement(state: State, mocap: Mocap) -> str:
    distance = math.dist(state.position, mocap.position)
    if distance > _MOST_DISTANCE:
        return f"the estimate is {distance:.2f} m from motion capture: take off any other positioning deck"
    angle = _angle(state.quaternion_xyzw, mocap.quaternion_xyzw) if mocap.quaternion_xyzw else 0.0
    if angle > _MOST_ANGLE:
        return f"the estimate is {math.degrees(angle):.0f}° from motion capture: {_BODY_AXES}"
    return ""


def _tilt(quaternion_xyzw: Sequence[float]) -> float:
    """Return the angle between the body's z axis and the vertical, in rad."""
    return math.acos(np.clip(body_axes(quaternion_xyzw)[2, 2], -1, 1))


def _angle(first_xyzw: Sequence[float], second_xyzw: Sequence[float]) -> float:
    """Return the turn between two attitudes, in rad."""
    return 2 * math.acos(min(abs(float(np.dot(first_xyzw, second_xyzw))), 1.0))
