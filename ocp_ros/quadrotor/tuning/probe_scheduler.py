"""What the tuner knows of the loop, and when it probes to know more."""

from __future__ import annotations

import math

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.probe import strength_for
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.tuning.identification import Identifier
from ocp_ros.quadrotor.tuning.margins import Loops
from ocp_ros.quadrotor.tuning.method import INTERVAL
from ocp_ros.settings import Config

_READY = 1.5  # s of data before the margins are trusted,
_UNEXPLAINED = 0.5  # and the most of the gyro's power that the fit may then miss.
_UNEXPLAINED_LATER = 0.75  # After a whole first burst, which averages more noise away.
# s, or None for the profile's. The fit has local minima in the delay, so several begin.
_FIRST_DELAYS = (None, 0.005, 0.045, 0.075)
_PROFILE_ADVANTAGE = 0.8  # On the misfit of the fit that began at the profile, so that it wins a near tie.
_FIRST_BURST = 4.0  # s of data, at least.
_LONGEST_BURST = 8.0  # s of data, after which more would not make a vague fit better.
_LATER_BURST = 2.5  # s of data, to refresh a fit.
_LATER_STRENGTH = 0.6  # Of the probe, in such a burst.
_REST = 45.0  # s between bursts, since lag and delay drift with the battery and the radio.
_SHORT_REST = 5.0  # s between bursts, if the feedback is busy and has grown since the last.
_BUSY_FEEDBACK = 0.3  # rad/s RMS
_GROWN = 2.0  # Times its power.
_RECENT = 1.5  # s that this power is averaged over.
_OTHER_MASS = 0.15  # A change of the thrust scale's logarithm, as when a payload falls off.
_KNOWN_DELAY = 0.002  # s: a standard deviation that hardly changes the margins.
_KNOWN_LAG = 0.15  # Likewise, relative to the motors' lag.
_SPARE_DELAY = 0.002  # s, added to what the margins allow for.
_MOST_DELAY_DOUBT = 0.01  # s: the most that is added for a vague fit.
_LEFT_LAG = 0.2  # Of the velocity's lag, allowed for even though the estimator takes it out.


