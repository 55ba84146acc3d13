"""The families of the campaign. Each is a few equations, and the ranges that its numbers are drawn from.

The tuner's constants were chosen on the `DESIGN` families alone. Figures are reported on the `HELD_OUT` ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

GRAVITY = 9.81  # m/s²

Range = tuple[float, float]


@dataclass(frozen=True)
class Family:
    """Robots under the policy u = trim − K (x − goal), where the entries of K in `pattern` are tuned.

    The functions take `c`, the robot's numbers by name, with two more that vary in time: `c.target`, between
    −1 and 1, and the operating point `c.point`, between 0 and 1.
    """

    name: str
    period: float  # s
    delay: int  # Steps, which the model knows of.
    numbers: Mapping[str, Range]  # Drawn evenly in the logarithm.
    rates: Callable[[Any, Any, Any], Sequence[Any]]  # dx/dt, of (x, u, c).
    goal: Callable[[Any], Sequence[Any]]
    weights: Sequence[float]  # Of each state's error in the cost.
    effort: float  # A typical weight of the action in the cost.
    push: float  # A typical disturbance, in the action's units.
    sensor_noise: Sequence[float]  # The most, as a standard deviation for each state.
    trim: Callable[[Any], Sequence[Any]] = lambda c: [0]
    pattern: Sequence[Sequence[int]] | None = None  # Actions × states. By default, every entry.


def _linear(name: str, states: int, actions: int, delay: int) -> Family:
    """Return dense linear systems, often unstable. Each has its own mix of two random matrices."""
    random = np.random.default_rng(states)
    first, second = random.normal(size=(2, states, states)) / np.sqrt(states)
    entry, other_entry = random.normal(size=(2, states, actions))

    def rates(x: Any, u: Any, c: Any) -> Any:
        free = c.first * (first @ x) + c.second * (second @ x) - c.damping * x
        return ca.vertsplit(free + c.entry * (entry @ u) + c.other_entry * (other_entry @ u))

    numbers = {
        "first": (0.3, 3),
        "second": (0.3, 3),
        "damping": (0.3, 2),
        "entry": (0.5, 2),
        "other_entry": (0.2, 1),
    }
    return Family(
        name,
        period=0.02,
        delay=delay,
        numbers=numbers,
        rates=rates,
        goal=lambda c: [0.2 * c.target] + [0] * (states - 1),
        weights=[1] * states,
        effort=0.4,
        push=1.0,
        sensor_noise=[0.02] * states,
        trim=lambda c: [0] * actions,
    )


def _cart_pole(x: Any, u: Any, c: Any) -> list[Any]:
    sin = ca.sin(x[2])
    cos = ca.cos(x[2])
    cart = (u[0] + c.pole * sin * (c.length * x[3] ** 2 - GRAVITY * cos)) / (c.cart + c.pole * sin**2)
    return [x[1], cart, x[3], (GRAVITY * sin - cart * cos) / c.length]


def _car(x: Any, u: Any, c: Any) -> list[Any]:
    speed = c.speed * (1 + 2 * c.point)
    return [speed * ca.sin(x[1]), speed * ca.tan(x[2]) / c.wheelbase, (u[0] - x[2]) / c.lag]


def _arm(x: Any, u: Any, c: Any) -> list[Any]:
    """Two links in a level plane, with point masses at their ends. The operating point is a payload."""
    hand = c.hand * (1 + c.point)
    outer = hand * c.link**2
    coupling = outer * ca.cos(x[1])
    inertia = ca.blockcat(
        [[c.elbow * c.link**2 + 2 * (outer + coupling), outer + coupling], [outer + coupling, outer]]
    )
    coriolis = outer * ca.sin(x[1]) * ca.vertcat(-x[3] * (2 * x[2] + x[3]), x[2] ** 2)
    return [x[2], x[3], *ca.vertsplit(ca.solve(inertia, u - coriolis - c.friction * x[2:]))]


def _planar_drone(x: Any, u: Any, c: Any) -> list[Any]:
    """Position, height and roll, then their rates. The actions are thrust beyond the weight, and torque."""
    thrust = GRAVITY + u[0] / c.mass
    sideways = -thrust * ca.sin(x[2]) - c.drag * x[3]
    return [x[3], x[4], x[5], sideways, thrust * ca.cos(x[2]) - GRAVITY - c.drag * x[4], u[1] / c.inertia]


def _chain(x: Any, u: Any, c: Any) -> list[Any]:
    """Six masses between two walls, joined by stiffening springs. Every second one is pushed."""
    stretch = ca.diff(ca.vertcat(0, x[:6], 0))
    tension = c.spring * (stretch + stretch**3) + c.damper * ca.diff(ca.vertcat(0, x[6:], 0))
    force = ca.diff(tension) + ca.vertcat(u[0], 0, u[1], 0, u[2], 0)
    return ca.vertsplit(ca.vertcat(x[6:], force / c.mass))


def _satellite(x: Any, u: Any, c: Any) -> list[Any]:
    """Gibbs' attitude vector and the body rates. The operating point is a wheel's momentum."""
    attitude = x[:3]
    rates = x[3:]
    inertia = ca.vertcat(c.roll, c.pitch, c.yaw)
    momentum = inertia * rates + ca.vertcat(0, 0, 2 * c.point)
    turning = (rates + ca.cross(attitude, rates) + attitude * ca.dot(attitude, rates)) / 2
    return ca.vertsplit(ca.vertcat(turning, (u - ca.cross(rates, momentum)) / inertia))


def _aircraft(x: Any, u: Any, c: Any) -> list[Any]:
    """Pitch, pitch rate and angle of attack. The operating point is the airspeed, which doubles."""
    speed = 1 + c.point
    moment = speed**2 * (c.elevator * u[0] - c.stability * x[2]) - speed * c.damping * x[1]
    return [x[1], moment, x[1] - speed * c.lift * x[2]]


def _tank_level(c: Any) -> Any:
    return 0.6 + c.point + 0.1 * c.target


DESIGN = (
    Family(
        "wheel",
        period=0.01,
        delay=0,
        numbers={"inertia": (0.3, 3), "friction": (0.2, 3)},
        rates=lambda x, u, c: [(u[0] - c.friction * x[0] * (1 + ca.fabs(x[0]))) / c.inertia],
        goal=lambda c: [c.target],
        trim=lambda c: [c.friction * c.target],
        weights=[1],
        effort=0.1,
        push=2.0,
        sensor_noise=[0.05],
    ),
    Family(
        "servo",
        period=0.01,
        delay=1,
        numbers={"mass": (0.5, 2), "friction": (0.05, 1)},
        rates=lambda x, u, c: [x[1], (u[0] - c.friction * x[1]) / (c.mass * (1 + c.point))],
        goal=lambda c: [0.1 * c.target, 0],
        weights=[1, 0],
        effort=0.02,
        push=1.0,
        sensor_noise=[0.002, 0.02],
    ),
    Family(
        "oven",
        period=2.0,
        delay=4,
        numbers={"seconds": (40, 200), "power": (0.5, 2)},
        rates=lambda x, u, c: [(c.power * u[0] - x[0] - 20) / c.seconds, (x[0] - 5 * c.target) / 50],
        goal=lambda c: [5 * c.target, 0],
        trim=lambda c: [(20 + 5 * c.target) / c.power],
        weights=[1, 0.3],
        effort=0.15,
        push=5.0,
        sensor_noise=[0.2, 0],
    ),
    Family(
        "car",
        period=0.02,
        delay=3,
        numbers={"speed": (3, 7), "wheelbase": (2, 4), "lag": (0.08, 0.25)},
        rates=_car,
        goal=lambda c: [0.3 * c.target, 0, 0],
        weights=[1, 0, 0],
        effort=3.0,
        push=0.01,
        sensor_noise=[0.03, 0.004, 0],
        pattern=[[1, 1, 0]],
    ),
    Family(
        "cart_pole",
        period=0.02,
        delay=0,
        numbers={"cart": (0.7, 2), "pole": (0.1, 0.4), "length": (0.5, 1.2)},
        rates=_cart_pole,
        goal=lambda c: [0.1 * c.target, 0, 0, 0],
        weights=[1, 0, 1, 0],
        effort=0.1,
        push=0.3,
        sensor_noise=[0.002, 0.01, 0.001, 0.01],
    ),
    _linear("linear_4", states=4, actions=2, delay=1),
)

HELD_OUT = (
    Family(
        "boat",
        period=0.1,
        delay=2,
        numbers={"rudder": (0.3, 1.5), "instability": (0.05, 0.4)},
        rates=lambda x, u, c: [c.rudder * (0.5 + c.point) * u[0] + c.instability * (x[0] - x[0] ** 3)],
        goal=lambda c: [0.3 * c.target],
        weights=[1],
        effort=0.5,
        push=0.2,
        sensor_noise=[0.02],
    ),
    Family(
        "tank",
        period=0.5,
        delay=2,
        numbers={"area": (5, 30), "outlet": (0.2, 0.6)},
        rates=lambda x, u, c: [
            (u[0] - c.outlet * ca.sqrt(ca.fmax(x[0], 1e-3))) / c.area,
            (x[0] - _tank_level(c)) / 20,
        ],
        goal=lambda c: [_tank_level(c), 0],
        trim=lambda c: [c.outlet * ca.sqrt(_tank_level(c))],
        weights=[1, 0.3],
        effort=0.4,
        push=0.05,
        sensor_noise=[0.005, 0],
    ),
    Family(
        "levitator",
        period=0.001,
        delay=1,
        numbers={"gap": (0.02, 0.05), "magnet": (0.95, 1.05)},
        rates=lambda x, u, c: [x[1], GRAVITY * ((1 + c.magnet * u[0]) / (1 - x[0] / c.gap) ** 2 - 1)],
        goal=lambda c: [3e-4 * c.target, 0],
        weights=[1000, 0],
        effort=4.0,
        push=0.02,
        sensor_noise=[2e-5, 1e-3],
    ),
    Family(
        "aircraft",
        period=0.02,
        delay=2,
        numbers={"elevator": (3, 12), "stability": (1, 8), "damping": (0.5, 2), "lift": (0.6, 2)},
        rates=_aircraft,
        goal=lambda c: [0.05 * c.target, 0, 0],
        weights=[1, 0, 0],
        effort=0.5,
        push=0.03,
        sensor_noise=[0.002, 0.005, 0.003],
        pattern=[[1, 1, 0]],
    ),
    Family(
        "arm",
        period=0.01,
        delay=0,
        numbers={"elbow": (1, 3), "hand": (0.5, 1.5), "link": (0.4, 0.8), "friction": (0.05, 0.5)},
        rates=_arm,
        goal=lambda c: [0.2 * c.target, 1.2 + 0.3 * c.target, 0, 0],
        trim=lambda c: [0, 0],
        weights=[1, 1, 0, 0],
        effort=0.04,
        push=1.0,
        sensor_noise=[0.002, 0.002, 0.02, 0.02],
        pattern=np.tile(np.eye(2, dtype=int), 2).tolist(),
    ),
    Family(
        "planar_drone",
        period=0.02,
        delay=1,
        numbers={"mass": (0.5, 2), "inertia": (0.2, 1), "drag": (0.05, 0.5)},
        rates=_planar_drone,
        goal=lambda c: [0.2 * c.target, 0.1 * c.target, 0, 0, 0, 0],
        trim=lambda c: [0, 0],
        weights=[1, 1, 0.3, 0, 0, 0],
        effort=0.1,
        push=0.7,
        sensor_noise=[0.003, 0.003, 0.003, 0.02, 0.02, 0.02],
        pattern=[[0, 1, 0, 0, 1, 0], [1, 0, 1, 1, 0, 1]],
    ),
    Family(
        "satellite",
        period=0.05,
        delay=0,
        numbers={"roll": (1, 3), "pitch": (1, 3), "yaw": (1, 3)},
        rates=_satellite,
        goal=lambda c: [0.1 * c.target, -0.05 * c.target, 0, 0, 0, 0],
        trim=lambda c: [0, 0, 0],
        weights=[1, 1, 1, 0, 0, 0],
        effort=0.1,
        push=0.2,
        sensor_noise=[0.002] * 3 + [0.005] * 3,
        pattern=np.tile(np.eye(3, dtype=int), 2).tolist(),
    ),
    Family(
        "chain",
        period=0.02,
        delay=1,
        numbers={"mass": (0.7, 2), "spring": (3, 15), "damper": (0.4, 1.5)},
        rates=_chain,
        goal=lambda c: [0.05 * c.target] * 6 + [0] * 6,
        trim=lambda c: [0, 0, 0],
        weights=[1] * 6 + [0] * 6,
        effort=0.1,
        push=1.0,
        sensor_noise=[0.003] * 6 + [0.02] * 6,
        pattern=np.tile(np.eye(6, dtype=int)[::2], 2).tolist(),
    ),
    _linear("linear_3", states=3, actions=3, delay=0),
)

FAMILIES = {family.name: family for family in (*DESIGN, *HELD_OUT)}
