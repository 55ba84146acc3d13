"""Delay, motor lag, rate loop and velocity filter, from the commands and the states that follow them.

It is the tuner again: the "policy parameters" are the loop's timing, the cost is the misfit of a simulated
loop, and the sensitivity recursion with Gauss-Newton steps is then a recursive prediction-error fit.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.problem import Problem
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.law import CASCADE, Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config

_UNKNOWNS = Layout(
    delay=1,
    log_motor_lag=1,
    log_rate_gain=1,
    rate_damping=1,
    rate_integral=1,
    velocity_lag=1,
    thrust_scale=1,
    drag=1,
)
_LOWER = np.array([0.0, math.log(0.003), math.log(15), -0.005, 0.0, 0.0, 0.3, -2.0])
_UPPER = np.array([0.1, math.log(0.3), math.log(1000), 0.15, 6.0, 0.12, 3.0, 4.0])
_PRIOR_SPREAD = np.array([0.02, 0.6, 1.0, 0.03, 1.0, 0.03, 0.4, 1.0])
_LEAST_NOISE = np.array([0.02, 0.02, 0.1, 0.002])  # Of the misfits: rad/s, m/s², m/s² and m/s.
_INPUTS = Layout(record=RECORD.size, dt=1, fresh=1, noise=_LEAST_NOISE.size)
_CORRELATION = 0.05  # s of data that count as one independent sample.
_MEMORY = 4.0  # s of probing.
_SETTLE = 0.3  # s for the simulated loop to forget a gap.


def _loop(unknowns: list[Any], exp: Callable[[Any], Any]) -> Loop:
    delay, log_motor_lag, log_rate_gain, *rest = unknowns[: len(Loop._fields)]
    return Loop(delay, exp(log_motor_lag), exp(log_rate_gain), *rest)


def _steady_power(filters: Filters, name: str, signal: ca.SX) -> ca.SX:
    """The power without most of the propellers' vibration, which does not last from one sample to the next.

    At a slow rate neither does the probe, so less is taken out.
    """
    share = 0.9 * ca.fmin(1, 0.012 / filters.dt) ** 2
    return ca.dot(signal, (1 - share) * signal + share * filters.previous(f"last_{name}", signal))


@functools.cache
def _fit(law: Law) -> tuple[GaussNewton, slice]:
    inputs, unknowns = ca.SX.sym("w", _INPUTS.size), ca.SX.sym("theta", _UNKNOWNS.size)
    w, guess = _INPUTS.split(inputs), _UNKNOWNS.split(unknowns)
    now, filters, dt = RECORD.split(w.record), Filters(w.dt, w.fresh), w.dt
    loop = _loop(ca.vertsplit(unknowns), ca.exp)

    def fast(name: str, signal: ca.SX) -> ca.SX:
        """Keep the probe's band, and drop wind and drag."""
        return filters.high_pass(f"{name}_2", filters.high_pass(f"{name}_1", signal, 0.1), 0.1)

    # Gyro against rate command.
    arrived, arrived_thrust = law.arrived(filters, now, loop)
    loop = law.feedback(loop, policy.Gains.from_log(now.log_gains).rate[0])
    rates = filters.recall("rates", now.body_rates[:2])
    rates = filters.store("rates", rates + dt * loop.acceleration(filters, arrived, rates))
    rate_misfit = filters.high_pass("rate_misfit", rates - now.body_rates[:2], 0.3)

    # Acceleration along the thrust axis against thrust command.
    axis, before = (
        rotations.rotate(now.quaternion_xyzw, rotations.UP),
        filters.previous("velocity", now.velocity),
    )
    axis, speed = (axis + filters.previous("axis", axis)) / 2, (now.velocity + before) / 2
    thrust = guess.thrust_scale * filters.lag("motors", arrived_thrust, loop.motor_lag)
    reported = filters.lag("reported", thrust * axis - guess.drag * speed, loop.velocity_lag)
    acceleration = (now.velocity - before) / dt
    misfit = ca.dot(axis, reported - GRAVITY * rotations.UP - acceleration)
    smooth = filters.low_pass("thrust_raw", misfit, 0.03)
    thrust_misfit = filters.low_pass("thrust_smooth", fast("thrust_misfit", smooth), 0.03)
    # Its slow part fixes the thrust scale. In the probe's band, less thrust and less lag look alike.
    weight_misfit = filters.low_pass("weight_misfit", smooth, 0.1)

    # Reported velocity against the change of position.
    travel = ca.if_else(w.fresh, speed * dt, now.position - filters.previous("position", now.position))
    misfit = loop.slip(travel, before, now.velocity, dt)
    velocity_misfit = filters.low_pass("velocity_smooth", filters.low_pass("velocity_raw", misfit, 0.1), 0.1)

    misfits = (rate_misfit, thrust_misfit, weight_misfit, velocity_misfit)
    gyro = filters.high_pass("gyro_signal", now.body_rates[:2], 0.3)
    powers = [ca.sumsqr(part) / part.numel() for part in misfits]
    powers += [_steady_power(filters, "misfit", rate_misfit), _steady_power(filters, "gyro", gyro)]
    filters.low_pass("power", ca.vertcat(*powers), 0.3)
    problem = Problem(
        state=filters.old,
        action=ca.SX.sym("u"),
        parameters=unknowns,
        inputs=inputs,
        policy=ca.SX(0),
        dynamics=filters.new,
        # asinh takes the weight off outliers, such as a lost command.
        residuals=[
            2 * ca.asinh(part / noise / 2) for part, noise in zip(misfits, ca.vertsplit(w.noise), strict=True)
        ],
        initial=_LOWER,
        lower=_LOWER,
        upper=_UPPER,
    )
    return GaussNewton(problem, simulate=True), filters.layout.power


