"""Delay, motor lag and the rate loop, from the commands and the states that follow them.

It is the tuner again: the "policy parameters" are the loop's timing, the cost is the misfit of a simulated
loop, and the sensitivity recursion with Gauss-Newton steps is then a recursive prediction-error fit.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.qp import prepare_qp
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.laws.context import RecordedStep, read
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Config

# Each unknown's least and greatest value, and its standard deviation about the profile's guess.
_RANGES = {
    "delay": (0.001, 0.1, 0.02),  # s
    "log_motor_lag": (math.log(0.003), math.log(0.3), 0.6),  # s
    "log_rate_gain": (math.log(3), math.log(1000), 1.0),  # 1/s
    "rate_damping": (-0.005, 0.15, 0.03),  # s
    "rate_integral": (0.0, 6.0, 2.0),  # 1/s
    "rate_kick": (0.0, 0.03, 0.005),  # s
    "thrust_scale": (0.3, 3.0, 0.4),
    "bend": (-0.1, 0.9, 0.15),  # The force estimator's own is of no use here: it takes up a wrong lag.
    "drag": (-2.0, 4.0, 1.0),  # 1/s
}
_UNKNOWNS = Layout(**dict.fromkeys(_RANGES, 1))
_LOWER, _UPPER, _PRIOR_SPREAD = np.array(list(_RANGES.values())).T
_PRIOR = np.diag(_PRIOR_SPREAD**-2)
_USUAL_DRAG = 0.3  # 1/s: the first guess.
_LEAST_NOISE = np.array([0.02, 0.02, 0.1])  # Of the three misfits: rad/s, m/s² and m/s².
_FAST_THRUST = 1  # The second of them.
_GUSTY = 0.03  # m/s²: more of that misfit than this is the air's doing.
_INPUTS = Layout(record=RECORD.size, dt=1, fresh=1, noise=_LEAST_NOISE.size)
_CORRELATION = 0.05  # s of data that count as one independent sample.
_SLOW_WEIGHT = 0.25  # The slow misfit holds the gusts, which last 16 times as long as that.
_MEMORY = 4.0  # s of probing.
_OLD_WEIGHT = 0.15  # Of an earlier burst, when a new one begins.
_SETTLE = 0.3  # s for the simulated loop to forget a gap.
_FRACTION = 0.6  # Of the Gauss-Newton step, at each refit.
_LARGEST_STEP = 0.3 * _PRIOR_SPREAD  # The fit is linear only nearby.

# Time constants (s) of the filters that keep the probe's band, from 2 to 12 Hz.
_VIBRATION = 0.03  # Faster than this is noise.
_BAND_EDGE = 0.1  # Slower than this are the wind and the drag.
_GYRO_DRIFT = 0.3  # Slower than this are the rate loop's trim and the trajectory.
_HOVER_MEMORY = 2.0  # That the thrust which holds the weight is averaged over.
_POWER_MEMORY = 0.3  # That a misfit's power is averaged over.


class Spread(NamedTuple):
    """Standard deviations of a fit."""

    delay: float  # s
    log_motor_lag: float


def _loop(unknowns: Any, exp: Callable[[Any], Any]) -> Loop:
    return Loop(
        delay=unknowns[_UNKNOWNS.delay],
        motor_lag=exp(unknowns[_UNKNOWNS.log_motor_lag]),
        rate_gain=exp(unknowns[_UNKNOWNS.log_rate_gain]),
        rate_damping=unknowns[_UNKNOWNS.rate_damping],
        rate_integral=unknowns[_UNKNOWNS.rate_integral],
        velocity_lag=0.0,  # The state estimator learns this one.
        rate_kick=unknowns[_UNKNOWNS.rate_kick],
    )


def _steady_power(filters: Filters, name: str, signal: ca.SX) -> ca.SX:
    """The power without most of the propellers' vibration, which does not last from one sample to the next.

    At a slow rate neither does the probe, so less is taken out.
    """
    share = 0.9 * ca.fmin(1, 0.012 / filters.dt) ** 2
    return ca.dot(signal, (1 - share) * signal + share * filters.previous(f"last_{name}", signal))


def _rate_misfit(filters: Filters, record: RecordedStep, loop: Loop, arrived_rates: ca.SX) -> ca.SX:
    """The roll and pitch rates that the commands should give, against the gyro."""
    gyro = record.body_rates[:2]
    arrived_rates = loop.kicked(filters, arrived_rates)
    rates = filters.recall("rates", gyro)
    rates = filters.store("rates", rates + filters.dt * loop.acceleration(filters, arrived_rates, rates))
    return filters.high_pass("rate_misfit", rates - gyro, _GYRO_DRIFT)


def _thrust_misfits(
    filters: Filters, record: RecordedStep, loop: Loop, unknowns: ca.SX, arrived: ca.SX
) -> tuple[ca.SX, ca.SX]:
    """The acceleration along the thrust axis that the `arrived` thrust should give, against the measured.

    Its fast part fixes the lag, and its slow part the thrust scale: in the probe's band alone, less thrust
    and less lag look alike.
    """
    axis = rotations.rotate(record.quaternion_xyzw, rotations.UP)
    mean_axis = (axis + filters.previous("axis", axis)) / 2
    mean_velocity = (record.velocity + filters.previous("velocity", record.velocity)) / 2
    hover = filters.low_pass("hover", record.thrust_curve.hover, _HOVER_MEMORY)
    curve = ThrustCurve(unknowns[_UNKNOWNS.bend], hover)
    thrust = filters.lag("motors", curve.thrust(arrived), loop.motor_lag)
    expected = (
        unknowns[_UNKNOWNS.thrust_scale] * thrust * mean_axis - unknowns[_UNKNOWNS.drag] * mean_velocity
    )
    wind = ca.vertcat(record.bias[:2], 0)  # A tilted vehicle feels it along its axis.
    misfit = filters.low_pass("thrust_raw", ca.dot(mean_axis, expected + wind - record.force), _VIBRATION)
    fast = filters.high_pass("thrust_misfit_1", misfit, _BAND_EDGE)
    fast = filters.high_pass("thrust_misfit_2", fast, _BAND_EDGE)
    fast = filters.low_pass("thrust_smooth", fast, _VIBRATION)
    slow = filters.low_pass("weight_misfit", misfit, _BAND_EDGE)
    return fast, slow


@functools.cache
def _fit(law: Law) -> tuple[GaussNewton, slice]:
    """Return the learner, and where its state holds the misfits' powers."""
    inputs = ca.SX.sym("inputs", _INPUTS.size)
    unknowns = ca.SX.sym("unknowns", _UNKNOWNS.size)
    record = read(RecordedStep, RECORD, inputs[_INPUTS.record])
    filters = Filters(inputs[_INPUTS.dt], inputs[_INPUTS.fresh])
    loop = _loop(ca.vertsplit(unknowns), ca.exp)
    arrived = law.arrived_command(filters, record, loop)
    loop = law.feedback_loop(loop, policy.Gains.from_log(record.log_gains).rate[0])

    rate_misfit = _rate_misfit(filters, record, loop, arrived.rates)
    misfits = (rate_misfit, *_thrust_misfits(filters, record, loop, unknowns, arrived.thrust))
    gyro = filters.high_pass("gyro_signal", record.body_rates[:2], _GYRO_DRIFT)
    powers = [ca.sumsqr(misfit) / misfit.numel() for misfit in misfits]
    powers += [_steady_power(filters, "misfit", rate_misfit), _steady_power(filters, "gyro", gyro)]
    filters.low_pass("power", ca.vertcat(*powers), _POWER_MEMORY)

    # asinh takes the weight off outliers, such as a lost command.
    noises = ca.vertsplit(inputs[_INPUTS.noise])
    residuals = [2 * ca.asinh(misfit / noise / 2) for misfit, noise in zip(misfits, noises, strict=True)]
    residuals[-1] *= _SLOW_WEIGHT
    problem = Problem(
        state=filters.old,
        action=ca.SX.sym("action"),
        parameters=unknowns,
        inputs=inputs,
        policy=ca.SX(0),
        dynamics=filters.new,
        residuals=residuals,
        initial=_LOWER,
        lower=_LOWER,
        upper=_UPPER,
    )
    return GaussNewton(problem, simulate=True), filters.layout.power


