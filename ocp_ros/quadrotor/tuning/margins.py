"""The stability margins of the four loops, and how they and the response to gusts depend on the gains.

A loop L's margin is the least distance |1 + L(jω)| of its Nyquist curve from −1, whose reciprocal is the peak
sensitivity. A peak of 2.5 leaves at least a gain margin of 1.67 and a phase margin of 23°.
"""

from __future__ import annotations

import functools
import math
import threading
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.laws import CASCADE
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.quadrotor.tuning.open_loops import VEHICLE, open_loops
from ocp_ros.quadrotor.tuning.phasor import Phasor
from ocp_ros.settings.catalog.controller import GAIN_NAMES

BANDS = 12  # Each band is its own constraint, since a loop may have several peaks.
_LOWEST_FREQUENCY = 0.5  # rad/s: below any crossover.
_HIGHEST_FREQUENCY = 1000.0  # rad/s: above any, for when the Nyquist frequency is higher still.
_INTEGRATORS = (1, 1, 2, 2)  # In each of `LOOPS`, besides any integral gain.
_UNSTABLE = 99.0  # The peak sensitivity that stands for an unstable loop.
_GUST_BAND = np.geomspace(0.3, 20, 12)  # rad/s: where gusts move the vehicle.
_WANDER = 3.0  # rad/s: below this, a force that no estimator cancels grows as a random walk does.
_FAR = 1e12  # A squared distance that no curve reaches.
_REMEMBERED = 256  # Answers: a few for each vehicle of a large fleet.
_TILT, _YAW, _XY, _Z = range(len(LOOPS))

# What a sweep up the frequencies carries along, for each loop.
_SWEEP = Layout(
    least_squared=len(LOOPS),  # The least |1 + L|² in this band,
    nearest=len(LOOPS),  # and the frequency where that is.
    last_squared=len(LOOPS),  # |1 + L|² at the last frequency,
    earlier_squared=len(LOOPS),  # and at the one before.
    last_real=len(LOOPS),
    last_imag=len(LOOPS),
    turns=len(LOOPS),  # Around zero, anticlockwise.
)


class Margins(NamedTuple):
    """For each of `LOOPS`: the margin in each band, its derivatives by the log gains, and stability."""

    distances: Array
    slopes: Array
    stable: NDArray[np.bool_]
    peak_sensitivities: Array  # One for each loop, and 99 for an unstable one.
    # The derivatives of log RMS position error under a broadband force, as the mean of xy and z.
    gust_slopes: Array


class Loops(NamedTuple):
    """One vehicle's loops."""

    loop: Loop
    thrust_gain: float  # The true thrust scale over the one that the controller divides by.
    period: float  # s between commands.
    ideal: bool  # Whether the vehicle closes the thesis's own rate loop.
    law: Law = CASCADE
    constants: tuple[float, ...] = ()
    steady_forces: bool = False  # Whether slow forces act too, for want of an estimator that cancels them.

    def prepare(self) -> None:
        """Compile now what `margins` needs."""
        margins_kernel(self.law, threading.get_ident())

    def margins(self, log_gains: ArrayLike) -> Margins:
        """Return the margins of these gains. Do not write to them: recent answers are given again."""
        return _margins(self, np.asarray(log_gains, dtype=float).tobytes())


@functools.lru_cache(maxsize=_REMEMBERED)
def _margins(loops: Loops, packed_log_gains: bytes) -> Margins:
    log_gains = np.frombuffer(packed_log_gains)
    kernel = margins_kernel(loops.law, threading.get_ident())
    kernel["log_gains"][:] = log_gains
    attitude_integral = loops.law.attitude_integral(np.exp(log_gains), loops.constants)
    kernel["vehicle"][:] = (*loops.loop, loops.thrust_gain, loops.period, loops.ideal, *attitude_integral)
    kernel["steady_forces"][0] = loops.steady_forces
    kernel.run()
    return Margins(
        distances=kernel["distances"].copy(),
        slopes=kernel["slopes"].T.reshape(len(LOOPS), BANDS, len(GAIN_NAMES)).copy(),
        stable=kernel["stable"] > 0,
        peak_sensitivities=kernel["peaks"].copy(),
        gust_slopes=kernel["gust_slopes"].copy(),
    )


