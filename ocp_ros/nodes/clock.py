"""The vehicle's clock as the controller sees it: how old each state is, and a time that never jumps."""

from __future__ import annotations

import math

_BACK = 0.03  # s: a stamp so far before the last one is more than jitter, and is out of line.
_AHEAD = 0.1  # s: so is one this far in the future, since no link gets that much quicker.
_LONGEST_OUTAGE = 30.0  # s: no flight outlasts it, so a longer gap between stamps is a jump of their clock.
_CONFIRMATIONS = 3  # So many states in a row, out of line together, mean that the clock has been set.
_DRIFT = 1e-3  # The most by which the two clocks' rates differ.
_GROUND_SHARE = 0.05  # Of a state's lateness, taken as the new normal while the vehicle stands.


class StateClock:
    """Relates the states' stamps to this node's steady clock, whose readings are called `arrival`.

    A state's age is its lateness beyond the least seen, so neither the link's constant delay nor an offset
    between two machines' clocks counts. `elastic` is for a simulator, whose time stands still while
    its process does: then no state is late.
    """

    def __init__(self, period: float) -> None:
        self.elastic = False
        self._period = period
        self._offset = math.nan  # Arrival less time, for a state that is not late.
        self.shift = 0.0  # Time less stamp: the sum of the jumps, undone.
        self._last = -math.inf
        self._odd_age = 0.0  # Of the last state that was out of line,
        self._odd_count = 0  # and how many in a row agreed with it.

    def now(self, arrival: float) -> float:
        """Return the present, on the states' clock. It is NaN before the first state."""
        return arrival - self._offset

    def admits(self, stamp: float) -> bool:
        """Say whether a pose's stamp is in line with the states', as it is not while a jump is confirmed."""
        return not (self._odd_count or abs(stamp + self.shift - self._last) > _LONGEST_OUTAGE)

    def place(self, stamp: float, arrival: float, flying: bool) -> tuple[float, float] | None:
        """Return a state's time and age, or None if it is out of line and must be dropped."""
        if not math.isfinite(stamp):
            return None
        time = stamp + self.shift
        age = self._age(time, arrival)
        leapt_ahead = age < -_LONGEST_OUTAGE if self.elastic else flying and age < -_AHEAD
        again = self._odd_count > 0 and abs(age - self._odd_age) < min(_AHEAD, abs(age) / 2)
        if again or leapt_ahead or time < self._last - _BACK:
            self._odd_count = self._odd_count + 1 if again else 1
            self._odd_age = age
            if self._odd_count < _CONFIRMATIONS:
                return None
            self.shift += age
            time += age
            age = 0.0
        if self.elastic or not age > 0:
            self._offset = arrival - time
            age = 0.0
        elif not flying:  # On the ground nothing rests on the old offset, and the vehicle may have restarted.
            self._offset += _GROUND_SHARE * age
        else:
            self._offset += min(age, _DRIFT * (time - self._last))
        self._last = time
        self._odd_count = 0
        return time, age

    def _age(self, time: float, arrival: float) -> float:
        """A simulator's time does not follow ours, so its state is due one period after the last."""
        if self.elastic and math.isfinite(self._last):
            return self._last + (1 + self._odd_count) * self._period - time
        return self.now(arrival) - time
