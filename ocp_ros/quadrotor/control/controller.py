"""The controller: safe alone, and never waiting for the tuner."""

from __future__ import annotations

import math
import struct
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.kernel import compiling_in_parallel
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.control.foresight import Foresight
from ocp_ros.quadrotor.control.guard import CALM, LOOK_EVERY, Guard
from ocp_ros.quadrotor.control.step import ANSWER, SETUP, TARGET, control_kernel
from ocp_ros.quadrotor.estimation.forces import UNKNOWNS
from ocp_ros.quadrotor.estimation.samples import REPORT, THRUST_MODEL
from ocp_ros.quadrotor.estimation.state_estimator import StateEstimator
from ocp_ros.quadrotor.estimation.timing import LARGEST_VALUE, LATEST_TIME, LEAST_QUATERNION, physical
from ocp_ros.quadrotor.laws import CASCADE
from ocp_ros.quadrotor.laws.cascade import most_slope
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE
from ocp_ros.quadrotor.signals import (
    GRAVITY,
    Command,
    Event,
    Forecast,
    Mode,
    Pose,
    Reference,
    State,
    check_shapes,
)
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED

_IDENTIFIED = UPDATE.span("delay", "measured")
_LARGEST_UPDATE = 1e12  # Of its norm, which its time dominates. NaN fails the same comparison.
_GROUNDED = int(Mode.GROUNDED)  # A plain number compares faster than an enumeration.
_SETTLE = 0.6  # s for new gains to calm the vehicle, before the guard acts again.
_FAST_SLEW = 10.0  # Times the slew limit: for a rollback, and for the published tuners, which had none.
_PROBATION = 15.0  # s for which gains set by hand are guarded under any tuner.
_COMPLAINT_INTERVAL = 5.0  # s of flight between two events about bad input.
# The last five fields of `TARGET`, which one call writes in a fifth of the time of five.
_TARGET_SCALARS = struct.Struct("5d")
_TARGET_SCALARS_OFFSET = 8 * TARGET.heading


