"""Faults of the sensing and the link, to inject through `Simulation(corrupt=)`. A seed gives one fault."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY, Pose, State
from ocp_sim.plant.chance import generator

Sample = State | Pose
Change = Callable[[Any, float], Sample | None]  # Takes a sample and the s since the fault began.
Maker = Callable[[np.random.Generator], Change]  # Draws a fault's size. Each stream gets a change of its own.

_FROM_THE_START = 0.12  # The share of faults that are there before take-off, as a wrong set-up is.
_PASSING = 0.2  # The share that end by themselves,
_PASSING_TIME = (0.05, 1.0)  # after so many s.

KINDS: dict[str, Maker] = {}
_STATES_ONLY: set[str] = set()  # Kinds that a pose has no field for.


@dataclass(frozen=True)
class InjectedFault:
    """One of `KINDS`, in the `states`, the `poses` or `both`, from `start` to `end` s."""

    kind: str
    target: str = "both"
    start: float = 0.0
    end: float = math.inf
    seed: int = 0

    def corruption(self) -> Callable[[Sample], Sample | None]:
        """Return the function that injects it into one flight."""
        streams = {"states": (State,), "poses": (Pose,), "both": (State, Pose)}[self.target]
        changes = {stream: KINDS[self.kind](generator(self.seed, "fault size")) for stream in streams}

        def corrupt(sample: Sample) -> Sample | None:
            change = changes.get(type(sample))
            if change is None or not self.start <= sample.time < self.end:
                return sample
            return change(sample, sample.time - self.start)

        return corrupt


def draw_fault(
    seed: int, flight_time: float, has_poses: bool, kinds: list[str] | None = None
) -> InjectedFault:
    """Return the fault with this seed, at any moment of a flight that lasts `flight_time` s."""
    random = generator(seed, "fault")
    kind = str(random.choice(kinds or list(KINDS)))
    target = str(random.choice(["states", "poses", "both", "both"]))
    start = round(random.uniform(0, flight_time), 2) * (random.random() > _FROM_THE_START)
    end = round(start + random.uniform(*_PASSING_TIME), 2) if random.random() < _PASSING else math.inf
    return InjectedFault(
        kind, target if has_poses and kind not in _STATES_ONLY else "states", start, end, seed
    )


def _kind(maker: Maker) -> Maker:
    KINDS[maker.__name__] = maker
    return maker


def _state_kind(maker: Maker) -> Maker:
    _STATES_ONLY.add(maker.__name__)
    return _kind(maker)


def _moved(sample: Sample, position: Any, velocity: Callable[[Array], Any]) -> Sample:
    """Return a sample at another position. A state's velocity goes through `velocity`."""
    if isinstance(sample, Pose):
        return replace(sample, position=list(position))
    return replace(sample, position=list(position), velocity=list(velocity(np.array(sample.velocity))))


def _mapped(matrix: Array) -> Change:
    return lambda sample, _: _moved(sample, matrix @ sample.position, lambda velocity: matrix @ velocity)


def _direction(random: np.random.Generator) -> Array:
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


def _first() -> Callable[[Sample], Any]:
    """Return a function that always returns the first sample that it was given."""
    seen: dict[str, Sample] = {}
    return lambda sample: seen.setdefault("first", sample)


def _turned(axis: Any, angle: float, of_body: bool) -> Change:
    """Return the change that turns the orientation about one of the body's axes, or of the world's."""
    turn = np.array([*math.sin(angle / 2) * np.array(axis), math.cos(angle / 2)])

    def change(sample: Sample, _: float) -> Sample:
        if sample.quaternion_xyzw is None:
            return sample
        own = np.array(sample.quaternion_xyzw)
        left, right = (own, turn) if of_body else (turn, own)
        vector = left[3] * right[:3] + right[3] * left[:3] + np.cross(left[:3], right[:3])
        return replace(sample, quaternion_xyzw=[*vector, left[3] * right[3] - left[:3] @ right[:3]])

    return change


def _field(name: str, change: Callable[[Array], Any]) -> Change:
    def apply(sample: Sample, _: float) -> Sample:
        value = getattr(sample, name, None)
        if value is None:
            return sample
        changed: dict[str, Any] = {name: list(change(np.array(value)))}
        return replace(sample, **changed)

    return apply


def _frozen_field(name: str) -> Change:
    first = _first()
    return lambda sample, age: _field(name, lambda _: getattr(first(sample), name))(sample, age)


# The position.


@_kind
def frozen_position(random: np.random.Generator) -> Change:
    """It stands still, exactly or with noise. The velocity is zero, or stands too."""
    first = _first()
    noise = random.choice([0.0, 0.0, 5e-4])
    kept = random.choice([0.0, 1.0])
    return lambda sample, _: _moved(
        sample,
        first(sample).position + random.normal(0, noise, 3),
        lambda _: kept * np.array(first(sample).velocity),
    )


