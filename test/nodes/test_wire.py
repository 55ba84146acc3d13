"""The tables' bytes against rclpy's own serialisation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, MultiArrayLayout

from ocp_ros.kernels.layout import Layout
from ocp_ros.nodes import wire
from ocp_ros.quadrotor.signals import Command, Pose, State

times = st.floats(0, 1e4)
vectors = st.tuples(*[st.floats(-10, 10)] * 3)
quaternions = st.tuples(*[st.floats(-1, 1)] * 4)
states = st.builds(State, times, vectors, vectors, quaternions, vectors, st.none() | vectors)
poses = st.builds(Pose, times, vectors, st.none() | quaternions)
graphs = st.text("0123456789abcdef", max_size=12)
LAYOUT = Layout(time=1, position=2)


@given(graphs, st.lists(st.lists(vectors, max_size=3), min_size=1, max_size=6))
def test_every_table_is_a_standard_array_whatever_was_sent_before(graph, tables):
    sender = wire.TableWire(LAYOUT, graph)
    reader = wire.TableWire(LAYOUT, graph)
    for table in tables:
        rows = np.reshape(table, (-1, 3))
        raw = sender.encode(rows.tobytes())
        message = deserialize_message(raw, Float64MultiArray)
        assert list(message.data) == rows.ravel().tolist()
        assert [dimension.size for dimension in message.layout.dim] == [len(rows), 3]
        assert np.array_equal(reader.decode(raw), rows)
        unlabelled = serialize_message(Float64MultiArray(data=rows.ravel().tolist()))
        assert np.array_equal(reader.decode(unlabelled), rows)


@given(st.lists(states | poses, min_size=1, max_size=5))
def test_states_and_poses_arrive_whole_and_in_order(measurements):
    raw = wire.MeasurementWire("a1").encode(measurements, now=1e4)
    arrived = list(wire.MeasurementWire("a1").decode(raw))
    assert arrived == [(measurement, 1e4 - measurement.time) for measurement in measurements]


@pytest.mark.parametrize(
    "theirs", [Layout(position=2, time=1), Layout(time=1, velocity=2), Layout(time=1, position=2, more=3)]
)
def test_another_version_s_table_is_refused_even_if_its_rows_would_fit(theirs):
    reader = wire.TableWire(LAYOUT, "")
    assert len(reader.decode(wire.TableWire(LAYOUT, "").encode(bytes(24)))) == 1
    with pytest.raises(wire.LayoutError, match="another version"):
        reader.decode(wire.TableWire(theirs, "").encode(bytes(8 * theirs.size)))


def test_the_first_release_s_wider_rows_are_refused():
    layout = MultiArrayLayout(dim=[MultiArrayDimension(size=5, stride=5)])
    with pytest.raises(wire.LayoutError, match="another version"):
        wire.TableWire(LAYOUT, "").decode(
            serialize_message(Float64MultiArray(layout=layout, data=[1.0] * 30))
        )


def test_broken_rows_are_refused():
    with pytest.raises(wire.LayoutError, match="4 numbers, which are not whole rows of 3"):
        wire.TableWire(LAYOUT, "").decode(serialize_message(Float64MultiArray(data=[1.0] * 4)))


@pytest.mark.parametrize(
    ("ours", "theirs", "heard"), [("a1", "a1", 1), ("a1", "b2", 0), ("", "b2", 1), ("a1", "", 1)]
)
def test_only_another_graph_is_ignored(ours, theirs, heard):
    raw = wire.MeasurementWire(theirs).encode([State(1.0, (0, 0, 0))], 1.0)
    measurements = list(wire.MeasurementWire(ours).decode(raw))
    command = wire.CommandWire(ours).decode(wire.CommandWire(theirs).encode(Command(9.0), 1.0, 7.0))
    assert [len(measurements), command is not None] == [heard] * 2


def test_a_command_arrives_whole_unless_it_is_not_finite():
    commands = wire.CommandWire("a1")
    command = Command(9.0, (1.0, 2.0, 3.0), 0.5, (200.0, 30.0), 12.5)
    assert commands.decode(commands.encode(command, 12.5, 7.0)) == (command, 7.0)
    for bad in (math.nan, math.inf):
        assert commands.decode(commands.encode(Command(9.0, (0, bad, 0)), 12.5, 7.0)) is None


@pytest.mark.parametrize("tilt", [None, (0.0, 0.0), (0.1, -0.2)])
def test_a_level_tilt_is_told_from_none(tilt):
    ends = wire.CommandWire("graph")
    command, _ = ends.decode(ends.encode(Command(9.0, tilt=tilt), 1.0, 7.0))
    assert command.tilt == tilt
