"""The verdict after an alarm: which source is wrong, since when, and what the likely cause is."""

from __future__ import annotations

import math
from types import SimpleNamespace

import numpy as np

from ocp_ros.quadrotor.estimation.integrity import causes
from ocp_ros.quadrotor.estimation.integrity.layouts import (
    ALARMS,
    EVIDENCE,
    READING,
    RECKONED,
    TRUST,
    Aid,
    Footing,
    RateSource,
)
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator

_LONGEST_WAY_BACK = 3.5  # s: over longer, dead reckoning drifts more than a slow fault has.
_QUICK_DRIFT = 2.5  # s from the onset of the reports' slip to its alarm, at about 0.3 m/s.
_MARGIN = 0.5  # s before the residuals began to grow, since they trail the fault.
_ONSET = 0.35  # The alarm level that counts as that beginning,
_RELATED = 0.45  # in a residual that has reached this one by the verdict.
_SUSPECT_GYRO = 0.35  # The level of the gyro's own alarm at which another alarm is put down to it.
_SUSPECT_LATE = 0.6  # Likewise, of the delay's.
_SUSPECT_FORCE = 0.15  # Likewise, of the accelerometer's.
_ALARM_UNDER_SUSPICION = 0.5  # The level that convicts an estimate which has already jumped.
_SAME_TURN = 0.1  # rad: a gyro and an attitude that are equally late agree this well.
_LOST_TURN = 0.35  # rad: two sources of the rates that differ by this much are not both right.
# m/s by which the two witnesses of the velocity must differ before one is blamed: at an alarm, and in a
# descent, over which they drift apart with no fault.
_APART_AT_ALARM = 0.25
_APART_IN_DESCENT = 0.6
_OUTVOTED = 0.5  # The accelerometer is wrong if the reports agree this much better with the commands.
_LIFTING = 10.3  # m/s² of specific force: more than the floor alone gives, so the vehicle is in the air.