@_kind
def frozen_axis(random: np.random.Generator) -> Change:
    """One coordinate stands still, most often the height."""
    first = _first()
    live = np.arange(3) != random.choice([0, 1, 2, 2])
    return lambda sample, _: _moved(
        sample, np.where(live, sample.position, first(sample).position), lambda velocity: live * velocity
    )


@_kind
def frozen_sample(random: np.random.Generator) -> Change:
    """The same sample again and again, with fresh stamps."""
    first = _first()
    return lambda sample, _: replace(first(sample), time=sample.time)


@_kind
def drift(random: np.random.Generator) -> Change:
    """The position runs away at 0.1 to 1 m/s. The velocity goes with it, or does not."""
    speed = _direction(random) * 10 ** random.uniform(-1, 0)
    shown = random.choice([0.0, 1.0])
    return lambda sample, age: _moved(
        sample, sample.position + age * speed, lambda velocity: velocity + shown * speed
    )


@_kind
def jump(random: np.random.Generator) -> Change:
    """The position is off by 0.1 to 3 m."""
    offset = _direction(random) * 10 ** random.uniform(-1, 0.5)
    return lambda sample, _: _moved(sample, sample.position + offset, lambda velocity: velocity)


@_kind
def scaled(random: np.random.Generator) -> Change:
    """Millimetres for metres or the reverse, or a factor of two."""
    return _mapped(random.choice([0.001, 0.5, 2.0, 1000.0]) * np.eye(3))


@_kind
def wrong_axes(random: np.random.Generator) -> Change:
    """An axis is mirrored, or two are swapped."""
    mirrors = [np.diag(np.where(np.arange(3) == axis, -1.0, 1.0)) for axis in range(3)]
    swaps = [np.eye(3)[order] for order in ([1, 0, 2], [0, 2, 1], [2, 1, 0])]
    return _mapped(random.choice(mirrors + swaps))


@_kind
def other_body(random: np.random.Generator) -> Change:
    """The position and orientation of something else, which stands on the floor or flies a circle."""
    centre = np.array([*random.uniform(-1, 1, 2), 0.0])
    flying = random.choice([0.0, 1.0])

    def change(sample: Sample, _: float) -> Sample:
        around = flying * np.array([math.cos(sample.time), math.sin(sample.time), 2.0]) / 2
        position = centre + around + random.normal(0, 3e-4, 3)
        other = _moved(sample, position, lambda _: (-around[1], around[0], 0.0))
        return (
            other if other.quaternion_xyzw is None else replace(other, quaternion_xyzw=[0.0, 0.0, 0.0, 1.0])
        )

    return change


@_kind
def noise(random: np.random.Generator) -> Change:
    """White noise of 1 to 30 cm on the position, and of three times that each second on the velocity."""
    size = 10 ** random.uniform(-2, -0.5)
    return lambda sample, _: _moved(
        sample,
        sample.position + random.normal(0, size, 3),
        lambda velocity: velocity + random.normal(0, 3 * size, 3),
    )


@_kind
def outliers(random: np.random.Generator) -> Change:
    """One position in 3 to 50 is off by about a metre."""
    share = 10 ** random.uniform(-1.7, -0.5)
    return lambda sample, _: _moved(
        sample,
        sample.position + (random.random() < share) * random.normal(0, 0.6, 3),
        lambda velocity: velocity,
    )


@_kind
def turned_frame(random: np.random.Generator) -> Change:
    """The position and velocity are in a frame that is turned by 45° to 180° from the attitude's."""
    angle = math.radians(random.choice([45, -90, 135, 180]))
    cosine = math.cos(angle)
    sine = math.sin(angle)
    return _mapped(np.array([[cosine, -sine, 0.0], [sine, cosine, 0.0], [0.0, 0.0, 1.0]]))


@_kind
def capped_height(random: np.random.Generator) -> Change:
    """The height reads no more than 0.2 to 1 m, as at the edge of a sensor's range."""
    cap = random.uniform(0.2, 1.0)

    def change(sample: Sample, _: float) -> Sample:
        x, y, z = sample.position
        return sample if z < cap else _moved(sample, (x, y, cap), lambda velocity: velocity * (1, 1, 0))

    return change


@_state_kind
def wrong_velocity(random: np.random.Generator) -> Change:
    """The velocity alone is zero, reversed, doubled, or off by 1 m/s."""
    factor = random.choice([0.0, -1.0, 2.0, 1.0])
    offset = (factor == 1) * _direction(random)
    return _field("velocity", lambda velocity: factor * velocity + offset)


# The attitude.


@_kind
def wrong_heading(random: np.random.Generator) -> Change:
    """The heading is off by 30° to 180°."""
    return _turned((0, 0, 1), math.radians(random.choice([30, 60, 90, -120, 180])), of_body=False)


@_kind
def flipped_attitude(random: np.random.Generator) -> Change:
    """Half a turn about one of the body's axes, as a symmetric pattern of markers gives."""
    return _turned(np.eye(3)[random.integers(3)], math.pi, of_body=True)


