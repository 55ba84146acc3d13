import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, at_rest


def test_the_4_s_figure_8_needs_1_43_times_the_weight():
    demand = Demand(sine_loop("figure8", 4.0))
    strain = Envelope.of(1.43, 10.0, 1.0).strain(demand)
    assert strain.time_scale == pytest.approx(1, abs=0.005) and "1.43 times the weight" in strain.reason


@given(
    arrays(float, 4, elements=st.floats(-3, 3)).filter(lambda move: abs(move).max() > 0.3), st.floats(1.05, 4)
)
def test_the_time_scale_that_is_asked_for_is_just_enough(move, thrust_to_weight):
    envelope, path = (
        Envelope.of(thrust_to_weight, 10.0, 0.9),
        Spline.through([at_rest(0), at_rest(move)], [1.0]),
    )
    slowed = path.scaled(envelope.strain(Demand(path)).time_scale)
    assert envelope.strain(Demand(slowed)).time_scale == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("move", "limit"),
    [((30, 0, 0, 0), "tilt"), ((0, 0, 30, 0), "drop"), ((0.1, 0, 0, 0), "jerk"), ((0, 0, 0, 3), "turn")],
)
def test_the_limit_that_binds_is_named(move, limit):
    path = Spline.through([at_rest(0), at_rest(move)], [1.0])
    assert limit in Envelope.of(4.0, 10.0, 1.0).strain(Demand(path)).reason
