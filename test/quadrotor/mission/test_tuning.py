import numpy as np
import pytest

from ocp_ros.quadrotor.mission import Phase, compare_laps
from ocp_ros.quadrotor.records import UPDATE
from ocp_ros.quadrotor.signals import Mode

TUNE = {"flight__auto_tune": True, "trajectory__name": "hover"}


def test_tuning_with_an_unannounced_payload_improves_the_gains_within_a_minute(rig):
    flown = rig("payload", tuner=True, **TUNE)
    assert flown.down(within=62) < 0.6 and flown.flight.failure is None
    assert (np.array(flown.truths)[:, 2] > 0).sum() / 100 < 60
    result = flown.flight.comparison
    assert result.better and result.after < 0.7 * result.before
    assert compare_laps(np.array(flown.rows)) == result and str(result) == flown.told("tuned")
    assert flown.flight.controller.gains == pytest.approx(result.gains)
    assert ((flown.column("mode") == Mode.LEARNING) == (flown.column("phase") == Phase.TUNING)).all()
    assert np.exp(flown.column("log_gains", Phase.BEFORE)[-1]) == pytest.approx(
        list(flown.flight.controller.start_gains.values())
    )
    assert np.ptp(flown.column("log_gains", Phase.AFTER)[50:], axis=0).max() == 0
    assert flown.column("saturated", Phase.TUNING).mean() < 0.02


def test_a_tuner_that_never_converges_and_does_harm_is_timed_out_and_undone(rig):
    flown = rig(safety__space=(1.2, 1.0, 1.2), **TUNE)
    start = flown.flight.controller.gains
    update = rig(tuner=True).fly(0.5).tuner.update.copy()

    def meddle():
        update[UPDATE.epoch] = -1  # It is heard, and its gains are not.
        flown.flight.receive(update)

    flown.until(Phase.TUNING).flight.controller.set_gains({"position_xy": 1.0, "velocity_xy": 1.0})
    flown.fly(42, meddle).down(within=3)
    assert "Time is up" in flown.told("tuning") and not flown.flight.comparison.better
    assert flown.flight.controller.gains == pytest.approx(start)
    truths = np.array(flown.truths)
    assert (truths[:, 2] > 0).sum() / 100 < 60 and (np.abs(truths[:, :3]).max(axis=0) < (0.4, 0.3, 1.0)).all()


def test_an_interrupted_tuning_puts_the_gains_back(rig):
    flown = rig("detuned", tuner=True).cruising(0.1)
    start = flown.flight.controller.gains
    assert flown.flight.tune()[0] and not flown.flight.tune()[0]
    assert flown.until(Phase.TUNING).fly(3).flight.controller.gains != pytest.approx(start, rel=0.1)
    flown.flight.land()
    assert flown.down() < 0.6 and flown.flight.controller.gains == pytest.approx(start, rel=0.02)
    assert flown.flight.comparison is None and compare_laps(np.array(flown.rows)) is None


@pytest.mark.parametrize("failsafe", [False, True])
def test_starting_gains_that_oscillated_do_not_come_back_in_the_air(rig, failsafe):
    flown = rig(tuner=True, gains__attitude_xy=6000, gains__integral_xy=0.02, **TUNE)
    while not flown.told("rollback"):
        assert flown.fly(0.1).plant.time < 20
    flown.set(plant__position_offset=(2, 0, 0)) if failsafe else flown.flight.land()
    assert np.exp(flown.fly(1.5).column("wanted_log_gains")[-140:, 6]).max() < 5000
    assert bool(flown.flight.failure) == failsafe


@pytest.mark.parametrize(
    ("settings", "why"), [({}, "tuner is silent"), ({"plant__payload": 0.023}, "remove 6 g")]
)
def test_a_tuning_that_cannot_work_lands_and_says_why(rig, settings, why):
    flown = rig(**TUNE, **settings)
    assert flown.down(within=30) < 0.6 and why in flown.flight.failure


def test_held_gains_are_not_tuned(rig):
    assert not rig(tuner__method="fixed").cruising().flight.tune()[0]
