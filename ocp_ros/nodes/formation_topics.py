"""The topics of a formation whose vehicles sit on different machines, and its plans as tables."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from std_msgs.msg import Float64, Float64MultiArray, String

from ocp_ros.fleet.planner import Plan
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.nodes.topics import Topic, latched, newest
from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET

# A row for each step of a plan. `issued` is that of its schedule, and `error` is the same in every row.
PLAN_FIELDS = Layout(issued=1, step=1, motion=6, error=3)
_LARGEST = 1e4  # m or m/s: no room is this large.

# From whoever leads the formation.
SCHEDULE = Topic(f"/{FLEET}/formation/schedule", String, latched(1))
# Schedules that were issued before this time are void. It is repeated, so its absence stops the formation.
VALID_FROM = Topic(f"/{FLEET}/formation/valid_from", Float64, newest())

# From each vehicle's planner, in its namespace. A lost plan is not sent again: the next is 0.2 s behind it.
PLAN = Topic("formation/plan", Float64MultiArray, newest(), PLAN_FIELDS)
PLANNER_CLOCK = Topic("formation/clock", Float64, newest())


def of_vehicle(name: str, topic: Topic) -> Topic:
    """Return a topic of another vehicle's namespace."""
    return replace(topic, name=f"/{name}/{topic.name}")


def plan_rows(plan: Plan, issued: float) -> Array:
    """Return a plan as rows of `PLAN_FIELDS`."""
    rows = np.empty((len(plan.motion), PLAN_FIELDS.size))
    rows[:, PLAN_FIELDS.issued] = issued
    rows[:, PLAN_FIELDS.step] = plan.first_step + np.arange(len(rows))
    rows[:, PLAN_FIELDS.motion] = plan.motion
    rows[:, PLAN_FIELDS.error] = plan.error
    return rows


def plan_from(rows: Array) -> tuple[Plan, float]:
    """Return a plan and when its schedule was issued, or raise InputError."""
    motion = rows[:, PLAN_FIELDS.motion]
    if not (np.isfinite(rows).all() and np.abs(motion).max() < _LARGEST):
        raise InputError(f"it holds a number that is not finite, or is over {_LARGEST:g}")
    first = PLAN_FIELDS.split(rows[0])
    return Plan(int(first.step), motion, first.error), float(first.issued)