class Controller:
    """Turns states into commands, and owns the gains in force, the estimators and the guard.

    It alone writes `record`, which describes its latest step.
    """

    @compiling_in_parallel()
    def __init__(self, config: Config, law: Law = CASCADE, start: Array | None = None) -> None:
        """`start` holds log gains to begin with, in place of those of the settings."""
        self.config = config
        self.events: deque[Event] = deque(maxlen=1000)

        self._kernel = control_kernel(config["estimator.method"], law).copy()
        self._estimator = StateEstimator(config)
        self._kernel.share(
            estimate=self._estimator.estimate,
            report=self._estimator.report,
            pose=self._estimator.pose,
            model=self._estimator.model,
        )
        self.record = self._kernel["record"]
        self._setup = self._kernel["setup"]
        self._update = self._kernel["update"]
        # `step` runs on every state, so its views of the kernel's buffers are made once.
        self._answer = self._kernel["answer"]
        self._target = self._kernel["target"]
        self._target_bytes = self._target.data
        self._target_views = TARGET.split(self._target)
        self._rate_command = self.record[RECORD.rate_command]

        self._start = law.starting_log_gains(config) if start is None else start
        self._guard = Guard(self._start, law.limits)
        self._method = config["tuner.method"]
        self.accepted = False  # Whether the latest state was answered.
        self._last_complaint = -math.inf
        self._last_look = -math.inf
        self._last_rollback = -math.inf
        self._last_set_by_hand = -math.inf
        self._foresight = Foresight(config["controller.forecast"], self._setup[SETUP.forecast])

        self.record[RECORD.log_gains] = self._start
        self._setup[SETUP.period] = 1 / config["nominal.rate"]
        self._setup[SETUP.most_thrust] = config["nominal.max_thrust"] / config["nominal.mass"]
        self._setup[SETUP.most_rate] = config["nominal.max_body_rate"]
        self._setup[SETUP.most_slope] = most_slope(config)
        self._setup[SETUP.constants] = law.constants(config)
        self._update[LOOP] = Loop.nominal(config)
        self._slew_to(self._start)
        self.reset()

    def reset(self, thrust_scale: float | None = None) -> None:
        """Start the integrator, the filters and the force estimate anew. The gains stay."""
        nominal = self.config.section("nominal")
        if thrust_scale is None:
            thrust_scale = nominal["thrust_scale"] * nominal["mass"] / (nominal["mass"] + nominal["payload"])
        drag = 0.0 if self.config["estimator.method"] == "none" else nominal["drag"]
        self._setup[SETUP.first_guess] = UNKNOWNS.pack(thrust_scale=thrust_scale, drag=drag)
        self._kernel["fresh"][0] = 1
        self.record[RECORD.thrust_scale] = thrust_scale
        self.record[RECORD.bias] = 0
        self.record[RECORD.integral] = 0
        self._command = Command(min(self.hover_thrust, self._setup[SETUP.most_thrust]), np.zeros(3))
        self._estimator.model[:] = THRUST_MODEL.pack(
            thrust=self._command.thrust, thrust_scale=thrust_scale, drag=drag, loop=self.loop
        )

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture."""
        self._estimator.observe(pose)

    def step(self, state: State, reference: Reference, mode: Mode = Mode.LEARNING) -> Command:
        """Answer one state. One that is not finite, or is out of order, gets the last command again."""
        if self._foresight.active:
            self._foresight.advance(state.time, self.record, self._update)
        self._write_target(reference, mode)
        if not math.hypot(*self._target.tolist()) < LARGEST_VALUE:
            self._refuse("The reference holds a value that is not finite, or is absurdly large.")
            self._target.fill(0.0)  # A snap that is no longer given must not linger.
            return self._command
        self._estimator.step(state, mode != _GROUNDED)
        self._kernel.run()
        accepted, thrust, heading, rate_xy, rate_z, tilt_level, thrust_level = self._answer.tolist()
        self.accepted = accepted == 1
        if accepted:
            self._command = Command(thrust, self._rate_command.copy(), heading, (rate_xy, rate_z), state.time)
            if abs(state.time - self._last_look) >= LOOK_EVERY or tilt_level >= 1 or thrust_level >= 1:
                self._consult_guard(state.time, mode)
        else:
            self._explain_refusal(state)
        return self._command

    def annotate(self, phase: int, lap: float, command: Command | None = None) -> None:
        """Record the flight's phase and lap, and a `command` that was sent in place of this step's own."""
        record = self.record
        record[RECORD.phase] = phase
        record[RECORD.lap] = lap
        if command is not None:
            record[RECORD.thrust] = command.thrust
            record[RECORD.rate_command] = command.body_rates
            self._estimator.model[THRUST_MODEL.thrust] = command.thrust

    def note_latency(self, seconds: float) -> None:
        """Record how long after its state's arrival this step's command went out."""
        self.record[RECORD.latency] = seconds

    def lift(self, command: Command, thrust: float) -> Command:
        """Return one of its commands with another thrust, for leaving the floor."""
        return replace(command, thrust=thrust)

    def receive(self, update: Array) -> None:
        """Take the tuner's model and, unless someone has overruled it since, its gains."""
        loop = Loop(*update[LOOP].tolist())
        least_time = min(loop.delay, loop.motor_lag, loop.rate_integral, loop.velocity_lag)
        physical = loop.rate_gain >= 1 and least_time >= 0
        finite = update.dot(update) < _LARGEST_UPDATE**2
        if not (physical and finite and 0 <= update.item(UPDATE.method) < len(METHODS)):
            return
        held = self._update
        if held.item(UPDATE.measured) > update.item(UPDATE.measured):
            # A restarted tuner knows less than the last one did.
            update = update.copy()
            update[_IDENTIFIED] = held[_IDENTIFIED]
        held[:] = update
        self._method = METHODS[int(update.item(UPDATE.method))]
        if update.item(UPDATE.epoch) == self._setup.item(SETUP.epoch):
            time = self.record.item(RECORD.time)
            hurried = self._unguarded(time) or abs(time - self._last_rollback) < _SETTLE
            self._slew_to(update[UPDATE.log_gains], _FAST_SLEW if hurried else 1.0)

    def expect(self, forecast: Forecast) -> None:
        """Take a forecast of the disturbance, in place of the last. It should reach half a second ahead."""
        self._foresight.expect(forecast)

    def set_gains(self, values: Mapping[str, float]) -> None:
        """Set some gains by hand. They are slewed to, guarded, and the tuner's new starting point."""
        checked = self.config.replace({f"gains.{name}": value for name, value in values.items()})
        wanted = self._setup[SETUP.wanted_log_gains].copy()
        for name in values:
            wanted[GAIN_NAMES.index(name)] = math.log(checked[f"gains.{name}"])
        self._last_set_by_hand = self.record[RECORD.time]
        self._guard.start_watching_anew()
        self._setup[SETUP.epoch] += 1
        self._slew_to(wanted)

    def fall_back(self, out_of_control: bool) -> None:
        """Take note of a failsafe. If the gains may be its cause, go to the last that flew well."""
        if out_of_control:
            self.set_gains(self.good_gains)

    def configure(self, config: Config) -> None:
        """Take new values of the live settings."""
        changed = {
            name: gain
            for name, gain in config.section("gains").items()
            if gain != self.config[f"gains.{name}"]
        }
        if config["controller.forecast"] != self._foresight.source:
            self._foresight = Foresight(config["controller.forecast"], self._setup[SETUP.forecast])
        self.config = config
        self._setup[SETUP.most_slope] = most_slope(config)
        if changed:
            self.set_gains(changed)
        self._slew_to(self._setup[SETUP.wanted_log_gains])

    @property
    def estimate(self) -> State | None:
        """The best estimate of the latest state, or None if that was refused."""
        return self._estimator.state if self.accepted else None

    @property
    def loop(self) -> Loop:
        """The delay and the lags that the commands allow for."""
        return Loop(*self._update[LOOP].tolist())

    @property
    def gains(self) -> dict[str, float]:
        """The gains in force."""
        return gains.by_name(self.record[RECORD.log_gains])

    @property
    def start_gains(self) -> dict[str, float]:
        """The gains that the flight began with."""
        return gains.by_name(self._start)

    @property
    def good_gains(self) -> dict[str, float]:
        """The last gains that flew well, or else `safe_start`."""
        return self.safe_start if self._guard.good is None else gains.by_name(self._guard.good)

    @property
    def safe_start(self) -> dict[str, float]:
        """The starting gains, but no higher than the guard has had to lower them to."""
        lowered = self._guard.lowered
        return gains.by_name(self._start if lowered is None else np.minimum(self._start, lowered))

    @property
    def hover_thrust(self) -> float:
        """The thrust command that holds the vehicle's weight, as far as is known now (m/s²)."""
        record = RECORD.split(self.record)
        lift = GRAVITY - record.bias[2] - self.gains["integral_z"] * record.integral[2]
        return float(lift / record.thrust_scale)

    def _write_target(self, reference: Reference, mode: Mode) -> None:
        views = self._target_views
        snap = reference.snap
        asked = reference.asked
        try:
            views.position[...] = reference.position
            views.velocity[...] = reference.velocity
            views.acceleration[...] = reference.acceleration
            views.jerk[...] = reference.jerk
            if snap is not None:
                views.snap[...] = snap
            if asked is not None:
                views.asked[...] = asked
        except ValueError:
            check_shapes(reference)
            raise
        scalars = (reference.heading, reference.heading_rate, snap is not None, asked is not None, mode)
        _TARGET_SCALARS.pack_into(self._target_bytes, _TARGET_SCALARS_OFFSET, *scalars)

    def _explain_refusal(self, state: State) -> None:
        """A late or repeated state is routine. Anything else would otherwise go unnoticed."""
        if math.isfinite(state.time) and abs(state.time) >= LATEST_TIME:
            cause = f"State.time is {state.time:g}, which is no time in seconds: is it in nanoseconds?"
            if not self.record[RECORD.sequence]:  # In flight, one bad stamp must not stop the controller.
                raise InputError(cause)
            self._refuse(cause)
        elif not (math.isfinite(state.time) and physical(REPORT.split(self._estimator.report))):
            self._refuse("The state holds a value that is not finite, or is absurdly large.")
        elif math.hypot(*state.quaternion_xyzw) <= LEAST_QUATERNION:
            self._refuse("The state's quaternion is no rotation.")

    def _refuse(self, cause: str) -> None:
        self.accepted = False
        time = self.record.item(RECORD.time)
        if abs(time - self._last_complaint) > _COMPLAINT_INTERVAL:
            self._last_complaint = time
            self.events.append(Event(time, "controller", "refused", f"{cause} The last command stands."))

    def _slew_to(self, log_gains: Array, speed_up: float = 1.0) -> None:
        """Head for these gains, `speed_up` times faster than the slew limit."""
        comparing = self.config["controller.compare"]
        wanted = np.minimum(np.maximum(log_gains, gains.LOWER), gains.UPPER)
        self._setup[SETUP.wanted_log_gains] = wanted
        self._setup[SETUP.goal_log_gains] = self._start if comparing else wanted
        self._setup[SETUP.slew] = speed_up * self.config["controller.gain_slew"]
        self._setup[SETUP.may_learn] = not comparing

    def _on_probation(self, time: float) -> bool:
        return abs(time - self._last_set_by_hand) <= _PROBATION

    def _unguarded(self, time: float) -> bool:
        return self._method in UNGUARDED and not self._on_probation(time)

    def _consult_guard(self, time: float, mode: Mode) -> None:
        self._last_look = time
        level = self.record[RECORD.oscillation]
        # An instability can take seconds to show, so gains on probation have not flown well yet.
        if not self._on_probation(time):
            self._guard.look(self.record[RECORD.log_gains], level, airborne=mode != Mode.GROUNDED)
        settling = abs(time - self._last_rollback) < _SETTLE
        if level >= 1 and not settling and not self._unguarded(time):
            self._roll_back(time)

    def _roll_back(self, time: float) -> None:
        self._last_rollback = time
        # One shakes the other, so the first to raise the alarm need not be the cause.
        tilt = bool(self._answer[ANSWER.tilt_oscillation] >= CALM)
        thrust = bool(self._answer[ANSWER.thrust_oscillation] >= CALM)
        may_back_off = self._method == "guarded"
        if may_back_off and not self._on_probation(time):
            self._guard.forget_stiffer(self.record[RECORD.log_gains])
        rollback = self._guard.retreat(self.record[RECORD.log_gains], tilt, thrust, may_back_off)
        if rollback is None:
            return
        self._kernel["restart_monitor"][0] = 1
        self._setup[SETUP.epoch] += 1
        self._setup[SETUP.rollbacks] += 1
        self._slew_to(rollback.log_gains, _FAST_SLEW)
        what = " and ".join(name for name, oscillates in (("tilt", tilt), ("thrust", thrust)) if oscillates)
        message = f"The {what} oscillated, so the guard went to {rollback.description}."
        self.events.append(Event(time, "guard", "rollback", message))
