"""Nonlinear model-predictive control of thrust and body rates, with a force observer.

At each state it takes one Gauss-Newton step, a real-time iteration, on

    Σ |p − pᵈ|² + |Δω_cmd|² g² / (ω₁⁸ δ²) + |ΔT_cmd|² / (ω₂⁶ δ²)

over the next 0.6 s, within the limits on both commands. δ is the period, and ω₁ and ω₂ are the bandwidths
that these weights give in a hover. The prediction holds the commands still on their way, the motors' lag,
the rate loop, the markers' height, and the observer's mass, drag and force.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.signals import GRAVITY, Command, State
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.smoother import linear_algebra
from ocp_sim.rivals import actuation as linear
from ocp_sim.rivals.actuation import GYRO, Actuation
from ocp_sim.rivals.observer import ESTIMATE, ForceObserver

HORIZON = 0.6  # s

_NODES = 14  # The commands are straight lines between this many, which are closest together at the start.
_THRUST = 0  # The columns of a plan: thrust, then roll and pitch rates.
_RATES = slice(1, 3)
_LEAST_THRUST_SHARE = 0.15  # Of the largest command: below this the motors could give no torque.
_HEADING_GAIN = 8.0  # 1/s. The heading is held by a loop of its own, since it hardly moves the position.
_MOST_ACTIVE_SETS = 8  # The limits that bind are usually found in one or two.
_LONGEST_GAP = 25  # Periods without a state that the observer predicts across.
_RATE_GAIN_Z = 30.0  # 1/s, for a vehicle that takes its rate gains from the command.


@dataclass(frozen=True)
class MpcTuning:
    """What is left to choose."""

    tilt_bandwidth: float = 15.5  # ω₁, rad/s
    thrust_bandwidth: float = 22.0  # ω₂, rad/s
    force_drift: float = 1.0  # m/s² in √s: how quickly the observer expects the force to change.
    # rad/s: a limit of its own. It has no model of the motors' saturation, which larger rates can bring on.
    most_rate: float = math.inf


class NonlinearMpc:
    """Call `step` for each state. To let another controller fly, call `observe` and `sent` instead."""

    def __init__(self, actuation: Actuation, tuning: MpcTuning) -> None:
        self._actuation = actuation
        self._tuning = tuning
        self._motors = linear.motors(actuation)
        self._rate_loop = linear.rate_loop(actuation)
        self._gyro_gain = linear.gyro_gain(self._rate_loop, actuation.period)
        self._horizon = _Horizon(actuation, tuning, self._motors, self._rate_loop)
        self._observer: ForceObserver | None = None
        self._time = math.nan
        self._attitude = np.array([0.0, 0.0, 0.0, 1.0])
        self._axis = np.array([0.0, 0.0, 1.0])
        self._yaw_rate = 0.0
        self._thrust = np.array([GRAVITY])
        self._rates = np.zeros((4, 2))  # The rate loop's state, for roll and pitch.
        hover = [GRAVITY, 0.0, 0.0]
        self._queue = np.tile(hover, (actuation.queue_length + 1, 1))  # Commands sent, oldest first.

    def step(self, state: State, reference: Path) -> Command:
        """Return the command for a state, as `Autopilot` does."""
        self.observe(state)
        command = self.plan(reference.points_at)
        self.sent(command)
        return command

    def observe(self, state: State) -> None:
        """Bring the observers up to a state."""
        period = self._actuation.period
        self._attitude = np.asarray(state.quaternion_xyzw) / np.linalg.norm(state.quaternion_xyzw)
        x, y, z, w = self._attitude
        axis = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        position, velocity = self._centre_of_mass(state, axis)
        if self._observer is None:
            self._observer = ForceObserver(position, velocity, self._tuning.force_drift)
        else:
            elapsed = state.time - self._time
            periods = min(max(round(elapsed / period), 1), _LONGEST_GAP)
            impulse = 0.0
            for count in range(periods):
                if count:  # A state was lost, so the vehicle kept its last command.
                    self._push(self._queue[-1].copy())
                self._thrust, part = self._motors.step(self._thrust, self._queue[:2, _THRUST])
                self._rates, _ = self._rate_loop.step(self._rates, self._queue[:2, _RATES])
                impulse += float(part)
            self._observer.predict(impulse / (periods * period), (self._axis + axis) / 2, periods * period)
            self._observer.correct(position, velocity)
        self._rates += np.outer(self._gyro_gain, np.asarray(state.body_rates)[:2] - self._rates[GYRO])
        self._time = state.time
        self._axis = axis
        self._yaw_rate = state.body_rates[2]

    def plan(self, points_at: Callable[[Array], Array]) -> Command:
        """Return the command for the last state. `points_at(times)` gives rows of (x, y, z, heading)."""
        assert self._observer is not None, "`observe` comes first"
        asked = points_at(self._time + self._horizon.times)
        thrust, roll_rate, pitch_rate = self._horizon.improve(
            self._observer.estimate,
            self._attitude,
            self._yaw_rate,
            np.concatenate([self._thrust, self._queue[1:, _THRUST]]),
            np.vstack([self._rates, self._queue[1:, _RATES]]),
            asked[:, :3],
        )
        x, y, z, w = self._attitude
        turn = math.remainder(asked[0, 3] - 2 * math.atan2(z, w), math.tau)
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        yaw_rate = _HEADING_GAIN * turn + (asked[1, 3] - asked[0, 3]) / self._actuation.period
        rate_gains = (self._actuation.rate_gain, _RATE_GAIN_Z)
        return Command(thrust, (roll_rate, pitch_rate, yaw_rate), yaw + turn, rate_gains, self._time)

    def sent(self, command: Command) -> None:
        """Take note of the command that answered the last state."""
        self._push(np.array([command.thrust, *command.body_rates[:2]]))

    def _centre_of_mass(self, state: State, axis: Array) -> tuple[Array, Array]:
        """Return its position and velocity, from those of the tracked point that is up the thrust `axis`."""
        x, y, z, w = self._attitude
        forward = np.array([1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)])
        left = np.array([2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)])
        roll_rate, pitch_rate, _ = state.body_rates
        height = self._actuation.tracked_height
        swing = pitch_rate * forward - roll_rate * left
        return state.position - height * axis, state.velocity - height * swing

    def _push(self, command: Array) -> None:
        self._queue[:-1] = self._queue[1:]
        self._queue[-1] = command


class _Horizon:
    """The plan, and the step that improves it."""

    def __init__(
        self, actuation: Actuation, tuning: MpcTuning, motors: linear.Sampled, rate_loop: linear.Sampled
    ) -> None:
        period = actuation.period
        planned = round(HORIZON / period)
        steps = planned + actuation.queue_length - 1
        self.times = period * np.arange(1, steps + 1)
        self._period = period
        self._rollout = _rollout_kernel(steps).copy()
        self._rollout["period"][0] = period
        self._rollout["height"][0] = actuation.tracked_height

        shares = np.linspace(0, 1, _NODES)
        nodes = (_NODES - 1) * shares + (planned - _NODES) * shares**2
        self._next_plan = _interpolation(nodes + 1, nodes)
        from_nodes = _interpolation(np.arange(planned, dtype=float), nodes)
        # Each step's mean thrust and its rotation are linear in what is known, and in the plan.
        commands = actuation.queue_length + planned
        thrust = motors.response(steps, commands) / period
        rotation = rate_loop.response(steps, commands)
        self._thrust_known = thrust[:, :-planned]
        self._thrust_planned = thrust[:, -planned:] @ from_nodes
        self._rotation_known = rotation[:, :-planned]
        self._rotation_planned = rotation[:, -planned:] @ from_nodes

        steps_before = np.subtract.outer(np.arange(steps), np.arange(steps))
        self._to_middle = (steps_before > 0) + np.eye(steps) / 2  # Sums up to the middle of each step.
        self._integrate_twice = period**2 * np.maximum(steps_before + 0.5, 0)

        changes = np.diff(from_nodes, axis=0, prepend=0)  # The first is from the last command sent.
        rate_weight = GRAVITY**2 / tuning.tilt_bandwidth**8
        self._weights = np.array([1 / tuning.thrust_bandwidth**6, rate_weight, rate_weight]) / period**2
        self._smoothness = np.kron(np.diag(self._weights), changes.T @ changes)
        most_rate = min(actuation.most_rate, tuning.most_rate)
        self._low = np.repeat([_LEAST_THRUST_SHARE * actuation.most_thrust, -most_rate, -most_rate], _NODES)
        self._high = np.repeat([actuation.most_thrust, most_rate, most_rate], _NODES)
        self._plan = np.tile([GRAVITY, 0.0, 0.0], (_NODES, 1))

    def improve(
        self, estimate: Array, attitude: Array, yaw_rate: float, thrusts: Array, rates: Array, asked: Array
    ) -> list[float]:
        """Return the first command of a better plan.

        `thrusts` and `rates` are the actuators' states, followed by the commands that are on their way.
        """
        plan = self._next_plan @ self._plan
        rollout = self._rollout
        rollout["estimate"][:] = estimate
        rollout["attitude"][:] = attitude
        rollout["yaw_rate"][0] = yaw_rate
        rollout["thrust"][:] = self._thrust_known @ thrusts + self._thrust_planned @ plan[:, _THRUST]
        rollout["rotation"].T[:] = self._rotation_known @ rates + self._rotation_planned @ plan[:, _RATES]
        rollout.run()

        jacobian = self._jacobian()
        flat = plan.T.ravel()
        gradient = jacobian.T @ (rollout["position"].T - asked).ravel() + self._smoothness @ flat
        gradient[::_NODES] -= self._weights * (thrusts[-1], *rates[-1])
        hessian = jacobian.T @ jacobian + self._smoothness
        flat = flat + _boxed_step(hessian, gradient, self._low - flat, self._high - flat)
        self._plan = flat.reshape(3, _NODES).T
        return self._plan[0].tolist()

    def _jacobian(self) -> Array:
        """Return how the tracked point's positions [step, axis] change with the plan [command, node].

        A small turn in one step tilts the thrust of all later ones. Drag's share in the changes is left out.
        """
        rollout = self._rollout
        steps = len(self.times)
        body_axes = rollout["body_xy"].T.reshape(steps, 2, 3).transpose(0, 2, 1)
        turns = body_axes[..., None] * self._rotation_planned[:, None, None]
        tilts = (self._to_middle @ turns.reshape(steps, -1)).reshape(steps, 3, -1)
        by_rates = rollout["by_tilt"].T.reshape(steps, 3, 3).transpose(0, 2, 1) @ tilts
        by_thrust = rollout["by_thrust"].T[..., None] * self._thrust_planned[:, None]
        accelerations = np.concatenate([by_thrust, by_rates], axis=2)
        jacobian = (self._integrate_twice @ accelerations.reshape(steps, -1)).reshape(steps, 3, -1)
        jacobian[..., _NODES:] += rollout["swing"].T.reshape(steps, 3, 3).transpose(0, 2, 1) @ tilts
        return jacobian.reshape(3 * steps, -1)


@functools.cache
def _rollout_kernel(steps: int) -> Kernel:
    """Predict the rigid body from each step's mean thrust and its rotation in roll and pitch."""
    motion = ca.SX.sym("motion", 10)
    position, velocity, attitude = ca.vertsplit(motion, [0, 3, 6, 10])
    thrust = ca.SX.sym("thrust")
    rotation = ca.SX.sym("rotation", 2)
    yaw_rate = ca.SX.sym("yaw_rate")
    period = ca.SX.sym("period")
    height = ca.SX.sym("height")
    estimate = ca.SX.sym("estimate", ESTIMATE.size)
    model = ESTIMATE.split(estimate)

    quarter_turn = ca.vertcat(rotation, yaw_rate * period) / 4
    half_step = ca.vertcat(quarter_turn, 1) / ca.sqrt(1 + ca.sumsqr(quarter_turn))
    halfway = rotations.multiply(attitude, half_step)
    axes = rotations.matrix(halfway)
    lift = model.scale * thrust + model.bend * thrust * (thrust / GRAVITY - 1)
    along_axis = lift - model.axial_drag * ca.dot(axes[:, 2], velocity)
    acceleration = along_axis * axes[:, 2] - model.drag * velocity + model.force - GRAVITY * rotations.UP
    next_motion = ca.vertcat(
        position + period * (velocity + period * acceleration / 2),
        velocity + period * acceleration,
        rotations.multiply(halfway, half_step),
    )
    results = [
        next_motion,
        next_motion[:3] + height * axes[:, 2],
        ca.vec(-ca.skew(height * axes[:, 2])),
        ca.vec(axes[:, :2]),
        ca.vec(-ca.skew(along_axis * axes[:, 2])),
        ca.jacobian(acceleration, thrust),
    ]
    arguments = [motion, thrust, rotation, yaw_rate, period, height, estimate]
    one_step = ca.Function("step", arguments, [ca.densify(each) for each in results])

    shapes = {
        "estimate": (ESTIMATE.size, 1),
        "attitude": (4, 1),
        "yaw_rate": (1, 1),
        "period": (1, 1),
        "height": (1, 1),
        "thrust": (steps, 1),
        "rotation": (2, steps),
    }
    given = {name: ca.MX.sym(name, *shape) for name, shape in shapes.items()}
    _, *predicted = one_step.mapaccum("rollout", steps, {"base": steps})(
        ca.vertcat(given["estimate"][ESTIMATE.span("position", "velocity")], given["attitude"]),
        given["thrust"].T,
        given["rotation"],
        given["yaw_rate"],
        given["period"],
        given["height"],
        given["estimate"],
    )
    names = ("position", "swing", "body_xy", "by_tilt", "by_thrust")
    return Kernel("rival_rollout", given, dict(zip(names, predicted, strict=True)))


def _interpolation(places: Array, nodes: Array) -> Array:
    """Return the matrix that takes values at `nodes` to straight lines' values at `places`."""
    return np.column_stack([np.interp(places, nodes, unit) for unit in np.eye(len(nodes))])


def _boxed_step(hessian: Array, gradient: Array, low: Array, high: Array) -> Array:
    """Minimise ½ xᵀHx + g·x between `low` and `high`, by the primal-dual active-set method."""
    step = np.zeros_like(gradient)
    at_low = (low >= 0) & (gradient > 0)
    at_high = (high <= 0) & (gradient < 0)
    for _ in range(_MOST_ACTIVE_SETS):
        free = ~(at_low | at_high)
        step = np.where(at_low, low, np.where(at_high, high, 0.0))
        if free.any():
            pull = -(gradient + hessian @ step)[free]
            step[free] = linear_algebra().lapack.dposv(hessian[free][:, free], pull)[1]
        slope = gradient + hessian @ step
        now_low = np.where(free, step < low, at_low & (slope > 0))
        now_high = np.where(free, step > high, at_high & (slope < 0))
        if (now_low == at_low).all() and (now_high == at_high).all():
            break
        at_low = now_low
        at_high = now_high
    return np.clip(step, low, high)
