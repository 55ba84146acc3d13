"""One real graph in flight. Each test begins with the vehicle on its trajectory, on the starting gains."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from rcl_interfaces.msg import ParameterEvent

from ocp_ros.flights.gains import load_gains, save_gains
from ocp_ros.nodes import topics
from ocp_ros.quadrotor.records import UPDATE, Activity


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph(overrides={"flight.height": 0.8})


@pytest.fixture
def cf(graph):
    client = graph.client
    client.until(lambda: client.phase == "trajectory")
    pause_tuner(client)
    assert client.call("revert_gains")[0]
    settled(client, "position_xy", graph.config["gains.position_xy"] / 2)
    return client


def pause_tuner(cf):
    assert cf.set("tuner", {"tuner.paused": True})[0]
    cf.until(lambda: latest_update(cf)[UPDATE.activity] == Activity.PAUSED)


def latest_update(cf):
    return np.array(cf.next(topics.TUNING).data)


def settled(cf, name, value):
    cf.until(lambda: cf.gains()[name] == pytest.approx(value))


def test_stock_tools_get_slow_telemetry(cf):
    paths = []
    subscription = cf.listen(topics.PATH, paths.append)
    cf.until(lambda: paths and np.ptp([point.pose.position.x for point in paths[-1].poses]) > 0.5)
    cf.node.destroy_subscription(subscription)
    path = paths[-1]
    pose = cf.next(topics.POSE)
    assert path.header.frame_id == pose.header.frame_id == "world"
    assert pose.pose.position.z == pytest.approx(0.8, abs=0.5)
    cf.until(lambda: 1e-5 < cf.next(topics.PLOTS["error"]).data < 0.03)
    assert cf.next(topics.PLOTS["mass"]).data == pytest.approx(0.039, rel=0.2)


def test_parameters_follow_the_tuner_no_faster_than_rqt_can(cf, graph):
    stamps = []

    def note(event):
        if event.node == f"{graph.namespace}/controller":
            stamps.append(event.stamp.sec + event.stamp.nanosec / 1e9)

    def shown():
        return cf.get("controller", "gains.position_xy")

    subscription = cf.node.create_subscription(ParameterEvent, "/parameter_events", note, 100)
    cf.until(subscription.get_publisher_count)
    assert cf.set("tuner", {"tuner.paused": False})[0]
    cf.until(lambda: len(stamps) >= 2 and shown() > 0.51 * graph.config["gains.position_xy"])
    cf.node.destroy_subscription(subscription)
    assert np.diff(stamps).mean() > 0.5
    pause_tuner(cf)
    cf.until(lambda: shown() == pytest.approx(cf.gains()["position_xy"], rel=6e-3))


def test_a_gain_set_by_hand_is_flown_and_becomes_the_tuner_s_start(cf):
    assert cf.set("controller", {"gains.position_xy": 3})[0]
    assert cf.get("controller", "gains.position_xy") == 3.0
    settled(cf, "position_xy", 3)
    cf.until(lambda: latest_update(cf)[UPDATE.log_gains][2] == pytest.approx(math.log(3)))
    cf.until(lambda: any(event.kind == "setting" and "position_xy" in event.message for event in cf.events))


def test_gains_are_saved_and_another_vehicle_s_are_loaded_only_by_force(cf, graph, tmp_path):
    def saved():
        assert cf.call("save_gains")[0]
        return load_gains(tmp_path / "mine.yaml", graph.config)["gains.position_xy"]

    cf.set("recorder", {"save_to": str(tmp_path / "mine.yaml")})
    cf.until(lambda: saved() == pytest.approx(graph.config["gains.position_xy"] / 2, rel=1e-3))

    other = save_gains(tmp_path / "other.yaml", {"position_xy": 2.5}, "cf21", "an earlier flight")
    cf.set("controller", {"load_from": str(other), "load_force": False})
    ok, message = cf.call("load_gains")
    assert not ok
    assert "cf21" in message
    cf.set("controller", {"load_force": True})
    assert cf.call("load_gains")[0]
    settled(cf, "position_xy", 2.5)


def test_a_bad_forecast_is_refused_and_the_flight_goes_on(cf):
    publisher = cf.node.create_publisher(topics.FORECAST.type, topics.FORECAST.name, 1)
    message = topics.FORECAST.type(data=[math.nan] * 8)
    cf.until(lambda: publisher.publish(message) or any("`forecast`" in event.message for event in cf.events))
    assert cf.step().thrust > 0