class Identifier:
    """Fits a `Loop` to the step records of a probed flight."""

    def __init__(self, config: Config, law: Law) -> None:
        template, self._powers = _fit(law)
        self._fit = template.copy()
        self._record = self._fit.inputs[_INPUTS.record]
        self._nominal = Loop.nominal(config)
        self._nominal_thrust_scale = config["nominal.thrust_scale"]
        self._known = [*law.known_loop_fields, *["rate_kick"] * law.runs_on_board]
        prepare_qp(_UNKNOWNS.size, rows=0)
        self.begin()

    def begin(self, delay: float | None = None) -> None:
        """Forget everything, and start from the profile's loop, or from that with another `delay`."""
        fit = self._fit
        self.loop = self._nominal if delay is None else self._nominal._replace(delay=delay)
        guess = _UNKNOWNS.pack(
            delay=self.loop.delay,
            log_motor_lag=math.log(max(self.loop.motor_lag, 1e-9)),
            log_rate_gain=math.log(self.loop.rate_gain),
            rate_damping=self.loop.rate_damping,
            rate_integral=self.loop.rate_integral,
            thrust_scale=self._nominal_thrust_scale,
            drag=_USUAL_DRAG,
        )
        self._anchor = np.clip(guess, _LOWER, _UPPER)
        fit.forget()
        fit.parameters[:] = self._anchor
        for name in self._known:
            index = getattr(_UNKNOWNS, name)
            fit.lower[index] = self._anchor[index]
            fit.upper[index] = self._anchor[index]
        fit.inputs[_INPUTS.noise] = 10 * _LEAST_NOISE  # Until it has been measured.
        self.seconds = 0.0  # Of data fitted.
        self.unexplained = 1.0  # The share of the gyro's recent power, vibration aside, that the fit misses.
        self.restart()

    def discount(self) -> None:
        """Let the data so far count for little beside what comes next, since the loop may have changed."""
        self._fit.curvature *= _OLD_WEIGHT
        self._fit.gradient *= _OLD_WEIGHT

    def restart(self) -> None:
        """Start the simulated loop anew at the next record."""
        self._unbroken = 0.0

    def observe(self, record: Array, dt: float) -> None:
        """Take the record that follows the last one by `dt`."""
        fit = self._fit
        counts = self._unbroken > _SETTLE
        self._record[...] = record
        fit.inputs[_INPUTS.dt] = dt
        fit.inputs[_INPUTS.fresh] = self._unbroken == 0
        fit.blend[0] = 1 - counts * dt / _MEMORY
        fit.blend[1] = counts * dt / _CORRELATION
        fit.run()
        self._unbroken += dt
        self.seconds += counts * dt

    def refit(self) -> None:
        """Move the estimate to the best fit of what has been observed."""
        fit = self._fit
        if not math.isfinite(fit.curvature.sum() + fit.gradient.sum()):
            fit.forget()
            self.restart()
            return
        *misfits, missed, gyro = fit.state[self._powers].tolist()
        noise = np.sqrt(misfits + _LEAST_NOISE**2)
        # The controller answers a gust, which so passes for the thrust's own effect. More data would not
        # average that away, so a gusty thrust misfit counts for less than its noise alone would say.
        noise[_FAST_THRUST] *= max(noise[_FAST_THRUST] / _GUSTY, 1)
        fit.inputs[_INPUTS.noise] = noise
        self.unexplained += 0.3 * (min(abs(missed) / max(gyro, 1e-9), 2) - self.unexplained)
        pull = _PRIOR.dot(fit.parameters - self._anchor)
        fit.descend(fraction=_FRACTION, limit=_LARGEST_STEP, damping=_PRIOR, pull=pull)
        self.loop = _loop(fit.parameters.tolist(), math.exp)

    def spread(self) -> Spread:
        """Return the standard deviations of the two unknowns that matter most to the margins."""
        variances = np.linalg.inv(self._fit.curvature + _PRIOR).diagonal()
        return Spread(math.sqrt(variances[_UNKNOWNS.delay]), math.sqrt(variances[_UNKNOWNS.log_motor_lag]))

    @property
    def thrust_scale(self) -> float:
        """Thrust obtained per thrust commanded, for when the controller has no estimate of it."""
        return float(self._fit.parameters[_UNKNOWNS.thrust_scale])
