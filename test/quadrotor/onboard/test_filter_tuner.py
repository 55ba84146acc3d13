import numpy as np
import pytest
from fixtures.onboard import onboard_config
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros import load_config
from ocp_ros.quadrotor.onboard.filter_tuner import FilterTuner
from ocp_ros.quadrotor.onboard.filter_values import DRAG, NOISE, SWEEP_RATE
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.settings.catalog.tuner import METHODS
from ocp_sim.lockstep import fly

STOCK = {"kalman.dragB_x": 0.0, "kalman.dragB_y": 0.0, NOISE: 0.5}


class Rig:
    """A filter tuner on made-up records, and a vehicle that takes every write."""

    def __init__(self, sensing="lighthouse", own=STOCK, overrides=None):
        self.tuner = FilterTuner(load_config("cf21_upgrade", overrides or {}), sensing, own)
        self.held = dict(own)
        self.history = [dict(own)]
        self.record = RECORD.pack(mode=Mode.LEARNING, drag=0.4, target_velocity=(1, 0, 0))

    def fly(self, seconds, activity=Activity.LEARNING, method="guarded", **fields):
        for name, value in fields.items():
            self.record[getattr(RECORD, name)] = value
        for _ in range(round(seconds / 0.25)):
            self.record[RECORD.time] += 0.25
            if activity is not None:
                time = self.record[RECORD.time]
                self.tuner.receive(UPDATE.pack(time=time, method=METHODS.index(method), activity=activity))
            self.tuner.step(self.record)
            self.held |= self.tuner.writes(self.held)
            self.history.append(dict(self.held))
        return self.held


def test_a_lighthouse_gets_the_learned_drag_and_more_noise():
    rig = Rig()
    assert rig.fly(4) == {**dict.fromkeys(DRAG, 0.4), NOISE: 1.5}
    assert rig.tuner.facts(rig.held) == {"filter_drag": 0.4, "filter_noise": 1.5}
    assert [event.kind for event in rig.tuner.events] == ["filter_tuning"]


@pytest.mark.parametrize("sensing", ["mocap", "loco", "clean"])
def test_a_filter_without_such_a_deck_is_left_alone_even_with_saved_values(sensing):
    rig = Rig(sensing, overrides={"onboard.filter_noise": 10, "onboard.filter_drag": 0.4})
    assert rig.fly(4) == STOCK
    assert not rig.tuner.events


@pytest.mark.parametrize(
    "why",
    [
        {"method": "mgaps"},
        {"method": "fixed", "activity": Activity.FIXED},
        {"activity": Activity.PAUSED},
        {"activity": None},
        {"mode": Mode.AIRBORNE},
        {"oscillation": 0.8},
        {"drag": np.nan},
    ],
)
def test_it_moves_only_in_calm_flight_beside_the_guarded_tuner(why):
    assert Rig().fly(4, **why) == STOCK


def test_older_firmware_gets_the_noise_alone():
    rig = Rig(own={NOISE: 0.5})
    assert rig.fly(4) == {NOISE: 1.5}
    assert rig.tuner.facts(rig.held) == {"filter_noise": 1.5}


def test_only_a_lighthouse_gets_its_sweeps_let_through_in_whole_steps():
    own = STOCK | {SWEEP_RATE: 50}
    rig = Rig(own=own)
    assert rig.fly(4)[SWEEP_RATE] == 100
    assert rig.tuner.facts(rig.held)["filter_sweep_rate"] == 100
    assert sorted({held[SWEEP_RATE] for held in rig.history}) == [50, 60, 70, 80, 90, 100]
    assert rig.fly(4, Activity.WAITING, epoch=2, mode=Mode.AIRBORNE) == own
    assert Rig("flow", own, {"onboard.filter_sweep_rate": 100}).fly(4)[SWEEP_RATE] == 50


def test_a_hover_leaves_a_labs_own_drags_and_higher_noise():
    own = {"kalman.dragB_x": 0.3500001, "kalman.dragB_y": 0.45, NOISE: 12.0}
    assert Rig(own=own).fly(4, Activity.UNEXCITED, target_velocity=0) == own


def test_saved_values_are_written_before_take_off_even_with_tuning_off():
    saved = {"onboard.filter_drag": 0.3, "onboard.filter_noise": 4, "onboard.tune_filter": False}
    rig = Rig(overrides=saved)
    assert rig.tuner.writes(STOCK) == {**dict.fromkeys(DRAG, 0.3), NOISE: 4}
    assert rig.fly(4)[NOISE] == 4


def test_a_rollback_undoes_what_has_not_flown_well_and_lowers_the_aim():
    rig = Rig()
    rig.fly(3)
    assert rig.fly(3, Activity.OVERRULED, rollbacks=1, epoch=1) == STOCK
    assert rig.fly(8) == {**dict.fromkeys(DRAG, 0.4), NOISE: 0.866}
    assert rig.fly(3, Activity.OVERRULED, rollbacks=2, epoch=2) == {**dict.fromkeys(DRAG, 0.4), NOISE: 0.658}


def test_it_goes_back_with_gains_that_are_given_up_but_not_with_one_set_by_hand():
    rig = Rig()
    rig.fly(4)
    assert rig.fly(3, Activity.OVERRULED, epoch=1)[NOISE] == 1.5
    assert rig.fly(3, Activity.WAITING, epoch=2, mode=Mode.AIRBORNE) == STOCK
    assert rig.tuner.facts(rig.held) == {}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-5, 5), st.booleans(), st.sampled_from(Mode)), max_size=8))
def test_no_write_is_a_large_step(stretches):
    rig = Rig()
    for count, (drag, rollback, mode) in enumerate(stretches):
        rig.fly(1.5, drag=drag, mode=mode, epoch=count, rollbacks=rig.record[RECORD.rollbacks] + rollback)
    drags, _, noises = np.array([list(held.values()) for held in rig.history]).T
    assert np.abs(np.diff(drags)).max(initial=0) < 0.06
    assert np.abs(np.diff(np.log(noises))).max(initial=0) < np.log(1.37)
    assert 0 <= drags.min() <= drags.max() <= 1.5


@pytest.mark.parametrize("controller", ["none", "mellinger"])
def test_it_cuts_the_true_error_under_a_lighthouse(controller):
    config = onboard_config(controller, {"plant.sensing": "lighthouse", "plant.payload": 0})
    config = config.replace({"flight.duration": 14, "trajectory.period": 5})
    tuned, untuned = (fly(config.replace({"onboard.tune_filter": on})) for on in (True, False))
    errors = [np.sqrt(np.mean(log.error[log.tracking][-500:] ** 2)) for log in (tuned, untuned)]
    assert errors[0] < 0.8 * errors[1]
    assert tuned.facts["filter_drag"] == pytest.approx(0.0156 / 0.039, rel=0.2)
    assert "filter_drag" not in untuned.facts
