"""A controller of your own beside the tuner node. It drives wheeled_robot.py's simulated robot.

    python -m ocp_ros.nodes.robot_tuner --ros-args -p robot:=examples/wheeled_robot.py &
    python examples/wheeled_robot_node.py [LAPS] [TIMES_REAL_TIME]

The two topics are all that joins the nodes. A controller in C++ would do the same.
"""

import math
from collections import deque

import casadi as ca
import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.utilities import remove_ros_args
from std_msgs.msg import Float64MultiArray
from wheeled_robot import DT, LAP, START, figure_8, plant, problem


class Controller(Node):
    def __init__(self, speed):
        super().__init__("controller")
        self.policy = ca.Function(
            "policy", [problem.state, problem.inputs, problem.parameters], [problem.policy]
        )
        self.gains = problem.initial
        self.state = START
        self.t = 0
        self.errors = []
        self.in_transit = deque(np.zeros((problem.delay, 2)))
        self.rng = np.random.default_rng(0)

        self.steps = self.create_publisher(Float64MultiArray, "tuner/steps", 1000)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(Float64MultiArray, "tuner/parameters", self.take_gains, latched)
        self.create_timer(DT / speed, self.step)

    def take_gains(self, message):
        self.gains = message.data

    def step(self):
        target = figure_8(self.t)
        self.in_transit.append(self.policy(self.state, target, list(self.gains)).full().ravel())
        self.steps.publish(Float64MultiArray(data=[float(self.t), *self.state, *target, *self.gains]))

        self.errors.append(math.dist(self.state[:2], target[:2]))
        self.state = plant(self.t, self.state, self.in_transit.popleft(), self.rng)
        self.t += 1
        if self.t % LAP == 0:
            error = 100 * np.sqrt(np.mean(np.square(self.errors[-LAP:])))
            print(f"lap {self.t // LAP}: {error:.2f} cm, gains {np.round(self.gains, 1)}", flush=True)


def main(laps=6, speed=1):
    rclpy.init()
    node = Controller(speed)
    while node.t < laps * LAP:
        rclpy.spin_once(node)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*map(float, remove_ros_args()[1:]))
