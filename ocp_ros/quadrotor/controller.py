"""The controller: safe alone, and never waiting for the tuner."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.control.foresight import Foresight
from ocp_ros.quadrotor.control.guard import CALM, LOOK_EVERY, Guard
from ocp_ros.quadrotor.control.step import ANSWER, SAMPLE, SETUP, control_kernel
from ocp_ros.quadrotor.estimation.forces import UNKNOWNS
from ocp_ros.quadrotor.law import CASCADE, Law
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
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.catalog.tuner import METHODS, UNGUARDED

_TIMING = UPDATE.span("delay", "measured")
_SETTLE = 0.6  # s for new gains to calm the vehicle, before the guard acts again.
_HASTE = 10.0  # Times the slew limit: for a rollback, and for the published tuners, which had none.
_PROBATION = 15.0  # s for which gains set by hand are guarded under any tuner.


class Controller:
    """Turns states into commands, and owns the gains in force, the force estimate and the guard."""

    def __init__(self, config: Config, law: Law = CASCADE) -> None:
        kernel = self._kernel = control_kernel(config["estimator.method"], law).copy()
        self._run, self._answer = kernel.run, kernel["answer"]
        self._sample, self._setup = kernel["sample"], kernel["setup"]
        self._fields = tuple(
            self._sample[getattr(SAMPLE, name)] for name, size in SAMPLE.sizes.items() if size > 1
        )
        self._rates = kernel["record"][RECORD.rate_command]
        self.record, self.config = kernel["record"], config
        self.events: deque[Event] = deque(maxlen=1000)

        self._start = law.starting(config)
        self._guard = Guard(self._start, law)
        self._method = config["tuner.method"]
        self.record[RECORD.log_gains] = self._setup[SETUP.wanted_log_gains] = self._start
        self._setup[SETUP.period] = 1 / config["nominal.rate"]
        self._setup[SETUP.most_thrust] = config["nominal.max_thrust"] / config["nominal.mass"]
        self._setup[SETUP.most_rate] = config["nominal.max_body_rate"]
        self._setup[SETUP.constants] = law.constants(config)
        kernel["update"][LOOP] = Loop.nominal(config)
        self._looked = self._retreated = self._set_by_hand = -math.inf
        self._foresight = Foresight(config["controller.forecast"], self._setup[SETUP.forecast])
        self._aim(self._start)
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
        self.record[RECORD.bias] = self.record[RECORD.integral] = 0
        self._command = Command(min(self.hover_thrust, self._setup[SETUP.most_thrust]), np.zeros(3))

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture."""
        self._pose = pose

    def step(self, state: State, reference: Reference, mode: Mode = Mode.LEARNING) -> Command:
        """Answer one state. One that is not finite, or is out of order, gets the last command again."""
        if self._foresight.active:
            self._foresight.advance(state.time, self.record, self._kernel["update"])
        sample = self._sample
        position, velocity, attitude, rates, target, target_velocity, acceleration, jerk = self._fields
        try:
            position[...], velocity[...] = state.position, state.velocity
            attitude[...], rates[...] = state.quaternion_xyzw, state.body_rates
            target[...], target_velocity[...] = reference.position, reference.velocity
            acceleration[...], jerk[...] = reference.acceleration, reference.jerk
        except ValueError:
            check_shapes(state, reference)
            raise
        sample[SAMPLE.target_heading] = reference.heading
        sample[SAMPLE.target_heading_rate] = reference.heading_rate
        sample[SAMPLE.time], sample[SAMPLE.mode] = state.time, int(mode)
        self._run()
        accepted, thrust, heading, rate_xy, rate_z, _, _ = self._answer.tolist()
        if accepted:
            self._command = Command(thrust, self._rates.copy(), heading, (rate_xy, rate_z), state.time)
            if abs(state.time - self._looked) >= LOOK_EVERY or self.record[RECORD.oscillation] >= 1:
                self._watch(state.time, mode)
        return self._command

    def lift(self, command: Command, thrust: float) -> Command:
        """Return one of its commands with another thrust, for leaving the floor."""
        return replace(command, thrust=thrust)

    def receive(self, update: Array) -> None:
        """Take the tuner's model and, unless someone has overruled it since, its gains."""
        loop = Loop(*update[LOOP].tolist())
        physical = (
            loop.rate_gain >= 1
            and min(loop.delay, loop.motor_lag, loop.rate_integral, loop.velocity_lag) >= 0
        )
        if not (physical and update.dot(update) < 1e24 and 0 <= update[UPDATE.method] < len(METHODS)):
            return
        held = self._kernel["update"]
        best = (held if held[UPDATE.measured] > update[UPDATE.measured] else update)[_TIMING].copy()
        held[:], held[_TIMING] = update, best  # A restarted tuner knows less than the last one did.
        self._method = METHODS[int(update[UPDATE.method])]
        if update[UPDATE.epoch] == self._setup[SETUP.epoch]:
            time = self.record[RECORD.time]
            hurried = self._unguarded(time) or abs(time - self._retreated) < _SETTLE
            self._aim(update[UPDATE.log_gains], _HASTE if hurried else 1.0)

    def expect(self, forecast: Forecast) -> None:
        """Take a forecast of the disturbance, in place of the last. It should reach half a second ahead."""
        self._foresight.expect(forecast)

    def set_gains(self, values: Mapping[str, float]) -> None:
        """Set some gains by hand. They are slewed to, guarded, and the tuner's new starting point."""
        checked = self.config.replace({f"gains.{name}": value for name, value in values.items()})
        wanted = self._setup[SETUP.wanted_log_gains].copy()
        for name in values:
            wanted[GAIN_NAMES.index(name)] = math.log(checked[f"gains.{name}"])
        self._set_by_hand = self.record[RECORD.time]
        self._setup[SETUP.epoch] += 1
        self._aim(wanted)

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
        if changed:
            self.set_gains(changed)
        self._aim(self._setup[SETUP.wanted_log_gains])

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
        now = RECORD.split(self.record)
        lift = GRAVITY - now.bias[2] - self.gains["integral_z"] * now.integral[2]
        return float(lift / now.thrust_scale)

    def _aim(self, log_gains: Array, haste: float = 1.0) -> None:
        setup, comparing = self._setup, self.config["controller.compare"]
        setup[SETUP.wanted_log_gains] = wanted = np.minimum(np.maximum(log_gains, gains.LOWER), gains.UPPER)
        setup[SETUP.goal_log_gains] = self._start if comparing else wanted
        setup[SETUP.slew], setup[SETUP.may_learn] = haste * self.config["controller.gain_slew"], not comparing

    def _unguarded(self, time: float) -> bool:
        return self._method in UNGUARDED and abs(time - self._set_by_hand) > _PROBATION

    def _watch(self, time: float, mode: Mode) -> None:
        self._looked = time
        log_gains, level = self.record[RECORD.log_gains], self.record[RECORD.oscillation]
        self._guard.look(log_gains, level, mode != Mode.GROUNDED)
        if level < 1 or abs(time - self._retreated) < _SETTLE or self._unguarded(time):
            return
        self._retreated = time
        answer = ANSWER.split(self._answer)
        # One shakes the other, so the first to raise the alarm need not be the cause.
        swinging = (bool(answer.tilt_oscillation >= CALM), bool(answer.thrust_oscillation >= CALM))
        if (retreat := self._guard.retreat(log_gains, swinging, self._method == "guarded")) is None:
            return
        self._kernel["restart_monitor"][0] = 1
        self._setup[SETUP.epoch] += 1
        self._setup[SETUP.rollbacks] += 1
        self._aim(retreat[0], _HASTE)
        what = " and ".join(name for name, swings in zip(("tilt", "thrust"), swinging, strict=True) if swings)
        self.events.append(
            Event(time, "guard", "rollback", f"The {what} oscillated, so the guard went to {retreat[1]}.")
        )
