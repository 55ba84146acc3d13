"""Delay, motor lag and rate gain, from the gyro's answer to the rate commands. It works even in a hover."""

from __future__ import annotations

import numpy as np
from scipy import fft

from ocp_ros.flights.identify.fitting import Estimate, Unknown, fit
from ocp_ros.flights.identify.trace import Trace
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop

_BAND = (10.0, 60.0)  # rad/s: below it the three look alike, and slow disturbances are large.
_MOST_ROWS = 30_000  # The first minutes settle all three.
_RUN_OUT = 0.2  # s kept after the last row that counts, so that the signals' end does not ring into it.
_PADDING = 3.0  # s of zeros, in which the loop's answer dies out before the transform wraps it round.
_LAG_GUESSES = (0.04, 0.09, 0.18)  # s. The loop resonates, so a far guess can end in the wrong valley.


def fit_rate_loop(trace: Trace, nominal: Loop) -> dict[str, Estimate]:
    """Fit the transfer function of `Loop`, with its D and I terms taken from `nominal`."""
    if trace.rates is None or trace.rate_command is None:
        return {}
    rows = np.flatnonzero(trace.usable)[:_MOST_ROWS]
    end = rows[-1] + round(_RUN_OUT / trace.dt)
    size = fft.next_fast_len(end + round(_PADDING / trace.dt), real=True)
    s = 2j * np.pi * fft.rfftfreq(size, trace.dt)[:, None]
    band = np.abs(s / (s + _BAND[0])) ** 2 * np.exp((s / _BAND[1]) ** 2 / 2)
    commanded = band * fft.rfft(trace.rate_command[:end], size, axis=0)
    measured = band * fft.rfft(trace.rates[:end], size, axis=0)

    def residuals(delay: float, motor_lag: float, rate_gain: float) -> Array:
        slowness = s * (motor_lag * s + 1) * (GYRO_LAG * s + 1) / rate_gain + nominal.rate_damping * s
        response = np.exp(-s * delay) / (1 + s / (s + nominal.rate_integral + 1e-9) * slowness)
        return fft.irfft(measured - response * commanded, size, axis=0)[rows]

    def attempt(lag: float) -> tuple[float, dict[str, Estimate]]:
        unknowns = {
            "delay": Unknown(nominal.delay, -0.02, 0.15),
            "motor_lag": Unknown(lag, 0.0, 0.4),
            "rate_gain": Unknown(nominal.rate_gain, 10.0, 1000.0),
        }
        found = fit(residuals, unknowns, trace.dt)
        return float(np.sum(residuals(*(estimate.value for estimate in found.values())) ** 2)), found

    return min(map(attempt, _LAG_GUESSES), key=lambda result: result[0])[1]
