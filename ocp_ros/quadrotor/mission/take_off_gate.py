"""The one way into the air: the checks, an interlock from outside, and the automatic start."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from ocp_ros.quadrotor.mission.checks import check_vehicle
from ocp_ros.quadrotor.signals import State
from ocp_ros.settings import Config

Reply = tuple[bool, str]  # Whether a request was taken, and what to tell whoever made it.

_STANDING_TIME = 0.15  # s of states that the checks look at: enough to average out a resting vehicle's noise.
_PATIENCE = 3.0  # s for the checks to pass before an automatic start is given up: a filter settles in 2 s.


class TakeOffGate:
    """Watches a standing vehicle, and says whether it may take off."""

    def __init__(self, period: float) -> None:
        self.interlock: Callable[[], str | None] = lambda: None  # Returns why no take-off is allowed, if so.
        self._standing: deque[State] = deque(maxlen=max(round(_STANDING_TIME / period), 2))
        self._automatic: Callable[[], Reply] | None = None
        self._waited = 0.0

    def observe(self, state: State) -> None:
        """Take a state of the standing vehicle."""
        self._standing.append(state)

    def forget(self) -> None:
        """Drop the states so far, which no longer show the vehicle as it is."""
        self._standing.clear()

    def refusal(self, config: Config, battery_v: float | None, sensing: str | None) -> str | None:
        """Return why the vehicle may not take off now, if so. `sensing` is what is wrong with its sensors."""
        if obstacle := self.interlock():
            return obstacle
        checks = check_vehicle(config, self._standing, battery_v)
        problems = [check.message for check in checks if not check.ok]
        if sensing:
            problems.append(sensing)
        return f"Not taking off: {'; '.join(problems)}." if problems else None

    def start_when_ready(self, start: Callable[[], Reply]) -> None:
        """Have `wait` call `start` until it succeeds."""
        self._automatic = start
        self._waited = 0.0

    def withdraw(self) -> None:
        """Call off the automatic start."""
        self._automatic = None

    def wait(self, dt: float) -> str | None:
        """Let time pass, and try the automatic start. Return the reason if it is given up."""
        if self._automatic is None:
            return None
        self._waited += dt
        overdue = self._waited > _PATIENCE
        if len(self._standing) != self._standing.maxlen and not overdue:
            return None
        started, why = self._automatic()
        if started or overdue:
            self.withdraw()
        return why if overdue and not started else None
