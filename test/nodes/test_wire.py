"""The raw bytes against rclpy's own serialisation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64MultiArray

from ocp_ros.kernels.layout import Layout
from ocp_ros.nodes import messages, wire
from ocp_ros.quadrotor.signals import Command, State

vectors = st.tuples(*[st.floats(-10, 10)] * 3)
graphs = st.text("0123456789abcdef", max_size=12)
LAYOUT = Layout(time=1, position=2)


@given(graphs, st.floats(0, 2e9), vectors, vectors, vectors, vectors)
def test_a_state_is_standard_odometry_with_its_twist_in_the_body_frame(graph, time, p, v, turn, w):
    attitude = Rotation.from_rotvec(turn)
    state, states = State(time, p, v, tuple(attitude.as_quat()), w), wire.StateWire(graph)
    raw = states.encode(state)
    message = deserialize_message(raw, Odometry)
    assert message.header.frame_id == "world"
    assert messages.xyz(message.pose.pose.position) == p
    assert messages.xyz(message.twist.twist.linear) == pytest.approx(attitude.inv().apply(v), abs=1e-9)
    message.child_frame_id = "somebody_elses_frame"
    for back in (states.decode(raw), states.decode(serialize_message(message))):
        assert back.time == pytest.approx(time, abs=1e-6, rel=0)
        assert back.velocity == pytest.approx(v, abs=1e-9)
        assert (back.position, back.quaternion_xyzw, back.body_rates) == (p, state.quaternion_xyzw, w)


@given(graphs, st.lists(vectors, max_size=5))
def test_a_table_is_a_standard_array(graph, rows):
    rows, table = np.reshape(rows, (-1, 3)), wire.TableWire(LAYOUT, graph)
    raw = table.encode(rows.tobytes())
    assert list(deserialize_message(raw, Float64MultiArray).data) == rows.ravel().tolist()
    assert np.array_equal(table.decode(raw), rows)
    assert np.array_equal(
        table.decode(serialize_message(Float64MultiArray(data=rows.ravel().tolist()))), rows
    )


def test_broken_rows_are_no_rows():
    assert not len(wire.TableWire(LAYOUT, "").decode(serialize_message(Float64MultiArray(data=[1.0] * 4))))


@pytest.mark.parametrize(
    ("ours", "theirs", "heard"), [("a1", "a1", 1), ("a1", "b2", 0), ("", "b2", 1), ("a1", "", 1)]
)
def test_only_another_graph_is_ignored(ours, theirs, heard):
    state = wire.StateWire(ours).decode(wire.StateWire(theirs).encode(State(1.0, (0, 0, 0))))
    command = wire.CommandWire(ours).decode(wire.CommandWire(theirs).encode(Command(9.0), 1.0, 7.0))
    rows = wire.TableWire(LAYOUT, ours).decode(wire.TableWire(LAYOUT, theirs).encode(bytes(24)))
    assert [state is not None, command is not None, len(rows)] == [heard] * 3


def test_a_command_arrives_whole_unless_it_is_not_finite():
    commands, command = wire.CommandWire("a1"), Command(9.0, (1.0, 2.0, 3.0), 0.5, (200.0, 30.0), 12.5)
    assert commands.decode(commands.encode(command, 12.5, 7.0)) == (command, 7.0)
    for bad in (math.nan, math.inf):
        assert commands.decode(commands.encode(Command(9.0, (0, bad, 0)), 12.5, 7.0)) is None


def test_poses_and_paths_are_standard():
    poses = [wire.pose_bytes(k + 0.5, (k, 2, 3), (0, 0, 0.6, 0.8)) for k in range(3)]
    path = deserialize_message(wire.encode_path(9.0, poses), Path)
    assert [pose.pose.position.x for pose in path.poses] == [0, 1, 2]
    assert path.poses[2] == deserialize_message(wire.encode_pose(poses[2]), PoseStamped)
    assert (path.header.frame_id, path.poses[2].header.stamp.nanosec) == ("world", 500_000_000)