@functools.cache
def margins_kernel(law: Law, thread: int) -> Kernel:
    """Build the margins of one law, on buffers that one `thread` uses."""
    log_gains = ca.MX.sym("log_gains", len(GAIN_NAMES))
    vehicle = ca.MX.sym("vehicle", VEHICLE.size)
    steady_forces = ca.MX.sym("steady_forces")
    sweep_step, at_frequency = _functions(law)

    points = law.limits.frequencies // BANDS
    highest = ca.fmin(math.pi / vehicle[VEHICLE.period], _HIGHEST_FREQUENCY)
    ratio = (highest / _LOWEST_FREQUENCY) ** (1 / (BANDS * points - 1))
    sweep_band = sweep_step.fold(points)
    frequency = _LOWEST_FREQUENCY / ratio
    sweep = ca.MX(_SWEEP.pack(last_squared=_FAR, earlier_squared=_FAR))
    nearest = []
    for _ in range(BANDS):
        carried = ca.vertcat(frequency, ca.inf * ca.DM.ones(len(LOOPS)), sweep[_SWEEP.nearest.start :])
        carried = sweep_band(carried, ratio, log_gains, vehicle)
        frequency = carried[0]
        sweep = carried[1:]
        nearest.append(sweep[_SWEEP.nearest])
    # The slope of a band's least distance is that of the distance at the frequency where it is least.
    distances = []
    slopes = []
    for function, frequencies in zip(at_frequency, ca.vertsplit(ca.horzcat(*nearest)), strict=True):
        distance, by_gains = function.map(BANDS)(frequencies, log_gains, vehicle)
        distances.append(distance)
        slopes.append(by_gains)

    # The position error is the force over s² (1 + L). Each frequency stands for a band as wide as itself.
    gust_slopes = 0
    for index in (_XY, _Z):
        distance, by_gains = at_frequency[index].map(_GUST_BAND.size)(ca.DM(_GUST_BAND).T, log_gains, vehicle)
        power = (1 + steady_forces * (_WANDER / _GUST_BAND) ** 2) / (_GUST_BAND**3 * distance.T**2)
        gust_slopes -= by_gains @ (power / distance.T) / ca.sum1(power) / 2

    # Nyquist's criterion: with the integrators taken out, a stable curve makes no net turn about zero.
    stable = sweep[_SWEEP.turns] == 0
    least = ca.vertcat(*map(ca.mmin, distances))
    outputs = {
        "distances": ca.vertcat(*distances),
        "slopes": ca.horzcat(*slopes),
        "stable": stable,
        "peaks": 1 / ca.fmax(least * stable, 1 / _UNSTABLE),
        "gust_slopes": law.limits.gust_weight * gust_slopes,
    }
    return Kernel(
        "margins", {"log_gains": log_gains, "vehicle": vehicle, "steady_forces": steady_forces}, outputs
    )


def _functions(law: Law) -> tuple[ca.Function, list[ca.Function]]:
    """Return one step of the sweep; and each loop's |1 + L| at one frequency, with its derivatives."""
    log_gains = ca.SX.sym("log_gains", len(GAIN_NAMES))
    vehicle = ca.SX.sym("vehicle", VEHICLE.size)
    frequency = ca.SX.sym("frequency")
    curves = [loop + 1 for loop in open_loops(law, log_gains, VEHICLE.split(vehicle), frequency)]
    squared = ca.vertcat(*(curve.squared_magnitude for curve in curves))
    if not law.runs_on_board:
        # An error of the identified loop meets the position feedback too. Broken at the rate command, the
        # whole loop has 1 + L = (1 + L_tilt)(1 + L_xy), and two thin margins at one frequency multiply.
        squared[_TILT] *= ca.fmin(squared[_XY], 1)
    distances = ca.sqrt(squared)
    at_frequency = [
        ca.Function(
            f"{name}_distance",
            [frequency, log_gains, vehicle],
            [distance, ca.densify(ca.gradient(distance, log_gains))],
            {"cse": True},
        )
        for name, distance in zip(LOOPS, ca.vertsplit(distances), strict=True)
    ]

    high_pass = Phasor(0, frequency) / Phasor(1, frequency)
    bare = [
        curve * (high_pass if integrators == 1 else high_pass * high_pass)
        for curve, integrators in zip(curves, _INTEGRATORS, strict=True)
    ]
    real = ca.vertcat(*(curve.real for curve in bare))
    imag = ca.vertcat(*(curve.imag for curve in bare))
    ratio = ca.SX.sym("ratio")  # Of each frequency to the last.
    memory = ca.SX.sym("sweep", _SWEEP.size)
    last = _SWEEP.split(memory)
    # The curve turns around zero each time that it crosses the negative real axis.
    cross = last.last_real * imag - last.last_imag * real
    downwards = (last.last_imag > 0) * (imag <= 0) * (cross > 0)
    upwards = (last.last_imag <= 0) * (imag > 0) * (cross < 0)
    # A parabola through three samples finds a peak between them. Slopes taken beside a peak would mislead:
    # they reward moving it along, and not only lowering it.
    bend = ca.fmax(last.earlier_squared - 2 * last.last_squared + squared, 1e-12)
    offset = clip((last.earlier_squared - squared) / (2 * bend), -0.5, 0.5)
    vertex = frequency / ratio * (1 + offset * (ratio - 1))
    swept = _SWEEP.join(
        least_squared=ca.fmin(last.last_squared, last.least_squared),
        nearest=ca.if_else(last.last_squared < last.least_squared, vertex, last.nearest),
        last_squared=squared,
        earlier_squared=last.last_squared,
        last_real=real,
        last_imag=imag,
        turns=last.turns + downwards - upwards,
    )
    last_frequency = ca.SX.sym("last_frequency")
    carried = ca.substitute(ca.vertcat(frequency, swept), frequency, last_frequency * ratio)
    inputs = [ca.vertcat(last_frequency, memory), ratio, log_gains, vehicle]
    return ca.Function("sweep_step", inputs, [carried], {"cse": True}), at_frequency
