import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ocp_ros import Autopilot, InputError, Reference, State, load_config
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Mode

CONFIG = load_config("cf21_upgrade")
HOVER = Reference((0, 0, 1))
vectors = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)


def flat(command):
    return [command.thrust, *command.body_rates]


def hold(controller, start, seconds):
    for time in start + 0.01 * np.arange(1, round(100 * seconds) + 1):
        controller.step(State(time, (0, 0, 1)), HOVER)


@pytest.mark.parametrize("vehicle", ["ideal", "cf21", "cf21_upgrade", "cf21_brushless"])
def test_a_perfect_hover_asks_for_the_weight_and_moves_no_gain(vehicle):
    config = load_config(vehicle)
    pilot = Autopilot(config)
    for step in range(500):
        command = pilot.step(State(step / config["nominal.rate"], (0, 0, 1)), HOVER)
        assert flat(command) == pytest.approx([9.81, 0, 0, 0], abs=1e-6)
    assert pilot.gains == config.section("gains")


@given(st.lists(vectors, min_size=7, max_size=7), st.floats(-7, 7), st.sampled_from([1, -1, 1.5]))
def test_turning_the_world_or_negating_the_quaternion_changes_nothing(parts, heading, sign):
    p, v, r, w, vd, ad, jd = parts
    turn, attitude = Rotation.from_rotvec([0, 0, heading]), Rotation.from_rotvec(r)
    plain = Controller(CONFIG).step(State(0, p, v, attitude.as_quat(), w), Reference((0, 0, 0), vd, ad, jd))
    turned = Controller(CONFIG).step(
        State(0, turn.apply(p), turn.apply(v), sign * (turn * attitude).as_quat(), w),
        Reference((0, 0, 0), *turn.apply([vd, ad, jd]), heading=heading),
    )
    assert flat(turned) == pytest.approx(flat(plain), abs=1e-6)
    assert math.sin(turned.heading - plain.heading - heading) == pytest.approx(0, abs=1e-6)


@given(
    vectors,
    vectors,
    st.sampled_from([0, 1, 1e3]),
    st.sampled_from([(0, 0, 0, 1), (1, 0, 0, 0), (0, 0, 1, 0)]),
)
def test_commands_stay_in_range_in_free_fall_upside_down_and_far_away(position, jerk, far, attitude):
    pilot = Autopilot(CONFIG)
    for step in range(3):
        state = State(0.01 * step, far * position, quaternion_xyzw=attitude)
        command = pilot.step(state, Reference((0, 0, 0), acceleration=(0, 0, -9.81), jerk=far * jerk))
        assert command.stamp == state.time
        assert 0 < command.thrust <= 0.66 / 0.039
        assert np.abs(command.body_rates).max() <= CONFIG["nominal.max_body_rate"]


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e200])
@pytest.mark.parametrize(
    "field", ["time", "position", "velocity", "quaternion_xyzw", "body_rates", "jerk", "heading"]
)
def test_a_bad_sample_leaves_no_trace(airborne, field, bad):
    clean, upset = airborne(), airborne()

    def intrude(state):
        state, reference = State(state.time, state.position), Reference((0, 0, 0))
        setattr(state if hasattr(state, field) else reference, field, bad)
        assert upset.pilot.step(state, reference) is upset.command

    clean.fly(3), upset.fly(2), upset.fly(1, intrude)
    assert flat(upset.command) == flat(clean.command)
    assert upset.pilot.gains == clean.pilot.gains


@pytest.mark.parametrize("size", [30, 1e3, 5e6, 1e11])
@pytest.mark.parametrize("field", ["position", "velocity", "body_rates", "acceleration", "jerk"])
def test_one_wild_sample_does_not_lose_the_vehicle(airborne, field, size):
    flight = airborne()
    flight.fly(6)
    state, reference = flight.plant.truth, flight.path(flight.plant.time)
    setattr(state if hasattr(state, field) else reference, field, (size, 0, size))
    flight.pilot.step(state, reference)
    flight.fly(6)
    assert flight.fly(2).rms < 0.02


def test_an_old_state_is_ignored_but_a_clock_jump_is_not():
    controller = Controller(CONFIG)
    first = controller.step(State(100.0, (0, 0, 1)), HOVER)
    assert controller.step(State(99.9, (0, 0, 0)), HOVER) is first
    assert controller.step(State(3.0, (0, 0, 0.9)), HOVER).thrust > first.thrust


