"""The names that join the tuner node of a user's own robot to its controller and to the panel."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Float64MultiArray

from ocp_ros.nodes.topics import Topic, latched, reliable

NODE = "robot_tuner"
STEPS = Topic("tuner/steps", Float64MultiArray, reliable(1000))
PARAMETERS = Topic("tuner/parameters", Float64MultiArray, latched(1))
STATUS = Topic("tuner/status", DiagnosticStatus, reliable(10))

# Prefixes of a parameter's name: for its ROS parameter and its value in `STATUS`, and for its starting value.
VALUE = "parameters."
START = "start."
PINNED = "pinned"
