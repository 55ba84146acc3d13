"""Each fault of the soak benchmark once, under one real graph. Each begins with a take-off if need be."""

import pytest

pytest.importorskip("rclpy")

from ocp_ros.flights.recording import read_flight
from ocp_ros.flights.run import flight_folders
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.benchmarks import _faults

pytestmark = pytest.mark.real_time  # The watchdog keeps its short time-out.


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph(overrides={"safety.timeout": 0.4}, start="wait", sim={"speed": 2.0})


def test_a_killed_recorder_has_lost_less_than_a_second(graph):
    def recorded_until():
        return read_flight(flight_folders(graph.folder)[-1]).steps[-1, RECORD.time]

    cf = graph.client
    _faults.take_off(cf)
    cf.until(lambda: cf.call("save_gains")[0])  # The recorder is up, and has heard steps.
    heard_at = cf.step().time
    cf.until(lambda: cf.step().time > heard_at + 1)
    assert cf.call("save_gains")[0]  # It has had its turn on the processor since.
    _faults.kill(graph.processes, "recorder")
    assert recorded_until() > heard_at
    graph.processes.start("recorder")
    cf.until(lambda: _faults.answers(cf, "save_gains"))


@pytest.mark.parametrize("fault", _faults.FAULTS)
def test_the_vehicle_does_as_documented(graph, fault):
    _faults.take_off(graph.client)
    assert fault(graph.processes, graph.client)
