import signal
from types import SimpleNamespace

import pytest

from ocp_ros.nodes import interrupts
from ocp_ros.nodes.interrupts import CUT, LAND, Interrupts

INT, TERM, HUP, QUIT = interrupts.SIGNALS


@pytest.mark.parametrize(
    ("signals", "level"),
    [
        ({1.0: INT}, LAND),
        ({1.0: INT, 1.01: INT}, LAND),
        ({1.0: INT, 1.3: INT}, CUT),
        ({1.0: TERM, 2.0: HUP, 3.0: INT, 4.0: TERM}, LAND),
        ({1.0: QUIT, 2.0: TERM}, CUT),
    ],
)
def test_only_a_person_s_second_ctrl_c_or_sigquit_cuts(signals, level, monkeypatch):
    before = signal.getsignal(INT)
    with Interrupts() as heard:
        for time, number in signals.items():
            monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda time=time: time))
            signal.raise_signal(number)
    assert heard.level == level
    assert signal.getsignal(INT) is before
