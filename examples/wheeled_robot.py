"""A two-wheeled robot that follows a figure-8, with slow motors and one wheel smaller than the other.

    ocp compare examples/wheeled_robot.py

wheeled_robot_node.py drives the same robot over ROS 2, beside the tuner node.
"""

import math

import casadi as ca
import numpy as np

import ocp_ros

DT = 0.02  # s
LAP = 1000  # Steps.

pose = ca.SX.sym("pose", 3)  # x, y, heading
speeds = ca.SX.sym("speeds", 2)  # Forward, turning.
target = ca.SX.sym("target", 3)
target_speeds = ca.SX.sym("target_speeds", 2)
command = ca.SX.sym("command", 2)
gains = ca.vertcat(*map(ca.SX.sym, ("along", "across", "heading")))

cos = ca.cos(pose[2])
sin = ca.sin(pose[2])
error = target - pose
along = cos * error[0] + sin * error[1]
across = cos * error[1] - sin * error[0]
correction = ca.vertcat(gains[0] * along, gains[1] * across + gains[2] * ca.sin(error[2]))
problem = ocp_ros.Problem(
    state=ca.vertcat(pose, speeds),
    action=command,
    parameters=gains,
    inputs=ca.vertcat(target, target_speeds),
    dynamics=ca.vertcat(
        pose + DT * ca.vertcat(cos * speeds[0], sin * speeds[0], speeds[1]),
        speeds + DT * (command - speeds) / 0.15,
    ),
    policy=target_speeds + correction,
    residuals=ca.vertcat(along, across, 0.03 * (command - target_speeds)),
    initial=[0.5, 2.0, 1.5],
    lower=0.1,
    upper=100,
    delay=2,
)


def figure_8(t, *_):
    """Return the target's pose and speeds."""
    rate = math.tau / (LAP * DT)
    phase = rate * DT * t
    vx = 2 * rate * math.cos(phase)
    vy = 2 * rate * math.cos(2 * phase)
    ax = -2 * rate**2 * math.sin(phase)
    ay = -4 * rate**2 * math.sin(2 * phase)
    speed = math.hypot(vx, vy)
    return 2 * math.sin(phase), math.sin(2 * phase), math.atan2(vy, vx), speed, (vx * ay - vy * ax) / speed**2


def plant(t, state, command, rng):
    x, y, heading, forward, turning = state
    wanted = 0.9 * command[0], command[1] + 0.15 * command[0]
    return (
        x + DT * forward * math.cos(heading),
        y + DT * forward * math.sin(heading),
        heading + DT * turning,
        forward + DT * (wanted[0] - forward) / 0.2 + 0.005 * rng.normal(),
        turning + DT * (wanted[1] - turning) / 0.2 + 0.02 * rng.normal(),
    )


START = np.array(figure_8(0))
robot = ocp_ros.Robot(problem, plant=plant, inputs=figure_8, start=START, steps=8 * LAP, period=DT)
