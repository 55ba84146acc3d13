"""The Lighthouse and Flow decks: what each measures of the truth, and how the firmware's filter takes it.

Each function corrects a `KalmanFilter` once a cycle. `deck` holds DECK's fields, and `draws` is standard
normal noise, already multiplied by `plant.noise`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Array, Layout
from ocp_sim.plant.attitude import UP, between, to_body, to_world, upright
from ocp_sim.plant.chance import generator
from ocp_sim.plant.kalman import CYCLE, KalmanFilter

DECK = Layout(
    start=3,  # The base stations stand around it.
    lighthouse_warp=1,
    warp_waves=9,  # rad/m: a wave vector for the error along each axis.
    warp_phases=3,
    flow_scale=1,
    sweep_phases=2,  # s after a cycle's start at which each base station first sweeps the vehicle.
)
DRAWS = 9  # The most that a deck needs in a cycle.


_STATION = ca.DM([2.0, 2.0, 2.5])  # m from the start. The second base station is in the opposite corner.
_SWEEP_TILT = math.radians(30)  # A base station's two planes of light lean this far each way.
_PHOTODIODES = 4  # On the deck. Each sees both sweeps.
_ROTOR_PERIODS = (959_000 / 48e6, 957_000 / 48e6)  # s: those of base stations on channels 1 and 2.
_SWEEP_NOISE = 0.0002  # rad: under a millimetre in the middle of the room, as Bitcraze measured.
_SWEEP_STD = 0.001  # rad: what the filter assumes (`lighthouse.sweepStd2`).
_HEADING_NOISE = 0.01  # rad: the sweeps' noise over the deck's 3 cm. The filter assumes the same.
_DIAGONALS = (ca.DM([0.03, 0.015, 0]), ca.DM([0.03, -0.015, 0]))  # m between opposite photodiodes.
_LEAST_ELEVATION = math.sin(math.radians(10))  # A station that is lower over the deck gives no heading.
_WARP_WAVELENGTH = 4.0  # m: errors of calibration change over the size of the room.

_COUNTS_PER_RADIAN = 10 * 35 / 0.71674  # The camera counts tenths of its 35 pixels, which span 42°.
_FLOW_NOISE = 1.0  # Counts in a cycle.
_FLOW_STD = 2.0  # Counts: what the filter assumes (`motion.flowStdFixed`).
_LEAST_FLOW_HEIGHT = 0.1  # m: the filter takes a lower height for this, and the camera cannot focus there.
_RANGE_NOISE = 0.002  # m
_RANGE_STD = 0.0025  # m: what the filter assumes near the floor. It doubles at 2.5 m, and is 0.2 m at 4 m.
_RANGE_STD_GROWTH = math.log(0.2 / _RANGE_STD) / 1.5  # 1/m
_RANGE_KNEE = 2.5  # m
_RANGE_LIMIT = 5.0  # m: the driver drops longer readings.
_RANGE_HALF_CONE = math.radians(7.5)  # The laser reports the nearest floor within this angle of its axis.
_RANGES_PER_CYCLE = 0.4  # 40 Hz.


def deck_constants(config: Mapping[str, Any], seed: int) -> Array:
    """Return DECK for these settings."""
    random = generator(seed, "warp")
    directions = random.standard_normal((3, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return DECK.pack(
        start=(*config["plant.start"][:2], 0),
        lighthouse_warp=config["plant.lighthouse_warp"],
        warp_waves=directions.ravel() * 2 * math.pi / _WARP_WAVELENGTH,
        warp_phases=random.uniform(0, 2 * math.pi, 3),
        flow_scale=config["plant.flow_scale"],
        sweep_phases=random.uniform(0, CYCLE, 2),
    )


def lighthouse(kalman: KalmanFilter, body: Any, deck: Any, cycle: Any, draws: Any) -> None:
    """Take both sweeps of one base station on four photodiodes, and the heading. The stations take turns.

    A sweep's angle gives the distance from a plane through the station, so it is taken as that. The
    rotors drift through the filter's cycle, and the filter takes each sweep for the time of its last
    prediction. That puts its position ahead by up to a cycle's travel. The firmware drops turns at random,
    to keep their rate under a limit: by default, half of them.
    """
    taken = cycle.visible * (cycle.chance < kalman.tuning.sweep_rate * CYCLE)
    second = ca.fmod(cycle.count, 2)
    side = 1 - 2 * second
    slips = (ca.DM(_ROTOR_PERIODS) - 2 * CYCLE) * cycle.count / 2 + deck.sweep_phases
    slip = ca.if_else(second, slips[1], slips[0])
    swept = body.marker_position + (slip - CYCLE * ca.floor(slip / CYCLE)) * body.marker_velocity
    sight = body.position - deck.start - _STATION * ca.vertcat(side, side, 1)
    distance = ca.norm_2(sight)
    across = ca.cross(UP, sight) / ca.fmax(ca.norm_2(sight[:2]), 1e-6)
    upward = ca.cross(sight, across) / distance
    waves = ca.reshape(deck.warp_waves, 3, 3).T @ body.position + deck.warp_phases
    seen = swept + deck.lighthouse_warp * math.sqrt(2 / 3) * ca.sin(waves)
    for sweep in range(2 * _PHOTODIODES):
        normal = math.cos(_SWEEP_TILT) * across + (-1) ** sweep * math.sin(_SWEEP_TILT) * upward
        error = ca.dot(normal, seen - kalman.position) + distance * _SWEEP_NOISE * draws[sweep]
        kalman.correct(error, distance * _SWEEP_STD, taken, position=normal)

    steep = -to_body(body.quaternion_xyzw, sight)[2] > _LEAST_ELEVATION * distance
    heading_error = (
        _seen_heading_error(kalman.attitude, body.quaternion_xyzw, sight) + _HEADING_NOISE * draws[-1]
    )
    kalman.correct(heading_error, _HEADING_NOISE, taken * steep, rotation=UP)


def _seen_heading_error(estimated: Any, true: Any, sight: Any) -> Any:
    """Return the heading's error as the firmware finds it, from a base station that looks along `sight`.

    It follows the rays to where they meet the plane in which it believes the deck to lie, and compares the
    deck's diagonals there. A wrong tilt so passes for a wrong heading, the more the lower the station stands.
    """
    residual = between(estimated, true)
    ray = to_body(estimated, sight)
    descent = ca.fmin(ray[2], -1e-3 * ca.norm_2(ray))  # A ray along the plane would never meet it.
    turns = []
    for diagonal in _DIAGONALS:
        seen = to_world(residual, diagonal)
        seen -= seen[2] / descent * ray
        turns.append(ca.atan2(ca.cross(diagonal, seen)[2], ca.dot(diagonal[:2], seen[:2])))
    return sum(turns) / len(turns)


def flow(kalman: KalmanFilter, body: Any, deck: Any, cycle: Any, draws: Any) -> None:
    """Take the floor's optical flow along x and y, and the laser's range when one is due."""
    counts_per_rate = _COUNTS_PER_RADIAN * cycle.dt
    true_velocity = to_body(body.quaternion_xyzw, body.velocity)
    true_nearness = upright(body.quaternion_xyzw) / ca.fmax(body.position[2], _LEAST_FLOW_HEIGHT)
    height = ca.fmax(kalman.position[2], _LEAST_FLOW_HEIGHT)
    nearness = upright(kalman.attitude) / height
    for axis, direction in enumerate(np.eye(3)[:2]):
        # Pitching moves the image along x, and rolling along y.
        true_rate = true_velocity[axis] * true_nearness + ca.cross(UP, cycle.gyro)[axis]
        measured = ca.floor(counts_per_rate * deck.flow_scale * true_rate + _FLOW_NOISE * draws[axis] + 0.5)
        translation = counts_per_rate * kalman.velocity[axis] * nearness
        predicted = translation + counts_per_rate * ca.cross(UP, cycle.gyro)[axis]
        kalman.correct(
            measured - predicted,
            _FLOW_STD,
            cycle.visible,
            position=-translation / height * UP,
            velocity=counts_per_rate * nearness * ca.DM(direction),
        )

    measured = body.position[2] * _slant(body.quaternion_xyzw) + _RANGE_NOISE * draws[2]
    due = ca.floor(cycle.count * _RANGES_PER_CYCLE) > ca.floor((cycle.count - 1) * _RANGES_PER_CYCLE)
    valid = due * (measured < _RANGE_LIMIT) * (upright(kalman.attitude) > 0.1)
    std = _RANGE_STD * (1 + ca.exp(_RANGE_STD_GROWTH * (ca.fmin(measured, _RANGE_LIMIT) - _RANGE_KNEE)))
    slant = _slant(kalman.attitude)
    kalman.correct(measured - slant * kalman.position[2], std, valid, position=slant * UP)


def _slant(attitude: Any) -> Any:
    """Return the laser's range per unit of height."""
    tilt = ca.acos(ca.fmin(ca.fmax(upright(attitude), 0.1), 1))
    return 1 / ca.cos(ca.fmax(tilt - _RANGE_HALF_CONE, 0))


DECKS = {"lighthouse": lighthouse, "flow": flow}
