"""Every topic's and service's name, type and quality of service, relative to a vehicle's namespace."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu
from std_msgs.msg import Float64, Float64MultiArray, String
from trajectory_msgs.msg import MultiDOFJointTrajectory

from ocp_ros.flights.log import TRUTH as TRUTH_FIELDS
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.records import RECORD, SETPOINT, UPDATE
from ocp_ros.settings.catalog.controller import GAIN_NAMES

BATCH_PERIOD = 0.02  # s: rows travel in batches, since a message costs far more than a row.
_BACKLOG = 200  # Messages: as many as a Crazyflie holds back while its radio stalls.


@dataclass(frozen=True)
class Topic:
    """A topic. One with a `layout` carries rows of it, end to end in a Float64MultiArray."""

    name: str
    type: Any
    qos: QoSProfile
    layout: Layout | None = None


def newest(depth: int = 1) -> QoSProfile:
    """Only the latest messages count, and a lost one is not sent again."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def reliable(depth: int) -> QoSProfile:
    """Lost messages are sent again. A slow reader loses the oldest, and never holds the writer up."""
    return QoSProfile(depth=depth)


def latched(depth: int) -> QoSProfile:
    """Reliable, and a late reader gets the last `depth` messages."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


# A `State` or a `Pose`. A pose leaves the fields that it lacks at zero.
MEASUREMENT_FIELDS = Layout(
    is_pose=1,
    is_complete=1,  # 1 if a state has its specific force, or a pose its orientation.
    time=1,
    age=1,  # s from `time` until this row was published.
    position=3,
    quaternion_xyzw=4,
    velocity=3,
    body_rates=3,
    specific_force=3,
)
# The fields of `Command`, and a number that tells one run of the controller from the next.
COMMAND_FIELDS = Layout(
    thrust=1,
    body_rates=3,
    heading=1,
    rate_gains=2,
    stamp=1,
    sender=1,
    onboard=SETPOINT.size,  # All zero where the command has none.
    has_tilt=1,  # 1 if the vehicle must hold `tilt` by its own sensors, in place of the rates.
    tilt=2,
)
FORECAST_FIELDS = Layout(time=1, acceleration=3)

# The control loop.
MEASUREMENTS = Topic("measurements", Float64MultiArray, newest(_BACKLOG), MEASUREMENT_FIELDS)
COMMAND = Topic("command", Float64MultiArray, newest(), COMMAND_FIELDS)
REFERENCE = Topic("reference", MultiDOFJointTrajectory, newest())
FORECAST = Topic("forecast", Float64MultiArray, newest(), FORECAST_FIELDS)

# Measurements in standard types, from a vehicle that does not publish `MEASUREMENTS`.
STATE = Topic("odom", Odometry, newest(_BACKLOG))
IMU = Topic("imu", Imu, newest())
MOCAP = Topic("mocap_pose", PoseStamped, newest(_BACKLOG))

# Tuning and recording.
STEPS = Topic("steps", Float64MultiArray, reliable(250), RECORD)
TUNING = Topic("tuning", Float64MultiArray, latched(50), UPDATE)
TRUTH = Topic("truth", Float64MultiArray, reliable(50), TRUTH_FIELDS)
TABLES = (MEASUREMENTS, COMMAND, FORECAST, STEPS, TUNING, TRUTH)

# Missions. The services that start goals are in `goal_arguments`.
GOAL_POSE = Topic("goal_pose", PoseStamped, reliable(1))
PROGRESS = Topic("mission/progress", DiagnosticStatus, latched(20))

# News.
EVENTS = Topic("events", DiagnosticStatus, latched(100))
STARTING = Topic("starting", DiagnosticStatus, reliable(10))
READY = Topic("ready", DiagnosticStatus, latched(10))
STATUS = Topic("status", DiagnosticStatus, reliable(1))
VEHICLE = Topic("vehicle", DiagnosticStatus, reliable(1))

# Slow and reliable, for people and stock tools.
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, reliable(10))
CLOCK = Topic("/clock", Clock, newest())
LAYOUTS = Topic("layouts", String, latched(1))
ROBOT_DESCRIPTION = Topic("robot_description", String, latched(1))
GAINS = Topic("gains", DiagnosticStatus, reliable(1))
ESTIMATES = Topic("estimates", DiagnosticStatus, reliable(1))
TUNER_STATE = Topic("tuner_state", DiagnosticStatus, reliable(1))
POSE = Topic("pose", PoseStamped, reliable(1))
TARGET_POSE = Topic("target_pose", PoseStamped, reliable(1))
PATH = Topic("path", Path, reliable(1))
TARGET_PATH = Topic("target_path", Path, reliable(1))
PLOTS = {
    name: Topic(f"plot/{name}", Float64, reliable(10))
    for name in ("error", "thrust", "mass", "delay", *(f"gains/{gain}" for gain in GAIN_NAMES))
}

# Services of type std_srvs/Trigger.
TAKE_OFF = "take_off"
LAND = "land"
LAND_IN_STEP = "land_in_step"  # A fleet's, whose `land` has the type that Crazyswarm2's gamepad calls.
STOP = "stop"
TUNE = "tune"
CHECK = "check"
RESET = "reset"
CANCEL = "mission/cancel"
SAVE_GAINS = "save_gains"
LOAD_GAINS = "load_gains"
REVERT_GAINS = "revert_gains"
EMERGENCY = "emergency"  # std_srvs/Empty

# Between the controller and the vehicle's node. The first two carry the controller's present limits,
# as rcl_interfaces/SetParametersAtomically.
VEHICLE_CHECK = "vehicle/check"
VEHICLE_ARM = "vehicle/arm"
VEHICLE_CALL_OFF = "vehicle/call_off"
CONTROLLER_STOP = "controller/stop"
