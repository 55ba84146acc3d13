"""Whether a flight kept oscillating, judged from the true position alone. The guard is not asked."""

from __future__ import annotations

import numpy as np

from ocp_ros.flights.log import TRUTH, FlightLog
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD

LASTING = 0.5  # m/s²: a swing of 3° in tilt, or of 5% in thrust.
WINDOW = 5.0  # s: two in a row make the 10 s that count as lasting.
_HARMONICS = 3  # Of the lap. A sluggish vehicle errs at these, with no oscillation of its own.


def lasting_oscillation(log: FlightLog) -> float:
    """Return the largest amplitude, in m/s², that one frequency of the acceleration's error keeps for 10 s.

    That is the spectrum's peak in each of two successive windows, less what repeats from lap to lap.
    """
    steps = log.steps[log.tracking]
    if log.truth is None or len(steps) < 2:
        return 0.0
    stamps = steps[:, RECORD.time]
    times = log.truth[:, TRUTH.time]
    period = times[1] - times[0]
    inside = (times[1:-1] >= stamps[0]) & (times[1:-1] <= stamps[-1])
    times = times[1:-1][inside]
    error = np.diff(log.truth[:, TRUTH.position], 2, axis=0)[inside] / period**2
    wanted = steps[:, RECORD.target_acceleration]
    error -= np.column_stack([np.interp(times, stamps, axis) for axis in wanted.T])
    laps = np.interp(times, stamps, steps[:, RECORD.lap])
    size = round(WINDOW / period)
    starts = range(0, len(times) - size + 1, size // 2)
    peaks = np.array([_peak(error[start : start + size], laps[start : start + size]) for start in starts])
    return float(np.minimum(peaks[:-2], peaks[2:]).max(initial=0))


def _peak(error: Array, laps: Array) -> float:
    angles = 2 * np.pi * np.outer(laps, np.arange(_HARMONICS + 1))
    repeating = np.column_stack([np.cos(angles), np.sin(angles[:, 1:])])
    rest = error - repeating @ np.linalg.lstsq(repeating, error, rcond=1e-3)[0]
    window = np.hanning(len(rest))
    spectrum = np.fft.rfft(rest * window[:, None], 2 * len(rest), axis=0) * 2 / window.sum()
    return float(np.linalg.norm(spectrum, axis=1).max())
