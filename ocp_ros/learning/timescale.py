"""How long a closed loop remembers, measured along the trajectory that it really follows."""

from __future__ import annotations

import copy

import casadi as ca
import numpy as np

from ocp_ros.learning.problem import Problem

_FADED = 0.1  # Of the probe's energy, in the latter half of its life: 2.2 time constants.
_DIVERGED = 1e6  # Of the energy that it began with.


def with_probe(problem: Problem) -> Problem:
    """Return the problem with one more parameter, on which nothing depends.

    Whatever is put in its column of the sensitivity fades as a disturbance of the closed loop does.
    """
    probed = copy.copy(problem)
    probed.parameters = ca.vertcat(problem.parameters, ca.SX.sym("probe"))
    return probed


class Timescale:
    """Follows the probe's effect on the cost. `steps` is how long probes take to fade."""

    def __init__(self) -> None:
        self._typical = 0.0
        self.restart()

    def restart(self) -> None:
        """Begin with a new probe."""
        self._ages, self._totals, self._first = [0], [0.0], 0.0
        self.diverged = False

    @property
    def steps(self) -> float:
        return max(self._typical, self._ages[-1])

    @property
    def known(self) -> bool:
        """Whether a probe has faded yet."""
        return self._typical > 0

    def add(self, steps: int, energy: float) -> bool:
        """Take the probe's mean energy over some more steps, and say whether it is spent."""
        age, total = self._ages[-1] + steps, self._totals[-1] + steps * energy
        self._ages.append(age)
        self._totals.append(total)
        self._first = self._first or energy
        self.diverged = energy > _DIVERGED * self._first
        faded = total - float(np.interp(age / 2, self._ages, self._totals)) < _FADED * total
        if faded:
            self._typical = max(age, (self._typical + age) / 2)
        return faded or self.diverged or not total