class ProbeScheduler:
    """Probes until the loop is known, and again when there is reason to doubt it.

    The `ideal` vehicle's loop is taken as known, until it oscillates.
    """

    def __init__(self, config: Config, law: Law) -> None:
        self._config = config
        self._law = law
        self._period = 1 / config["nominal.rate"]
        self._ideal = config["nominal.rate_loop"] == "ideal"
        self._estimating = config["estimator.method"] != "none"
        # One holds the last estimate while the others begin anew. All are built now, and none in flight.
        self._all_fits = [Identifier(config, law) for _ in range(1 + len(_FIRST_DELAYS))]
        self.identifier = self._all_fits[0]
        self._spread = self.identifier.spread()
        self._velocity_lag = 0.0
        self._recent_feedback = 0.0  # (rad/s)²
        self._probed_feedback = 0.0
        self.probing = False
        self.doubt()
        self.ready = self._ideal
        self._taken_as_known = self._ideal

    def doubt(self) -> None:
        """Measure everything anew. The last estimate stands until then."""
        self._fits = [fit for fit in self._all_fits if fit is not self.identifier][: len(_FIRST_DELAYS)]
        for fit, delay in zip(self._fits, _FIRST_DELAYS, strict=True):
            fit.begin(delay)
        self.ready = False  # Whether the loop is known.
        self._taken_as_known = False  # Whether that is without measuring.
        self._data_wanted = _FIRST_BURST  # s
        self._data_for_this_mass = 0.0  # s that a fit must hold before it describes the present vehicle.
        self._last_probed = -math.inf
        self._probed_thrust_scale = math.nan

    @property
    def current(self) -> bool:
        """Whether enough is known to raise a gain: the loop has been measured, at the present mass."""
        return self.ready and self._fits[0].seconds >= self._data_for_this_mass

    @property
    def probe(self) -> float:
        """How strongly to excite the loop, from 0 to 1."""
        if not (self.probing and self.ready):
            return float(self.probing)
        # Tuned gains amplify the probe, so a later burst needs less of it.
        later = self._data_wanted > _FIRST_BURST
        return strength_for(self.identifier.loop.motor_lag) * (_LATER_STRENGTH if later else 1.0)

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

    @property
    def loop(self) -> Loop:
        """The best estimate."""
        return self.identifier.loop._replace(velocity_lag=self._velocity_lag)

    @property
    def fits(self) -> int:
        """How many calls of `refit` are due before the next `review`."""
        return len(self._fits) if self.probing else 0

    def refit(self, index: int) -> None:
        """Move one of the fits to what it has observed."""
        if index < self.fits:
            self._fits[index].refit()

    def review(self, time: float, record: Array, may_probe: bool) -> Loops:
        """Choose a fit, decide whether to probe from now on, and return a cautious model."""
        thrust_scale = record.item(RECORD.thrust_scale)
        self._velocity_lag = round(record.item(RECORD.velocity_lag), 3)  # Finer changes move no margin.
        if self.probing:
            self._choose_fit()
        else:
            self.interrupt()
        self._watch_feedback(record)
        steady_scale = record.item(RECORD.steady_thrust_scale)
        self.probing = may_probe and not self._taken_as_known and self._needs_data(time, steady_scale)
        measured = self.identifier.seconds > 0 and not self._estimating
        thrust_gain = self.identifier.thrust_scale / thrust_scale if measured else 1.0
        thrust_gain *= self._law.stiffness(thrust_scale)
        steady_forces = self._law.runs_on_board or not self._estimating
        return Loops(
            self._cautious(),
            thrust_gain,
            self._period,
            self._ideal,
            self._law,
            self._law.constants(self._config, record),
            steady_forces,
        )

    def _choose_fit(self) -> None:
        from_profile = self._fits[0]
        best = min(
            self._fits, key=lambda fit: fit.unexplained * (_PROFILE_ADVANTAGE if fit is from_profile else 1)
        )
        most_unexplained = _UNEXPLAINED if best.seconds < _FIRST_BURST else _UNEXPLAINED_LATER
        if best.seconds > _READY and best.unexplained < most_unexplained:
            self._fits = [best]
            self.identifier = best
            self._spread = best.spread()
            self.ready = True

    def _watch_feedback(self, record: Array) -> None:
        roll, pitch, _ = record[RECORD.feedback].tolist()
        power = roll**2 + pitch**2
        self._recent_feedback += INTERVAL / _RECENT * (power - self._recent_feedback)
        if self.probing:
            self._probed_feedback += INTERVAL / _RECENT * (power - self._probed_feedback)

    @property
    def ringing(self) -> bool:
        """Whether the feedback has grown since the loop was measured, as it does when the delay has."""
        return self._recent_feedback > max(_GROWN * self._probed_feedback, _BUSY_FEEDBACK**2)

    def _needs_data(self, time: float, thrust_scale: float) -> bool:
        fit = self._fits[0]
        vague = not self.ready or self._spread.delay > _KNOWN_DELAY or self._spread.log_motor_lag > _KNOWN_LAG
        if fit.seconds < self._data_wanted or (vague and fit.seconds < _LONGEST_BURST):
            self._last_probed = time
            self._probed_thrust_scale = thrust_scale
            return True
        if abs(math.log(thrust_scale / self._probed_thrust_scale)) > _OTHER_MASS:
            fit.discount()
            self._data_wanted = fit.seconds + _LATER_BURST
            self._data_for_this_mass = self._data_wanted
        elif abs(time - self._last_probed) > (_SHORT_REST if self.ringing else _REST):
            fit.discount()
            self._data_wanted = fit.seconds + _LATER_BURST
        return False

    def _cautious(self) -> Loop:
        loop = self.loop
        measured_doubt = min(2 * self._spread.delay, _MOST_DELAY_DOUBT)
        doubt = 3 * _SPARE_DELAY if self._taken_as_known else measured_doubt
        velocity_lag = (1.0 if self._law.runs_on_board else _LEFT_LAG) * loop.velocity_lag
        return loop._replace(delay=loop.delay + _SPARE_DELAY + doubt, velocity_lag=velocity_lag)
