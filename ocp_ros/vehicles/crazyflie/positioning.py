"""Whether the vehicle knows where it is. Most flips at take-off come from an estimate that did not."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.mission.checks import check_estimate
from ocp_ros.quadrotor.mission.motion import heading_of
from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.crazyflie.connection import Connection, poll, wait_for
from ocp_ros.vehicles.crazyflie.conversions import POSITION_RANGE
from ocp_ros.vehicles.crazyflie.link import Block
from ocp_ros.vehicles.crazyflie.mocap import Mocap
from ocp_ros.vehicles.crazyflie.modes import KALMAN

_FLOW, _LOCO = "Flow deck", "Loco deck"
_DECKS = {"bcLighthouse4": "Lighthouse deck", "bcLoco": _LOCO, "bcFlow2": _FLOW, "bcFlow": _FLOW}
_VARIANCES = ("kalman.varPX", "kalman.varPY", "kalman.varPZ")
_SAMPLE_MS, _SAMPLES = 100, 6
_MOST_VARIANCE, _MOST_CHANGE = 0.01, 0.001  # m²: the second is cflib's own test, which a blind filter passes.
_LOST_VARIANCE = 0.05  # m²
_MOST_DISTANCE, _MOST_ANGLE = 0.1, math.radians(15)  # Between the estimate and motion capture.
_MOST_TURN = math.radians(5)  # Of the estimate, while the vehicle stands.
_NO_HEADING = "the nose must point along +x"  # Positions alone cannot show the filter a standing heading.
_FIRST_POSE = 3.0  # s for discovery to find the publisher.


class Positioning:
    """Resets the estimator for the first flight, and again only when its estimate is in doubt."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        parameters = connection.parameters
        fitted = [
            name
            for key, name in _DECKS.items()
            if f"deck.{key}" in parameters and parameters.read(f"deck.{key}")
        ]
        self._source = "motion capture" if connection.mocap else next(iter(fitted), "")
        self._trusted = 0  # The feed's subscription during which the estimate was last good.
        self._block: Block | None = None  # Of the variances, from the first check on.
        self._samples: deque[Sequence[float]] = deque()

    @property
    def lost(self) -> bool:
        """Whether the filter has stayed unsure of the position, as it does when a deck is blinded."""
        recent = list(self._samples.copy())[-3:]
        return bool(recent) and all(max(variances) > _LOST_VARIANCE for variances in recent)

    def check(self, cancelled: Callable[[], bool]) -> list[Check]:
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
        config, mocap = self._connection.config, self._connection.mocap
        if self._source == _LOCO:
            return Check("positioning", True, f"{_LOCO}: {_NO_HEADING}")
        if not mocap:
            advice = "no positioning deck was found: fit a Lighthouse or Flow deck, or give --mocap"
            return Check("positioning", bool(self._source), self._source or advice)
        topic, body = config["crazyflie.mocap"], config["crazyflie.body"]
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
        if mocap.quaternion_xyzw is None:
            return Check("positioning", True, f"motion capture, position only: {_NO_HEADING}")
        what = (
            "poses"
            if mocap.sends_attitude
            else "position only, since firmware before 2025.09.1 misreads poses"
        )
        return Check("positioning", True, f"motion capture, {what}")

    def _reset(self) -> None:
        connection = self._connection
        connection.hold_parameters()
        connection.modes.set(KALMAN)
        if connection.mocap and (attitude := connection.mocap.quaternion_xyzw):
            connection.modes.set({"kalman.initialYaw": heading_of(attitude)})
        connection.parameters.write("kalman.resetEstimation", 1)  # The firmware clears it.

    def _converge(self, cancelled: Callable[[], bool]) -> Check:
        connection, timeout = self._connection, self._connection.config["crazyflie.estimate_timeout"]
        if self._block:
            self._block.close()
        samples: deque[Sequence[float]] = deque(maxlen=_SAMPLES)
        self._samples = samples
        # A Flow deck measures velocity, so its horizontal variance stays at the filter's cap.
        names = _VARIANCES[2:] if self._source == _FLOW else _VARIANCES
        self._block = Block(connection.link, names, _SAMPLE_MS, lambda _, values: samples.append(values))
        objection = poll(lambda: self._objection(samples.copy()), lambda why: cancelled() or not why, timeout)
        return Check("filter", not objection, objection or "converged")

    def _objection(self, samples: Sequence[Sequence[float]]) -> str:
        connection, states = self._connection, standing(self._connection.feed.states)
        if len(samples) < _SAMPLES or not states:
            return "the filter's variances did not arrive: move the radio closer, and try again"
        variances = np.array(samples)
        if not (variances.max() < _MOST_VARIANCE and np.ptp(variances, axis=0).max() < _MOST_CHANGE):
            return (
                f"the position is unsure by {math.sqrt(variances.max()):.2f} m: leave the vehicle still, "
                f"and check that the {self._source} is calibrated and has a clear view"
            )
        if not (still := check_estimate(states)).ok:
            return still.message
        if (turn := _angle(states[0].quaternion_xyzw, states[-1].quaternion_xyzw)) > _MOST_TURN:
            return f"the estimate is still turning, by {math.degrees(turn):.0f}°: check the {self._source}"
        if not _in_range(states[-1].position, connection.config["safety.space"]):
            return f"the space reaches past the log's range: move the origin to within {POSITION_RANGE:.0f} m"
        return _disagreement(states[-1], connection.mocap) if connection.mocap else ""


def standing(states: Sequence[State]) -> Sequence[State]:
    """Return the states that show whether the vehicle stands still: the last half second's."""
    return [state for state in states if state.time > states[-1].time - 0.5]


def _in_range(position: Sequence[float], space: Sequence[float]) -> bool:
    return bool(np.all(np.abs(position) + np.multiply(space, (0.5, 0.5, 1)) < POSITION_RANGE))


def _disagreement(state: State, mocap: Mocap) -> str:
    if (distance := math.dist(state.position, mocap.position)) > _MOST_DISTANCE:
        return f"the estimate is {distance:.2f} m from motion capture: take off any other positioning deck"
    attitude = mocap.quaternion_xyzw
    if attitude and (angle := _angle(state.quaternion_xyzw, attitude)) > _MOST_ANGLE:
        return (
            f"the estimate is {math.degrees(angle):.0f}° from motion capture: define the rigid body "
            "with x forward and z up"
        )
    return ""


def _angle(first_xyzw: Sequence[float], second_xyzw: Sequence[float]) -> float:
    """Return the turn between two attitudes, in rad."""
    return 2 * math.acos(min(abs(float(np.dot(first_xyzw, second_xyzw))), 1.0))
