"""What the tuner knows of the loop, and when it probes to know more."""

from __future__ import annotations

import math

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.probe import strength_for
from ocp_ros.quadrotor.law import CASCADE, Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.tuning.identification import Identifier
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.settings import Config

_READY = 1.5  # s of data before the margins are trusted,
_UNEXPLAINED = 0.5  # and the most of the gyro's power that the fit may then miss.
_UNEXPLAINED_LATER = 0.75  # After a whole first burst, which averages more noise away.
_RIVAL_DELAYS = (0.005, 0.045, 0.075)  # s. The fit has local minima in the delay, so several begin.
_FIRST, _LONGEST, _AGAIN = 4.0, 8.0, 2.5  # s of data: at least, at most, and in a later burst.
_REST = 45.0  # s between bursts, since lag and delay drift with the battery and the radio.
_OTHER_MASS = 0.15  # A change of the thrust scale's logarithm, as when a payload falls off.
_KNOWN_DELAY, _KNOWN_LAG = 0.002, 0.15  # Standard deviations that are good enough: s, and relative.
_SPARE_DELAY = 0.002  # s, added to what the margins allow for.
_LEFT_LAG = 0.2  # Of the velocity's lag, allowed for even though the estimator takes it out.


class Survey:
    """Probes until the loop is known, and again when there is reason to doubt it.

    The `ideal` vehicle's loop is taken as known, until it oscillates.
    """

    def __init__(self, config: Config, law: Law = CASCADE) -> None:
        self._config, self._law, self._constants = config, law, law.constants(config)
        self._period, self._ideal = 1 / config["nominal.rate"], config["nominal.rate_loop"] == "ideal"
        self._estimating = config["estimator.method"] != "none"
        self.identifier = Identifier(config, law=law)
        self.probing = False
        self.doubt()
        self.ready = self._given = self._ideal

    def doubt(self) -> None:
        """Measure everything anew. The last estimate stands until then."""
        self._fits = [Identifier(self._config, delay, self._law) for delay in (None, *_RIVAL_DELAYS)]
        self._until, self._ended, self._thrust_scale = _FIRST, -math.inf, math.nan
        self.ready = self._given = False  # Whether the loop is known, and whether that is without measuring.
        self._outdated_until = 0.0

    @property
    def current(self) -> bool:
        """Whether enough is known to raise a gain: the loop has been measured, at the present mass."""
        return self.ready and self._fits[0].seconds >= self._outdated_until

    @property
    def probe(self) -> float:
        """How strongly to excite the loop, from 0 to 1."""
        return self.probing * (strength_for(self.identifier.loop.motor_lag) if self.ready else 1.0)

    def observe(self, record: Array, dt: float) -> None:
        """Take every record. Only a probed loop is fitted: under feedback alone, the fit would be biased."""
        if self.probing:
            self._period += dt * (dt - self._period)  # As it is, whatever was stated.
            for fit in self._fits:
                fit.observe(record, dt)

    def interrupt(self) -> None:
        """Take note that the next record does not follow on from the last."""
        for fit in self._fits:
            fit.restart()

    def review(self, time: float, thrust_scale: float, may_probe: bool) -> Loops:
        """Refit, decide whether to probe from now on, and return a cautious model."""
        if self.probing:
            self._refit()
        else:
            self.interrupt()
        self.probing = may_probe and not self._given and self._unsure(time, thrust_scale)
        measured = self.identifier.seconds > 0 and not self._estimating
        thrust_gain = self.identifier.thrust_scale / thrust_scale if measured else 1.0
        thrust_gain *= self._law.stiffness(thrust_scale)
        return Loops(self._cautious(), thrust_gain, self._period, self._ideal, self._law, self._constants)

    def _refit(self) -> None:
        for fit in self._fits:
            fit.refit()
        # The profile's own guess wins a near tie.
        best = min(self._fits, key=lambda fit: fit.unexplained * (0.8 if fit is self._fits[0] else 1))
        most = _UNEXPLAINED if best.seconds < _FIRST else _UNEXPLAINED_LATER
        if best.seconds > _READY and best.unexplained < most:
            self._fits, self.identifier, self.ready = [best], best, True

    def _unsure(self, time: float, thrust_scale: float) -> bool:
        seconds, spread = self._fits[0].seconds, self._fits[0].spread
        vague = not self.ready or spread.delay > _KNOWN_DELAY or spread.log_motor_lag > _KNOWN_LAG
        if seconds < self._until or (vague and seconds < _LONGEST):
            self._ended, self._thrust_scale = time, thrust_scale
            return True
        if abs(math.log(thrust_scale / self._thrust_scale)) > _OTHER_MASS:
            self._until = self._outdated_until = seconds + _AGAIN
        elif abs(time - self._ended) > _REST:
            self._until = seconds + _AGAIN
        return False

    def _cautious(self) -> Loop:
        loop = self.identifier.loop
        doubt = 3 * _SPARE_DELAY if self._given else min(2 * self.identifier.spread.delay, 0.01)
        left = _LEFT_LAG if self._estimating and self._law.uses_estimate else 1.0
        return loop._replace(delay=loop.delay + _SPARE_DELAY + doubt, velocity_lag=left * loop.velocity_lag)
