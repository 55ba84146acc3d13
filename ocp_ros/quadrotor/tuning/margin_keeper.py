"""How much stability margin the tuner must keep, and the way back when a loop has none."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.quadrotor.tuning.margins import Loops, Margins
from ocp_ros.quadrotor.tuning.method import INTERVAL

# Trust is the share of the allowed peak sensitivity above 1 that may be used.
_DISTRUST = 0.7  # What each widening of the margins leaves of it,
_LEAST_TRUST = 0.4  # down to this. Wider margins than that would only make the vehicle sluggish.
# Large corrections that make the controller soften the gains cost trust too, which comes back slowly.
_SOFTENING_COST = 0.3  # For each second at no speed.
_FORGIVENESS = 0.01  # 1/s
_INHERITANCE_ENDS = 0.4  # A loop keeps none of its starting gains' thin margin once log Kᵖ has risen so far.
_LOST = 6.0  # Beyond this peak sensitivity, a margin's slope may point deeper into instability.

_TILT = LOOPS.index("tilt")
_YAW = LOOPS.index("yaw")
_XY = LOOPS.index("xy")
# For each of `LOOPS`, innermost first, the way out of instability.
_SLOWER = np.array(
    [
        gains.BY_NAME.pack(attitude_xy=0.5, rate_feedback=0.3, spin_feedback=0.3),
        gains.BY_NAME.pack(attitude_z=0.5),
        gains.BY_NAME.pack(integral_xy=1, position_xy=1, velocity_xy=0.4),
        gains.BY_NAME.pack(integral_z=1, position_z=1, velocity_z=0.4, thrust_feedback=0.3),
    ]
)


class MarginKeeper:
    """Holds `tuner.max_sensitivity`, and what the flight has shown of how far the model can be trusted.

    `start` is the log gains that tuning began from. Its owner may change it in place.
    """

    def __init__(self, start: Array) -> None:
        self.max_sensitivity = 1.0
        self._start = start
        self._trust = 1.0
        self._suspicion = 0.0  # The trust that softening has cost.

    def widen(self) -> None:
        """Keep wider margins from now on."""
        self._trust = max(_DISTRUST * self._trust, _LEAST_TRUST)

    def note_speed(self, cascade_speed: float) -> None:
        """Take, once in each `INTERVAL`, how far the controller is softening the gains."""
        suspicion = self._suspicion + INTERVAL * (_SOFTENING_COST * (1 - cascade_speed) - _FORGIVENESS)
        self._suspicion = min(max(suspicion, 0.0), 1 - _LEAST_TRUST)

    def least(self, loops: Loops, log_gains: Array) -> Array | float:
        """Return the margin to keep in each band of each loop.

        A law may inherit a smaller one from its starting gains: to stay as stiff, and not to get stiffer.
        """
        trust = max(self._trust - self._suspicion, _LEAST_TRUST)
        least = 1 / (1 + trust * (self.max_sensitivity - 1))
        inherited = loops.law.limits.inherited_sensitivity
        if not any(inherited):
            return least
        start = loops.margins(self._start)
        starting_margins = start.distances * start.stable[:, None]
        thinnest = 1 / np.maximum(self.max_sensitivity * np.array(inherited), 1)[:, None]
        excused = np.maximum(least - np.maximum(starting_margins, thinnest), 0)
        stiffened = (log_gains - self._start)[gains.BY_NAME.position_xy] / _INHERITANCE_ENDS
        return least - excused * np.clip(1 - stiffened, 0, 1)

    def shortfall(self, loops: Loops, log_gains: Array, margins: Margins | None = None) -> float:
        """Return by how much these gains' margins are too thin, summed over the loops."""
        margins = margins or loops.margins(log_gains)
        missing = self.least(loops, log_gains) - margins.distances * margins.stable[:, None]
        if not (loops.ideal or loops.law.runs_on_board):
            missing[_YAW] = 0.0  # The firmware's own PID holds the heading, so no gain can mend that loop.
        return sum(max(*bands, 0.0) for bands in missing.tolist())


def way_out_of_instability(margins: Margins, can_fall: NDArray[np.bool_]) -> Array | None:
    """Return the change of the log gains that slows the innermost loop with no margin to speak of, if any."""
    if max(margins.peak_sensitivities.tolist()) <= _LOST:
        return None
    lost = (_SLOWER @ can_fall > 0) & (margins.peak_sensitivities > _LOST)
    # A position loop without margin takes that of a stable tilt loop too, and is the one to slow.
    lost[_TILT] &= not (lost[_XY] and margins.stable[_TILT])
    return -_SLOWER[lost.argmax()] if lost.any() else None
