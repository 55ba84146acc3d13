"""One real graph in flight, used as stock tools and the panel use it. The tests run in order."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Transform, Twist
from rcl_interfaces.msg import ParameterEvent
from rcl_interfaces.srv import DescribeParameters
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from ocp_ros.flights.gains import load_gains, save_gains
from ocp_ros.nodes import topics
from ocp_ros.quadrotor.records import UPDATE, Activity


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph(overrides={"flight.height": 0.8}, start="wait")


@pytest.fixture
def cf(graph):
    return graph.client


@pytest.fixture
def flying(cf):
    cf.until(lambda: cf.status.values.get("airborne") or (cf.sleep(0.2), cf.call("take_off")[0])[1])
    cf.until(lambda: cf.phase == "trajectory")
    return cf


def settled(cf, name, value):
    cf.until(lambda: cf.gains()[name] == pytest.approx(value), 15)


def test_nothing_spins_before_the_take_off_service(cf):
    assert cf.step().thrust == 0
    assert cf.next(topics.COMMAND).data[topics.COMMAND_FIELDS.thrust] == 0


def test_parameters_show_the_gains_in_force_with_their_ranges(cf, graph):
    assert cf.get("controller", "gains.position_xy") == graph.config["gains.position_xy"] / 2
    request = DescribeParameters.Request(names=["gains.position_xy", "nominal.mass"])
    gain, mass = cf.request(DescribeParameters, "controller/describe_parameters", request).descriptors
    limits, setting = gain.floating_point_range[0], graph.config.settings["gains.position_xy"]
    assert (limits.from_value, limits.to_value, limits.step) == (setting.low, setting.high, 0)
    assert "1/s²" in gain.description
    assert [gain.read_only, mass.read_only] == [False, True]


@pytest.mark.parametrize(
    ("node", "name", "value", "reason"),
    [
        ("controller", "gains.position_xy", 1e6, "outside its range"),
        ("controller", "gains.position_xy", math.nan, "finite"),
        ("controller", "nominal.mass", 0.05, "cannot change"),
        ("controller", "trajectory.name", "no_such_file.csv", "no_such_file"),
        ("tuner", "tuner.method", "best", "one of guarded"),
        ("tuner", "tuner.pinned", "position", "position_xy"),
        ("sim", "plant.wind", [1.0, 2.0], "3 numbers"),
    ],
)
def test_a_refused_value_gives_its_reason_and_changes_nothing(cf, node, name, value, reason):
    before = cf.get(node, name)
    ok, message = cf.set(node, {name: value})
    assert not ok
    assert reason in message
    assert cf.get(node, name) == before


def test_whole_numbers_and_lists_are_taken_as_typed(cf):
    assert cf.set("sim", {"plant.wind": [0, 1, 0]})[0]
    assert list(cf.get("sim", "plant.wind")) == [0.0, 1.0, 0.0]
    assert cf.set("controller", {"controller.gain_scale": 0.5, "use_sim_time": False})[0]
    assert cf.set("tuner", {"cost.position": 1, "tuner.pinned": ["integral_xy", "integral_z"]})[0]
    assert cf.get("tuner", "tuner.pinned") == "integral_xy, integral_z"


def test_stock_tools_get_slow_telemetry(flying):
    path, pose = flying.next(topics.PATH), flying.next(topics.POSE)
    assert path.header.frame_id == pose.header.frame_id == "world"
    assert path.poses[0].pose.position.z < 0.1 < pose.pose.position.z
    assert 0 < flying.next(topics.PLOTS["error"]).data < 0.5
    assert flying.next(topics.PLOTS["mass"]).data == pytest.approx(0.039, rel=0.2)


def test_every_node_gives_diagnostics(cf, graph):
    names = set()
    subscription = cf.listen(topics.DIAGNOSTICS, lambda array: names.add(array.status[0].name))
    cf.until(lambda: names >= {f"{graph.namespace}/{name}" for name in graph.processes.running})
    cf.node.destroy_subscription(subscription)


def test_parameters_follow_the_tuner_no_faster_than_rqt_can(flying, graph):
    events = []
    subscription = flying.node.create_subscription(ParameterEvent, "/parameter_events", events.append, 100)
    flying.until(lambda: sum(event.node == f"{graph.namespace}/controller" for event in events) >= 3)
    flying.node.destroy_subscription(subscription)
    stamps = [
        e.stamp.sec + e.stamp.nanosec / 1e9 for e in events if e.node == f"{graph.namespace}/controller"
    ]
    assert np.diff(stamps).mean() > 0.6
    assert flying.set("tuner", {"tuner.paused": True})[0]
    flying.until(lambda: flying.next(topics.TUNING).data[UPDATE.activity] == Activity.PAUSED)
    shown = lambda: flying.get("controller", "gains.position_xy")  # noqa: E731
    flying.until(lambda: shown() == pytest.approx(flying.gains()["position_xy"], rel=6e-3))
    assert shown() > graph.config["gains.position_xy"] / 2


def test_a_gain_set_by_hand_is_flown_and_becomes_the_tuner_s_start(flying):
    assert flying.set("controller", {"gains.position_xy": 3})[0]
    assert flying.get("controller", "gains.position_xy") == 3.0
    settled(flying, "position_xy", 3)
    tuned = lambda: flying.next(topics.TUNING).data[UPDATE.log_gains][2]  # noqa: E731
    flying.until(lambda: tuned() == pytest.approx(math.log(3)), 15)
    flying.until(lambda: any(e.kind == "setting" and "position_xy" in e.message for e in flying.events), 15)


def test_gains_are_saved_reverted_and_loaded(flying, graph, tmp_path):
    assert flying.set("tuner", {"tuner.paused": True})[0]
    flying.set("recorder", {"save_to": str(tmp_path / "mine.yaml")})
    assert flying.call("save_gains")[0]
    saved = load_gains(tmp_path / "mine.yaml", graph.config)["gains.position_xy"]
    assert saved == pytest.approx(flying.gains()["position_xy"], rel=0.05)
    assert flying.call("revert_gains")[0]
    settled(flying, "position_xy", graph.config["gains.position_xy"] / 2)

    other = save_gains(tmp_path / "other.yaml", {"position_xy": 2.5}, "cf21", "an earlier flight")
    flying.set("controller", {"load_from": str(other)})
    ok, message = flying.call("load_gains")
    assert not ok
    assert "cf21" in message
    flying.set("controller", {"load_force": True})
    assert flying.call("load_gains")[0]
    settled(flying, "position_xy", 2.5)


def test_a_bad_forecast_is_ignored(flying):
    publisher = flying.node.create_publisher(topics.FORECAST.type, topics.FORECAST.name, 1)
    flying.until(publisher.get_subscription_count)
    for _ in range(5):
        publisher.publish(topics.FORECAST.type(data=[math.nan] * 8))
        flying.sleep(0.05)
    assert flying.step().thrust > 0


def test_a_streamed_reference_is_followed(flying):
    publisher = flying.node.create_publisher(topics.REFERENCE.type, topics.REFERENCE.name, 1)
    target = Transform()
    target.translation.x, target.translation.z = 0.3, 0.7
    point = MultiDOFJointTrajectoryPoint(transforms=[target], velocities=[Twist()])
    timer = flying.node.create_timer(0.02, lambda: publisher.publish(MultiDOFJointTrajectory(points=[point])))
    flying.until(lambda: flying.phase == "stream" and math.dist(flying.step().position, (0.3, 0, 0.7)) < 0.05)
    timer.cancel()


def test_stop_cuts_the_motors(cf):
    assert cf.status.values["airborne"] or cf.until(lambda: cf.call("take_off")[0])
    assert cf.call("stop")[0]
    cf.until(lambda: cf.phase == "stopped" and not cf.vehicle.values["flying"])
    assert cf.step().thrust == 0
