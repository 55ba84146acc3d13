"""One real graph that never takes off, used as stock tools and the panel use it."""

import json
import math
import re
from xml.etree import ElementTree

import pytest
import yaml

pytest.importorskip("rclpy")

from rcl_interfaces.srv import DescribeParameters

from ocp_ros.kernels.layout import Layout
from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.messages import Report
from ocp_ros.quadrotor.records import RECORD, Source
from ocp_ros.settings.files import CONFIG_DIR


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    graph = start_shared_graph(start="wait")
    graph.client.until(lambda: graph.client.phase == "idle" and graph.client.vehicle.values)
    return graph


@pytest.fixture
def cf(graph):
    return graph.client


def test_nothing_spins_before_the_take_off_service(cf):
    assert cf.step().thrust == 0
    assert cf.next(topics.COMMAND).data[topics.COMMAND_FIELDS.thrust] == 0


def test_raw_poses_and_the_accelerometer_reach_the_controller(cf):
    cf.until(lambda: cf.step().source == Source.POSES)
    step = cf.step()
    assert step.specific_force == pytest.approx([0, 0, 9.81], abs=0.5)
    assert step.pose_time == pytest.approx(step.time, abs=0.1)


def test_parameters_show_the_gains_in_force_with_their_ranges(cf, graph):
    assert cf.get("controller", "gains.position_xy") == graph.config["gains.position_xy"] / 2
    request = DescribeParameters.Request(names=["gains.position_xy", "nominal.mass"])
    gain, mass = cf.request(DescribeParameters, "controller/describe_parameters", request).descriptors
    limits = gain.floating_point_range[0]
    setting = graph.config.settings["gains.position_xy"]
    assert (limits.from_value, limits.to_value, limits.step) == (setting.low, setting.high, 0)
    assert "1/s²" in gain.description
    assert [gain.read_only, mass.read_only] == [False, True]


@pytest.mark.parametrize(
    ("node", "name", "value", "reason"),
    [
        ("controller", "gains.position_xy", 1e6, "outside its range"),
        ("controller", "gains.position_xy", math.nan, "finite"),
        ("controller", "nominal.mass", 0.05, "cannot change"),
        ("controller", "network", True, "cannot change"),
        ("controller", "trajectory.name", "no_such_file.csv", "no_such_file"),
        ("tuner", "tuner.method", "best", "one of guarded"),
        ("tuner", "tuner.pinned", "position", "position_xy"),
        ("sim", "plant.wind", [1.0, 2.0], "3 numbers"),
        ("sim", "plant.payload", 10, "write 0.01"),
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


def test_the_simulator_has_the_same_preflight_as_any_vehicle(cf):
    ok, message = cf.call("check")
    assert ok
    assert {"estimate", "level", "battery", "thrust", "trajectory"} <= set(re.findall(r"(\w+): ", message))


def test_gains_estimates_and_the_tuner_s_state_have_names_and_plain_units(cf, graph):
    gains, estimates = (
        Report.from_message(cf.next(topic)).values for topic in (topics.GAINS, topics.ESTIMATES)
    )
    assert gains["position_xy"] == pytest.approx(graph.config["gains.position_xy"] / 2)
    assert estimates["mass_kg"] == pytest.approx(graph.config["nominal.mass"])
    tuner = cf.until(lambda: Report.from_message(cf.next(topics.TUNER_STATE)).values)
    assert (tuner["method"], tuner["activity"]) == ("guarded", "waiting")
    assert tuner["gains.position_xy"] == pytest.approx(gains["position_xy"])


def test_a_table_can_be_read_from_the_published_layouts_alone(cf):
    described = json.loads(cf.next(topics.LAYOUTS).data)["steps"]
    message = cf.next(topics.STEPS)
    assert message.layout.dim[1].label == described["fingerprint"]
    assert described["fields"] == RECORD.sizes
    assert len(messages.rows(message, Layout(**described["fields"]))) == message.layout.dim[0].size


def test_odometry_and_the_robot_s_description_share_a_stable_frame(cf, graph):
    frame = f"{graph.namespace[1:]}/base_link"
    assert cf.next(topics.STATE).child_frame_id == frame
    robot = ElementTree.fromstring(cf.next(topics.ROBOT_DESCRIPTION).data)
    assert [link.get("name") for link in robot.findall("link")] == [frame]


def test_the_frames_are_on_tf(cf, graph):
    tf2_msgs = pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs, which has no wheel")
    tf = topics.Topic("/tf", tf2_msgs.TFMessage, topics.reliable(10))
    frame = f"{graph.namespace[1:]}/base_link"
    cf.until(lambda: cf.next(tf).transforms[0].child_frame_id == frame)


def test_the_viewers_layouts_name_only_topics_that_exist(cf, graph):
    rviz = (CONFIG_DIR / "rviz" / "ocp_ros.rviz").read_text()
    foxglove = (CONFIG_DIR / "foxglove" / "ocp_ros.json").read_text()
    assert yaml.safe_load(rviz)["Visualization Manager"]["Global Options"]["Fixed Frame"] == "world"
    assert json.loads(foxglove)["configById"]["3D!flight"]["followTf"] == "world"
    named = {graph.namespace + name for name in re.findall(r"/cf(/[\w/]+)", rviz + foxglove)}
    assert len(named) > 8
    cf.until(lambda: named <= {name for name, _ in cf.node.get_topic_names_and_types()})


def test_every_node_gives_diagnostics(cf, graph):
    names = set()
    subscription = cf.listen(topics.DIAGNOSTICS, lambda array: names.add(array.status[0].name))
    cf.until(lambda: names >= {f"{graph.namespace}/{name}" for name in graph.processes.running})
    cf.node.destroy_subscription(subscription)


def test_a_node_of_another_version_is_refused_with_a_message(cf):
    publisher = cf.node.create_publisher(topics.FORECAST.type, topics.FORECAST.name, 1)
    theirs = Layout(acceleration=3, time=1)
    message = messages.table(theirs.pack().reshape(1, -1), theirs)
    cf.until(lambda: publisher.publish(message) or any("another version" in e.message for e in cf.events))
