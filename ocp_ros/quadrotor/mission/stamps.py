"""The rules for the states' time stamps: which states count, and how long none has."""

from __future__ import annotations

import math

_MOST_EARLY = 0.05  # s by which a state may be younger than any before it: several times a link's jitter.
_MOST_CLOCK_DRIFT = 0.02  # s each second: far more than two crystals differ by.
_MOST_JUMPS = 20  # In a row. A clock that is set jumps once, and one in the wrong unit at every state.


class Stamps:
    """Follows one stream of states. All times are in s, on the states' clock.

    A state is usable if its stamp is finite, is not the last one again, and is less than half of `timeout`
    old. A stamp that is `timeout` or more from the last one means that the clock was set. Stamps that run
    ahead of their arrival are not usable, since every step would be taken for longer than it was.
    """

    __slots__ = ("_arrival", "_jumps", "_least_age", "_seen", "latest", "period", "silence", "timeout")

    def __init__(self, period: float, timeout: float) -> None:
        self.period = period
        self.timeout = timeout
        self.latest = math.nan  # The stamp of the last state that was accepted.
        self.silence = 0.0  # How long ago that state arrived.
        self._arrival = math.nan
        self._seen = math.nan  # The stamp of the last state, usable or not.
        self._least_age = -math.inf  # Zero, or less where the vehicle's clock is ahead.
        self._jumps = 0

    def elapsed(self, stamp: float, age: float = 0.0) -> float | None:
        """Return the time from the last accepted state to this one, or None if this one is not usable."""
        elapsed = stamp - self.latest
        if not (age < self.timeout / 2 and elapsed != 0 and math.isfinite(stamp)):
            return None
        if abs(stamp - self._seen) < self.timeout:
            self._jumps = 0
        else:
            self._jumps += 1
            self._least_age = min(age, 0.0)
        self._seen = stamp
        if age < self._least_age:
            if age < self._least_age - _MOST_EARLY:
                return None
            self._least_age -= _MOST_CLOCK_DRIFT * self.period
        return elapsed if -self.timeout < elapsed < self.timeout else self.period

    def accept(self, stamp: float, age: float = 0.0) -> None:
        """Take note of a state that was used."""
        self.latest = stamp
        self._arrival = stamp + age
        self.silence = 0.0

    def forget_clock(self) -> None:
        """Take the next state's clock as it comes."""
        self._seen = math.nan

    def miss(self) -> float:
        """Count one period with no usable state, and return the time that has passed."""
        self.silence += self.period
        return self.period

    def wait_until(self, now: float) -> float:
        """Count the time up to `now` as silence, and return how much of it is new, at most `timeout`."""
        if math.isnan(self._arrival):
            self._arrival = now - self.silence
        passed = now - self._arrival - self.silence
        if not passed > 0:
            return 0.0
        self.silence += passed
        return min(passed, self.timeout)

    @property
    def keep_jumping(self) -> bool:
        """Whether the stamps say nothing of the time, so that each step is only taken for one period."""
        return self._jumps > _MOST_JUMPS

    @property
    def timed_out(self) -> bool:
        """Whether no usable state has come for too long to fly on."""
        return self.silence > self.timeout
