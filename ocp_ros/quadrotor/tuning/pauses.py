"""Why learning is on hold, and telling the user."""

from __future__ import annotations

import math
from collections import deque

from ocp_ros.quadrotor.records import Activity
from ocp_ros.quadrotor.signals import Event

_HOLD = {  # s that learning stays paused after each cause has gone.
    Activity.SATURATED: 0.02,
    Activity.TILT_LIMITED: 0.02,
    Activity.STALE: 0.4,
    Activity.STARVED: 0.4,
    Activity.JUMPED: 1.5,
    Activity.OSCILLATING: 0.5,
    Activity.DIVERGING: 2.0,
    Activity.OVERRULED: 2.0,
}
_REPEAT = 30.0  # s before the same thing is said again.


class Pauses:
    """The longest-lasting of the present reasons not to learn, and the activity last announced."""

    def __init__(self) -> None:
        self._cause = Activity.WAITING
        self._until = -math.inf
        self.activity = Activity.WAITING
        self.events: deque[Event] = deque(maxlen=1000)
        self._said: dict[Activity, float] = {}

    def hold(self, cause: Activity, time: float) -> None:
        """Pause for a cause that is present at `time`."""
        until = time + _HOLD[cause]
        if until > self._until:
            self._cause = cause
            self._until = until

    def clear(self) -> None:
        """End any pause, as when the clock has jumped."""
        self._until = -math.inf

    def cause(self, time: float) -> Activity | None:
        """Return why learning is on hold at `time`, if it is."""
        return self._cause if time < self._until else None

    def announce(self, activity: Activity, time: float) -> None:
        """Set the activity, with an event if it is news."""
        since_said = abs(time - self._said.get(activity, -math.inf))
        if activity != self.activity and since_said > _REPEAT:
            self._said[activity] = time
            self.events.append(Event(time, "tuner", activity.name.lower(), activity.sentence))
        self.activity = activity
