"""Each fault of the soak benchmark once, under one real graph, and then its recording."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ocp_ros.flights.recording import read_flight
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.benchmarks import _faults


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph(overrides={"flight.height": 0.8}, start="wait")


def test_a_killed_recorder_has_lost_less_than_a_second(graph):
    _faults.take_off(graph.client)
    killed_at = graph.client.step().time
    _faults.kill(graph.processes, "recorder")
    assert killed_at - read_flight(graph.folder).steps[-1, RECORD.time] < 1
    graph.processes.start("recorder")


@pytest.mark.parametrize("fault", _faults.FAULTS)
def test_the_vehicle_does_as_documented(graph, fault):
    _faults.take_off(graph.client, 0.3 if fault is _faults.vehicle_killed else None)
    assert fault(graph.processes, graph.client)


def test_the_recording_holds_it_all(graph):
    log = read_flight(graph.folder)
    assert {Phase.TAKE_OFF, Phase.TRAJECTORY} <= set(log.steps[:, RECORD.phase])
    assert np.diff(log.steps[:, RECORD.time]).max() < 600
    assert {"disk", "failsafe"} <= {event.kind for event in log.events}