class Identifier:
    """Fits a `Loop` to the step records of a probed flight, starting from the profile's or from `delay`."""

    def __init__(self, config: Config, delay: float | None = None, law: Law = CASCADE) -> None:
        template, self._power = _fit(law)
        self._fit = template.copy()
        nominal = Loop.nominal(config)
        self.loop = nominal = nominal if delay is None else nominal._replace(delay=delay)
        lag, gain = math.log(max(nominal.motor_lag, 1e-9)), math.log(nominal.rate_gain)
        guess = [nominal.delay, lag, gain, *nominal[3:], config["nominal.thrust_scale"], 0.3]
        self._fit.parameters[:] = self._anchor = np.clip(guess, _LOWER, _UPPER)
        for index in (getattr(_UNKNOWNS, name) for name in law.known):
            self._fit.lower[index] = self._fit.upper[index] = self._anchor[index]
        self._record = self._fit.inputs[_INPUTS.record]
        self._fit.inputs[_INPUTS.noise] = 10 * _LEAST_NOISE
        self.spread = _UNKNOWNS.split(_PRIOR_SPREAD)
        self.seconds = 0.0  # Of data fitted.
        self.unexplained = 1.0  # The share of the gyro's recent power, vibration aside, that the fit misses.
        self.restart()

    def restart(self) -> None:
        """Start the simulated loop anew at the next record."""
        self._unbroken = 0.0

    def observe(self, record: Array, dt: float) -> None:
        """Take the record that follows the last one by `dt`."""
        fit, counts = self._fit, self._unbroken > _SETTLE
        self._record[...] = record
        fit.inputs[_INPUTS.dt], fit.inputs[_INPUTS.fresh] = dt, self._unbroken == 0
        fit.blend[0], fit.blend[1] = 1 - counts * dt / _MEMORY, counts * dt / _CORRELATION
        fit.run()
        self._unbroken += dt
        self.seconds += counts * dt

    def refit(self) -> None:
        """Move the estimate to the best fit of what has been observed."""
        fit, prior = self._fit, _PRIOR_SPREAD**-2
        if not math.isfinite(fit.curvature.sum() + fit.gradient.sum()):
            fit.forget()
            self.restart()
            return
        *misfits, missed, gyro = fit.state[self._power].tolist()
        fit.inputs[_INPUTS.noise] = np.sqrt(misfits + _LEAST_NOISE**2)
        self.unexplained += 0.3 * (min(abs(missed) / max(gyro, 1e-9), 2) - self.unexplained)
        pull = prior * (fit.parameters - self._anchor)
        fit.descend(fraction=0.6, limit=0.3 * _PRIOR_SPREAD, damping=prior, pull=pull)
        self.spread = _UNKNOWNS.split(np.sqrt(np.linalg.inv(fit.curvature + np.diag(prior)).diagonal()))
        self.loop = _loop(fit.parameters.tolist(), math.exp)

    @property
    def thrust_scale(self) -> float:
        """Thrust obtained per thrust commanded, for when the controller has no estimate of it."""
        return float(self._fit.parameters[_UNKNOWNS.thrust_scale])
