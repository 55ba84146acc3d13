"""The stages of a flight."""

from enum import IntEnum


class Phase(IntEnum):
    """What the vehicle is doing. Recordings store the numbers, so they never change."""

    IDLE = 0  # On the ground, before the first flight.
    TAKE_OFF = 1
    HOVER = 2  # After the climb, and after a stream of references has stopped.
    ENTRY = 3
    TRAJECTORY = 4
    EXIT = 5
    LANDING = 6
    LANDED = 7
    STOPPED = 8  # The motors were cut.
    BLIND_DESCENT = 9
    STREAM = 10
    BEFORE = 11  # A tuning flight's laps on the starting gains,
    TUNING = 12  # while the gains move,
    AFTER = 13  # and on the result, frozen.

    @property
    def flying(self) -> bool:
        """Whether the motors may be turning."""
        return self not in (Phase.IDLE, Phase.LANDED, Phase.STOPPED)
