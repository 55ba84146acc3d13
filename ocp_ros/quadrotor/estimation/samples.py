"""What goes into and comes out of the state estimator's kernels."""

from __future__ import annotations

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.loop import Loop

# A `State`, as the vehicle reported it.
REPORT = Layout(
    time=1,
    position=3,
    velocity=3,
    quaternion_xyzw=4,
    body_rates=3,
    specific_force=3,  # Zero without an accelerometer.
    airborne=1,
)

# The latest `Pose`.
POSE = Layout(
    time=1,
    position=3,
    quaternion_xyzw=4,  # Zero for a single marker.
    new=1,  # 1 at the step that first sees it.
)

# What stands in for a missing accelerometer: the last command, and what is known of the vehicle.
THRUST_MODEL = Layout(thrust=1, thrust_scale=1, bend=1, drag=1, axial_drag=1, loop=len(Loop._fields))

ESTIMATE = Layout(
    time=1,  # NaN if the report was refused.
    position=3,
    velocity=3,
    quaternion_xyzw=4,
    body_rates=3,
    force=3,  # m/s², world frame: thrust and air over the last step, per unit mass.
    height=1,  # m of the position above the point where that force was felt.
    heading_offset=1,  # rad: the vehicle's own idea of its heading, less this estimate's.
    jumped=1,  # 1 where the estimate started again somewhere else.
    source=1,  # A `records.Source`.
    slip=1,  # m/s RMS by which the reported position and velocity disagree, beyond their noise.
    velocity_lag=1,  # s
    pose_latency=1,  # s
    marker_tilt=2,  # rad
)