class Judge:
    """Changes what a `Navigator` trusts. Of three sources, two that agree outvote the third.

    The estimate has no vote, since it is made from the gyro and the accelerometer.
    """

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._trust = navigator.trust
        self.reset()

    def reset(self) -> None:
        """Begin a flight."""
        self._anchor = 0  # The last step before the fault.
        self._latest_anchor = math.inf
        self._reports_spent = False  # Whether the reports have been tried as the aid, or found wrong.
        self._outvoted_by_reports = False  # Whether that is all that there is against the accelerometer.
        self.alarm_level = 1.0

    def suspect(self) -> None:
        """Take note that the estimate has done something odd, so that no later step is gone back to."""
        self._latest_anchor = min(self._latest_anchor, self._navigator.steps - 2)
        self.alarm_level = _ALARM_UNDER_SUSPICION

    @property
    def doubts_accelerometer(self) -> bool:
        """Whether it is reading what the thrust cannot give, which upsets the estimate before the alarm."""
        return bool(
            self._trust[TRUST.accelerometer] and self._navigator.evidence[EVIDENCE.force] > _SUSPECT_FORCE
        )

    def blame_link(self) -> None:
        """Leave the attitude to the vehicle's own loop, and let its late reports correct the model slowly."""
        self._fall_back_on_reports(RateSource.COMMANDS)

    def convict(self, hover: float) -> str:
        """After an alarm, stop trusting whatever is most likely wrong, and return the cause in words.

        `hover` is the best guess of the hover thrust, for a fault that began before the vehicle was weighed.
        """
        navigator = self._navigator
        trust = self._trust
        alarms = ALARMS.split(navigator.alarms.copy())
        self._reports_spent |= trust[TRUST.aid] != Aid.ESTIMATE
        source = self._rate_source(EVIDENCE.split(navigator.evidence))
        self._reports_spent |= max(alarms.frozen, alarms.step, alarms.reported_slip) >= 1
        may_be_inertial = not self._reports_spent
        if may_be_inertial and (cause := self._inertial_cause(source)):
            self._fall_back_on_reports(source)
            return cause
        self.give_up(hover)
        if may_be_inertial and self._accelerometer_is_outvoted(_APART_AT_ALARM):
            self._outvoted_by_reports = True
            self._fall_back_on_reports(source)
            return causes.ACCELEROMETER
        readings, _ = navigator.recent()
        return causes.of_estimate(alarms, readings[self._anchor - navigator.steps :], navigator.reckoned)

    def give_up(self, hover: float) -> None:
        """Go back to the last moment at which the position was trusted, and reckon without it from there."""
        navigator = self._navigator
        trust = self._trust
        if trust[TRUST.aid] == Aid.NONE or not navigator.steps:
            return
        if trust[TRUST.aid] == Aid.REPORTS and trust[TRUST.rate_source] == RateSource.COMMANDS:
            self._anchor = navigator.steps - 1  # The commands alone would reckon the way back worse.
        elif not (trust[TRUST.aid] == Aid.REPORTS and self._acquit()):
            self._find_anchor()
        readings, _ = navigator.recent()
        then = READING.split(readings[self._anchor - navigator.steps])
        self._vote()
        lifting = np.linalg.norm(navigator.reading[READING.specific_force]) > _LIFTING
        if then.footing != Footing.STANDING:
            hover = then.hover
        elif lifting and trust[TRUST.accelerometer]:
            hover = navigator.reckoned[RECKONED.felt_hover]
        trust[TRUST.hover] = hover
        trust[TRUST.drag] = then.drag
        trust[TRUST.thrust_bend] = then.thrust_bend
        trust[TRUST.aid] = Aid.NONE
        navigator.replay(self._anchor)

    def review(self, clear_of_floor: bool, link_is_poor: bool) -> None:
        """With no position, go on weighing the other sources, and reckon anew if one is found wrong."""
        trust = self._trust
        before = trust.copy()
        if link_is_poor:
            trust[TRUST.rate_source] = RateSource.COMMANDS
            trust[TRUST.accelerometer] = 0
        elif clear_of_floor or self._navigator.evidence[EVIDENCE.force] >= 1:
            self._vote()
        outvoted = (
            clear_of_floor and not self._reports_spent and self._accelerometer_is_outvoted(_APART_IN_DESCENT)
        )
        gyro_was_wrong = trust[TRUST.rate_source] == RateSource.REPORTED_ATTITUDE != before[TRUST.rate_source]
        if outvoted:
            self._outvoted_by_reports = True
            trust[TRUST.accelerometer] = 0
        if (outvoted or gyro_was_wrong) and not self._reports_spent:
            self._fall_back_on_reports(RateSource(trust[TRUST.rate_source]))
        elif not np.array_equal(before, trust):
            self._navigator.replay(self._anchor)

    def _acquit(self) -> bool:
        """Trust again what only the reports had outvoted, now that they are wrong. Say if there is any."""
        trust = self._trust
        evidence = EVIDENCE.split(self._navigator.evidence)
        gyro = trust[TRUST.rate_source] == RateSource.REPORTED_ATTITUDE and evidence.gyro < _SUSPECT_GYRO
        if gyro:
            trust[TRUST.rate_source] = RateSource.GYRO
        if self._outvoted_by_reports:
            trust[TRUST.accelerometer] = 1
        return bool(gyro or self._outvoted_by_reports)

    def _inertial_cause(self, source: RateSource) -> str | None:
        """Return what is wrong with the inertial sensors, if they and not the position raised the alarm."""
        evidence = EVIDENCE.split(self._navigator.evidence)
        if source is RateSource.REPORTED_ATTITUDE:
            return causes.GYRO
        if evidence.late >= _SUSPECT_LATE and evidence.gyro_attitude < _SAME_TURN:
            return causes.LATE
        return causes.ACCELEROMETER if self.doubts_accelerometer else None

    def _fall_back_on_reports(self, source: RateSource) -> None:
        """Drop the inertial sensors and the estimate that was made from them, and keep the vehicle's own."""
        trust = self._trust
        if trust[TRUST.aid] != Aid.NONE:
            self._find_anchor()
        self._reports_spent = True
        trust[TRUST.aid] = Aid.REPORTS
        trust[TRUST.rate_source] = source
        # A wrong gyro leaves the accelerometer to judge the reports' height by.
        if source is not RateSource.REPORTED_ATTITUDE or self.doubts_accelerometer:
            trust[TRUST.accelerometer] = 0
        self._navigator.replay(self._anchor)

    def _vote(self) -> None:
        """Choose the source of the rates. Whatever makes all of them useless, makes the accelerometer so."""
        trust = self._trust
        evidence = EVIDENCE.split(self._navigator.evidence)
        trust[TRUST.rate_source] = self._rate_source(evidence)
        if evidence.all_frozen or evidence.late >= _SUSPECT_LATE or evidence.force >= 1:
            trust[TRUST.accelerometer] = 0

    def _rate_source(self, evidence: SimpleNamespace) -> RateSource:
        """Return the best source of the rates that has not been outvoted, now or before."""
        source = RateSource(self._trust[TRUST.rate_source])
        if evidence.all_frozen:
            return RateSource.COMMANDS
        if source is RateSource.GYRO and evidence.attitude_jumped:
            return source
        if source is RateSource.GYRO:
            # Once the position has been convicted, a second fault is unlikely.
            if evidence.gyro > (1 if self._trust[TRUST.aid] == Aid.NONE else _SUSPECT_GYRO):
                return RateSource.REPORTED_ATTITUDE
            if (
                evidence.late >= _SUSPECT_LATE
                or min(evidence.gyro_attitude, evidence.gyro_commands) > _LOST_TURN
            ):
                return RateSource.COMMANDS
        elif evidence.attitude_commands > _LOST_TURN:
            return RateSource.COMMANDS
        return source

    def _accelerometer_is_outvoted(self, apart: float) -> bool:
        evidence = EVIDENCE.split(self._navigator.evidence)
        # Before the vehicle is weighed, and under an onboard law, the commands are too vague for a vote.
        reading = READING.split(self._navigator.reading)
        weighed = reading.footing != Footing.STANDING and reading.thrust_known
        outvoted = evidence.witnesses > apart and evidence.modelled < _OUTVOTED * evidence.felt
        return bool(self._trust[TRUST.accelerometer] and weighed and outvoted)

    def _find_anchor(self) -> int:
        """Set and return the last step before the residuals began to grow."""
        readings, alarms = self._navigator.recent()
        ago = np.cumsum(readings[::-1, READING.dt])[::-1]
        # Only residuals that are high now have to do with the fault. Others may be raised by wind or a load.
        high_now = self._navigator.alarms > _RELATED
        # A drift that took long to show is slower than the reckoning's own.
        high_now[ALARMS.reported_slip] &= (
            alarms[ago < _QUICK_DRIFT, ALARMS.reported_slip].min(initial=1.0) < _ONSET
        )
        levels = alarms[:, high_now].max(axis=1, initial=0.0)
        raised = ago[(levels > _ONSET) & (ago < _LONGEST_WAY_BACK - _MARGIN)]
        steps_back = max(int((ago <= raised.max(initial=0.0) + _MARGIN).sum()), 1)
        since_suspicion = self._navigator.steps - self._latest_anchor
        if steps_back < since_suspicion <= (ago < _LONGEST_WAY_BACK).sum():
            steps_back = int(since_suspicion)
        self._anchor = self._navigator.steps - steps_back
        return self._anchor
