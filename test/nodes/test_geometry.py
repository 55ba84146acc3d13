import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy")

from geometry_msgs.msg import Quaternion

from ocp_ros.nodes import geometry
from ocp_ros.nodes.frames import Frames
from ocp_ros.quadrotor.signals import State
from ocp_ros.settings import InputError

vectors = st.tuples(*[st.floats(-10, 10)] * 3)


@given(st.floats(0, 2e9), vectors, vectors, vectors, vectors)
def test_a_state_is_odometry_with_its_twist_in_the_body_frame(time, position, velocity, turn, rates):
    attitude = Rotation.from_rotvec(turn)
    state = State(time, position, velocity, tuple(attitude.as_quat()), rates)
    message = geometry.to_odometry(state, time, "base_link")
    assert (message.header.frame_id, message.child_frame_id) == ("world", "base_link")
    assert geometry.xyz(message.twist.twist.linear) == pytest.approx(attitude.inv().apply(velocity), abs=1e-9)
    back = geometry.from_odometry(message)
    assert back.time == pytest.approx(time, abs=1e-6, rel=0)
    assert back.velocity == pytest.approx(velocity, abs=1e-9)
    assert (back.position, back.quaternion_xyzw, back.body_rates) == (position, state.quaternion_xyzw, rates)


def test_a_transform_leads_from_the_world_to_the_pose():
    message = geometry.to_transform(geometry.to_pose(2.5, (1, 2, 3), (0, 0, 0.6, 0.8)), "cf1/base_link")
    assert (message.header.frame_id, message.child_frame_id) == ("world", "cf1/base_link")
    assert geometry.xyz(message.transform.translation) == (1, 2, 3)
    assert geometry.xyzw(message.transform.rotation) == (0, 0, 0.6, 0.8)


@pytest.mark.parametrize(
    ("z", "w", "heading"), [(0.0, 0.0, 0.0), (2.0, 2.0, math.pi / 2), (1e-200, 1e-200, math.pi / 2)]
)
def test_a_heading_needs_no_unit_quaternion(z, w, heading):
    assert geometry.heading_of(Quaternion(z=z, w=w)) == pytest.approx(heading)


@pytest.mark.parametrize("value", [1e200, math.inf, math.nan])
def test_an_absurd_rotation_is_refused(value):
    with pytest.raises(InputError, match="unit quaternion"):
        geometry.heading_of(Quaternion(z=value))


@pytest.mark.parametrize(
    ("namespace", "body"), [("/cf", "base_link"), ("/", "base_link"), ("/lab/cf1", "lab/cf1/base_link")]
)
def test_frames_are_named_by_the_namespace_alone(namespace, body):
    assert Frames.of(namespace).body == body
