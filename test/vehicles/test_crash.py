import pytest

from ocp_ros.quadrotor.signals import GRAVITY, State
from ocp_ros.vehicles.crash import CrashDetector

PERIOD = 0.01
REST = (0.0, GRAVITY)


def verdict(before, after, accelerometer=True):
    """Fly (reported height, specific force) samples, with the motors stopping between the two lists."""
    detector = CrashDetector(most_thrust=17.0)
    for step, sample in enumerate([REST, "start", *before, "stop", *after, *[None] * 60]):
        now = step * PERIOD
        if sample == "start":
            detector.motors_started()
        elif sample == "stop":
            detector.motors_stopped(now)
        elif sample:
            force = (0.0, 0.0, sample[1]) if accelerometer else None
            detector.observe(State(now, (0.0, 0.0, sample[0]), specific_force=force), now)
        detector.tick(now)
    assert not detector.watching
    return detector.crashed


def hover(height, seconds=1.0):
    return [(height, GRAVITY)] * round(seconds / PERIOD)


def fall(height, seconds):
    return [(height, 0.3)] * round(seconds / PERIOD)


@pytest.mark.parametrize(
    ("before", "after", "crashed"),
    [
        pytest.param(hover(0.03), fall(0, 0.08) + hover(0), False, id="a landing"),
        pytest.param(hover(0.8), hover(0.8), False, id="a landing on a table, or a drifted estimate"),
        pytest.param(hover(0.0), fall(0, 0.3) + hover(0), True, id="a fall that the estimate does not show"),
        pytest.param(
            hover(1) + fall(1, 0.4) + hover(0, 0.5), hover(0), True, id="motors that had stopped before"
        ),
        pytest.param(
            fall(1, 0.3) + hover(1, 3) + hover(0), hover(0), False, id="a drop that was flown out of"
        ),
        pytest.param(hover(1) + [(0, 100.0)] * 3 + hover(0, 0.5), hover(0), True, id="an impact under power"),
        pytest.param(hover(1.0), [], True, id="last seen aloft"),
        pytest.param(hover(0.1), [], False, id="last seen low"),
    ],
)
def test_the_accelerometer_decides(before, after, crashed):
    assert verdict(before, after) == crashed


@pytest.mark.parametrize(("after", "crashed"), [(hover(0.8), False), (hover(0.0), True)])
def test_without_an_accelerometer_the_lost_height_decides(after, crashed):
    assert verdict(hover(0.8), after, accelerometer=False) == crashed
