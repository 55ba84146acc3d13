"""The firmware's modes that a flight needs, and putting back what was there."""

from __future__ import annotations

from collections.abc import Mapping

from ocp_ros.vehicles.crazyflie.parameters import Parameters

_RATE = 0  # The values of `flightmode.stabMode…`.
_ANGLE = 1

# Roll and pitch rates and a heading, flown by the PID controller: Lee ignores rates, and Mellinger
# reverses the pitch rate. A yaw rate would only move a heading that we cannot see.
RATES = {
    "stabilizer.controller": 1,
    "flightmode.althold": 0,
    "flightmode.poshold": 0,
    "flightmode.posSet": 0,
    "flightmode.stabModeRoll": _RATE,
    "flightmode.stabModePitch": _RATE,
    "flightmode.stabModeYaw": _ANGLE,
}
# With these, zero roll and pitch mean "level", which the vehicle can hold with no help from us.
LEVEL = {"flightmode.stabModeRoll": _ANGLE, "flightmode.stabModePitch": _ANGLE}
# For Lee and Mellinger, which take no rates, when they are not given a full state.
ANGLES = {name: mode for name, mode in RATES.items() if name.startswith("flightmode")} | LEVEL
KALMAN = {"stabilizer.estimator": 2}


class Modes:
    """Sets parameters, and remembers what each held the first time."""

    def __init__(self, parameters: Parameters) -> None:
        self.originals: dict[str, float] = {}
        self._parameters = parameters

    def set(self, values: Mapping[str, float]) -> None:
        """Write `values` and read them back, or raise LinkError."""
        for name in values:
            if name not in self.originals:
                self.originals[name] = self._parameters.read(name)
        self._parameters.apply(values)

    def restore(self) -> None:
        """Put the originals back, last first, or raise LinkError."""
        while self.originals:
            name = next(reversed(self.originals))
            self._parameters.write(name, self.originals[name])
            del self.originals[name]