def test_gain_scale_halves_ten_gains_on_ideal_and_eight_over_a_radio():
    for vehicle, halved in (("ideal", 10), ("cf21", 8)):
        whole = Controller(load_config(vehicle)).gains
        half = Controller(load_config(vehicle, {"controller.gain_scale": 0.5})).gains
        assert [half[name] / whole[name] for name in whole] == pytest.approx(
            [0.5] * halved + [1] * (13 - halved)
        )


def test_gains_from_any_source_are_bounded_and_slewed():
    controller = Controller(CONFIG)
    with pytest.raises(InputError, match="outside its range"):
        controller.set_gains({"position_xy": 1e4})
    controller.receive(UPDATE.pack(rate_gain=100, log_gains=99))
    controller.receive(UPDATE.pack(rate_gain=100, log_gains=math.nan))
    controller.receive(UPDATE.pack(rate_gain=0, log_gains=0))
    hold(controller, 0, 0.2)
    changes = np.log([controller.gains[name] / gain for name, gain in controller.start_gains.items()])
    assert changes.max() == pytest.approx(0.2 * CONFIG["controller.gain_slew"])
    hold(controller, 0.2, 5)
    assert controller.gains["position_xy"] == 150


def test_a_person_overrules_updates_that_were_already_on_their_way():
    controller = Controller(CONFIG)
    controller.configure(CONFIG.replace({"gains.velocity_z": 6}))
    controller.receive(UPDATE.pack(rate_gain=100, epoch=0, log_gains=1))
    hold(controller, 0, 1)
    assert controller.gains == {**controller.start_gains, "velocity_z": 6}


def test_comparing_flies_the_starting_gains_and_keeps_the_tuned_ones(airborne):
    flight = airborne()
    flight.fly(8)
    flight.change({"controller.compare": True})
    tuned = np.exp(flight.fly(2).steps.wanted_log_gains[2, -1])
    assert flight.pilot.gains == flight.pilot.controller.start_gains
    flight.change({"controller.compare": False, "tuner.paused": True})
    flight.fly(2)
    assert flight.pilot.gains["position_xy"] == pytest.approx(tuned)
    assert tuned > 8


def test_nothing_adapts_on_the_ground():
    controller = Controller(CONFIG)
    for step in range(300):
        controller.step(State(0.01 * step, (0, 0, 0)), HOVER, Mode.GROUNDED)
    now = RECORD.split(controller.record)
    assert [now.thrust_scale, *now.bias, *now.integral] == [1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("state", "reference", "cause"),
    [
        (State(0, [0, 1]), Reference([0, 0, 1]), r"State.position has shape \(2,\)"),
        (State(0, [0, 0, 1], quaternion_xyzw=[0, 0, 0]), Reference([0, 0, 1]), r"xyzw .* not \(4,\)"),
        (State(0, [0, 0, 1]), Reference([0, 0, 1], jerk=np.zeros((3, 1))), "Reference.jerk"),
    ],
)
def test_a_vector_of_the_wrong_shape_is_named(state, reference, cause):
    with pytest.raises(InputError, match=cause):
        Controller(load_config("cf21")).step(state, reference)


def test_a_first_stamp_in_nanoseconds_is_an_error_and_a_later_one_an_event():
    with pytest.raises(InputError, match="nanoseconds"):
        Controller(CONFIG).step(State(1.7e18, (0, 0, 1)), HOVER)
    controller = Controller(CONFIG)
    command = controller.step(State(0.0, (0, 0, 1)), HOVER)
    assert controller.step(State(1.7e18, (0, 0, 1)), HOVER) is command
    assert "nanoseconds" in controller.events[-1].message


@pytest.mark.parametrize(
    ("state", "reference", "cause"),
    [
        (State(0, (0, 0, 1)), Reference((0, math.nan, 1)), "The reference"),
        (State(0, (0, 0, 1), velocity=(500, 0, 0)), HOVER, "The state holds"),
        (State(0, (0, 0, 1), quaternion_xyzw=(0, 0, 0, 0)), HOVER, "no rotation"),
    ],
)
def test_a_refused_sample_is_explained(state, reference, cause):
    controller = Controller(CONFIG)
    controller.step(state, reference)
    assert controller.estimate is None
    assert cause in controller.events[-1].message