@_kind
def tilted_attitude(random: np.random.Generator) -> Change:
    """The tilt is off by 10° to 50°."""
    return _turned(np.eye(3)[random.integers(2)], math.radians(random.uniform(10, 50)), of_body=True)


@_kind
def frozen_attitude(random: np.random.Generator) -> Change:
    """The orientation stands still."""
    return _frozen_field("quaternion_xyzw")


@_kind
def drifting_heading(random: np.random.Generator) -> Change:
    """The heading runs away at 10° to 90° a second."""
    rate = math.radians(random.uniform(10, 90)) * random.choice([-1, 1])
    return lambda sample, age: _turned((0, 0, 1), rate * age, of_body=False)(sample, age)


@_kind
def wrong_convention(random: np.random.Generator) -> Change:
    """The quaternion is inverted, or has its scalar first."""
    inverted = random.random() < 0.5
    return _field("quaternion_xyzw", lambda xyzw: xyzw * (-1, -1, -1, 1) if inverted else np.roll(xyzw, 1))


# The inertial sensors.


@_state_kind
def wrong_gyro(random: np.random.Generator) -> Change:
    """It is dead, stuck, reversed, or in degrees."""
    factor = random.choice([0.0, 1.0, -1.0, math.degrees(1)])
    if factor == 1:
        return _frozen_field("body_rates")
    return _field("body_rates", lambda rates: factor * rates)


@_state_kind
def biased_gyro(random: np.random.Generator) -> Change:
    """It is off by 0.1 to 2 rad/s."""
    bias = _direction(random) * 10 ** random.uniform(-1, 0.3)
    return _field("body_rates", lambda rates: rates + bias)


@_state_kind
def wrong_accelerometer(random: np.random.Generator) -> Change:
    """It is dead, stuck, reversed, or in units of g."""
    factor = random.choice([0.0, 1.0, -1.0, 1 / GRAVITY])
    if factor == 1:
        return _frozen_field("specific_force")
    return _field("specific_force", lambda force: factor * force)


@_state_kind
def biased_accelerometer(random: np.random.Generator) -> Change:
    """It is off by 0.5 to 5 m/s²."""
    bias = _direction(random) * 10 ** random.uniform(-0.3, 0.7)
    return _field("specific_force", lambda force: force + bias)


# The link and the clock.


def _delayed(delay: Callable[[float], float], hidden: bool) -> Change:
    """Return the change that holds samples back for `delay(age)` s. A pose is stamped when it arrives."""
    waiting: deque[Sample] = deque()

    def change(sample: Sample, age: float) -> Sample | None:
        waiting.append(sample)
        if waiting[0].time > sample.time - delay(age):
            return None
        late = waiting.popleft()
        return replace(late, time=sample.time) if hidden or isinstance(late, Pose) else late

    return change


@_kind
def growing_delay(random: np.random.Generator) -> Change:
    """The delay grows by 0.03 to 0.5 s each second. The stamps show that, or hide it."""
    growth = 10 ** random.uniform(-1.5, -0.3)
    return _delayed(lambda age: growth * age, hidden=random.random() < 0.5)


@_kind
def sudden_delay(random: np.random.Generator) -> Change:
    """Everything is 0.05 to 0.5 s late. The stamps show that, or hide it."""
    delay = 10 ** random.uniform(-1.3, -0.3)
    return _delayed(lambda _: delay, hidden=random.random() < 0.5)


@_kind
def reordered(random: np.random.Generator) -> Change:
    """Each sample is drawn from the last 3 to 20, with its own stamp."""
    depth = int(random.integers(3, 21))
    waiting: list[Sample] = []

    def change(sample: Sample, _: float) -> Sample | None:
        waiting.append(sample)
        return waiting.pop(random.integers(depth)) if len(waiting) == depth else None

    return change


@_kind
def wrong_stamps(random: np.random.Generator) -> Change:
    """The stamps stand still, run backwards, run twice as fast, or are in milliseconds."""
    rate = random.choice([0.0, -1.0, 2.0, 1000.0])
    return lambda sample, age: replace(sample, time=sample.time + (rate - 1) * age)


@_kind
def dropout(random: np.random.Generator) -> Change:
    """Everything is lost, or four samples in five, or a third of each second."""
    pattern = random.integers(4)

    def change(sample: Sample, age: float) -> Sample | None:
        lost = (True, True, random.random() < 0.8, age % 1 < 1 / 3)[pattern]
        return None if lost else sample

    return change


@_kind
def not_finite(random: np.random.Generator) -> Change:
    """The position, or any other field, is NaN, infinite or absurd."""
    value = random.choice([math.nan, math.inf, 1e200])
    name = random.choice(
        ["position", "position", "velocity", "quaternion_xyzw", "body_rates", "specific_force"]
    )
    return _field(str(name), lambda values: np.full(len(values), value))
