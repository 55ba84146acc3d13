"""The firmware's Lee and Mellinger controllers, from their equations, in the cascade's ten gains.

With m the firmware's mass over the nominal one, and e the attitude error on SO(3):

    Lee         f = m (aᵈ + g − Kⁱ i − Kᵖ (p − pᵈ) − Kᵛ (v − vᵈ))      ωᵈ is the yaw rate alone
    Mellinger   f = m (aᵈ + g) − Kⁱ i − Kᵖ (p − pᵈ) − Kᵛ (v − vᵈ)      ωᵈ comes with the setpoint
    both        ξ = f · z_b        τ = Kʷ (ω_cmd − ω)        ω_cmd = ωᵈ − (Kʳ/Kʷ) (e + I ∫e)

They run on board, so the radio delays the setpoint and never the feedback.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.cascade import Action, least_thrust
from ocp_ros.quadrotor.control.feed_forward import feed_forward
from ocp_ros.quadrotor.control.probe import probe
from ocp_ros.quadrotor.law import CASCADE, CONSTANTS, Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import FeedForward, Gains
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.catalog.onboard import OWN_GAINS
from ocp_ros.settings.catalog.tuner import UNGUARDED

REFERENCE_RATE = 100.0  # 1/s: `Loop.rate_gain` is what the vehicle makes of this Kʷ.
MAX_COUNTS = 60_000  # The firmware caps a thrust setpoint here; `nominal.max_thrust` is what it gives.
_OVERDRIVE = 0xFFFF / MAX_COUNTS  # Its own controllers may use the motors' whole range.
_SATURATED_RATE = 130.0  # 1/s: the motors' largest angular acceleration, over a large rate error.
_SATURATED_LAG = 0.075  # s: gains that need quicker motors tip the vehicle over after a gap of the radio.
_SLOW_INTEGRAL = 0.3  # 1/s: enough to trim out a payload that is off centre.
_HORIZONTAL = [GAIN_NAMES.index(name) for name in OWN_GAINS]
_HEADING, _YAW_RATE = GAIN_NAMES.index("attitude_z"), GAIN_NAMES.index("rate_z")
_SAFE_HEADING_GAIN = 4.01  # 1/s: Kʳ/Kʷ
_SAME = 0.005  # Relative difference of a gain.
_TRIM_PULL = 0.3  # 1/s: how fast the reconstructed ∫e is corrected by the gyro.


@dataclass(frozen=True)
class OnboardLaw(Law):
    """One of the two laws."""

    lee: bool

    # The vehicle takes new gains only four times a second. It multiplies all that it has summed by a new
    # integral gain, so one that moved as fast as the others would jolt it.
    largest_step = np.array([0.01 if name.startswith("integral") else 0.06 for name in GAIN_NAMES])
    # With slow motors the stock gains have little margin. No estimator holds the position, so winning
    # all of that margin back would double the error in a wind.
    inherited = (1.5, 0.0, 1.5, 0.0)
    # It is the attitude loop that rings, and no estimator holds the position.
    back_off = (0.7, 0.75, 0.75, 0.45, 0.9)
    points = 96  # The rate loop's resonance is sharp.
    gust_weight = 1.6  # These gains will fly other trajectories, with no estimator and no more tuning.
    known = ("rate_damping", "rate_integral")  # They are parameters, which were read off the vehicle.
    uses_estimate = False

    @property
    def first_back_off(self) -> tuple[float, ...]:
        """Lee's Kᵖ is all that resists a wind, so it stays at first. Kᵛ makes up for the slower attitude."""
        return (0.7, 1.0, 1.1, 0.55, 0.9) if self.lee else self.back_off

    @property
    def tolerated_gaps(self) -> float:
        """A stale setpoint and the jump after it saturate a stiff Mellinger's torque, which costs thrust."""
        return super().tolerated_gaps if self.lee else 2

    def starting(self, config: Config) -> Array:
        """Mellinger's stock heading gain is unstable beyond 0.1 s of motor lag, which is not yet measured.

        It does nothing for the position, and a yaw oscillation takes the thrust away, so it starts at Lee's.
        """
        log_gains = super().starting(config)
        log_gains[_HEADING] = min(log_gains[_HEADING], log_gains[_YAW_RATE] + np.log(_SAFE_HEADING_GAIN))
        return log_gains

    def constants(self, config: Any) -> tuple[float, ...]:
        return tuple(CONSTANTS.pack(**{name: config[f"onboard.{name}"] for name in CONSTANTS.sizes}))

    def attitude_integral(self, flown: Array, constants: Sequence[float]) -> tuple[Any, float]:
        """Lee's stock I of 4.3 /s resonates just where a faster position loop needs its phase.

        So only the vehicle's own gains fly with its own I. Any others fly with a slow one.
        """
        known = CONSTANTS.split(constants)
        own = np.abs(np.log(flown[_HORIZONTAL].T / known.own_gains)).max(axis=-1).T < _SAME
        xy, z = known.attitude_integral
        return np.where(own, xy, min(xy, _SLOW_INTEGRAL)), z

    def stiffness(self, thrust_scale: float) -> float:
        return 1.0 if self.lee else thrust_scale

    def feedback(self, loop: Loop, rate_xy: Any) -> Loop:
        return loop._replace(delay=0.0, rate_gain=loop.rate_gain * rate_xy / REFERENCE_RATE)

    def weakest(self, loop: Loop) -> Loop:
        """Mellinger's D term allows a very stiff attitude loop, but only until the torque saturates."""
        if self.lee:
            return loop
        return loop._replace(
            rate_gain=np.minimum(loop.rate_gain, _SATURATED_RATE),
            motor_lag=max(loop.motor_lag, _SATURATED_LAG),
        )

    def policy(self, s: SimpleNamespace, feed: FeedForward) -> tuple[ca.SX, ca.SX]:
        """The same law, about a record. The state of ∫e is its departure from the record's."""
        x, record, filters = s.x, s.record, s.filters
        turn_integral = filters.recall("turn_integral", ca.DM.zeros(3))
        given = SimpleNamespace(
            **vars(record) | vars(x) | {"turn_integral": record.turn_integral + turn_integral}
        )
        thrust, rates, error = self._command(s.k, given, s.attitude, record.target_heading)
        filters.store("turn_integral", turn_integral + filters.dt * error)
        filters.store("integral", self._limited(x.integral + filters.dt * x.position_error, s.w.constants))
        return thrust * record.thrust_scale, rates

    def act(self, step: SimpleNamespace) -> Action:
        """Send the reference early by the radio's delay, and work out what the vehicle commands meanwhile."""
        filters, now, setup, ratio = step.filters, step.now, step.setup, step.k.attitude[0] / step.k.rate[0]
        unaided = step.forces._replace(bias=ca.DM.zeros(3), drag=0, axial_drag=0)
        feed = feed_forward(filters, now, step.rotation, unaided, None, step.period)
        rates, lift = ca.vertcat(feed.rates[:2], now.target_heading_rate), rotations.norm(feed.force)
        fields = self._reckon(step, feed.force, rates * rotations.UP if self.lee else rates)

        lead = step.loop.delay + step.period / 2  # A setpoint is held for a period.
        extra_thrust, extra_rates = probe(filters, step.tuner_alive * step.update.probe)
        shake = ca.cross(extra_rates, rotations.UP) * lift / ratio + extra_thrust * rotations.UP
        setpoint = SETPOINT.join(
            position=now.target_position + lead * (now.target_velocity + lead / 2 * now.target_acceleration),
            velocity=now.target_velocity + lead * (now.target_acceleration + lead / 2 * now.target_jerk),
            acceleration=now.target_acceleration + lead * now.target_jerk + step.rotation @ shake,
            log_gains=step.log_gains,
            attitude_integral=setup.attitude_integral,
            mass_ratio=setup.mass_ratio,
        )
        fields |= {
            "heading_command": now.target_heading + lead * now.target_heading_rate,
            "lead": step.loop.delay,
            "probe": ca.vertcat(extra_rates[:2], setup.mass_ratio * extra_thrust),
        }
        # A slow swing shows in the command and in the gyro, and the rate loop's ringing in the gyro alone.
        turning = (fields["rate_command"] + now.body_rates)[:2] / 2
        # With no rates fed forward, the tilt follows the reference through a lag of Kʷ/Kʳ.
        expected = filters.low_pass("followed", rates[:2], 1 / ratio) if self.lee else rates[:2]
        return Action(
            fields,
            motion=ca.vertcat(turning, fields["thrust"] / setup.mass_ratio),
            expected=ca.vertcat(expected, lift),
            outputs={
                "setpoint": setpoint,
                "setpoint_rates": rates + lead * filters.slope("turning", rates, step.period),
            },
        )

    def _reckon(self, step: SimpleNamespace, feed_force: ca.SX, feed_rates: ca.SX) -> dict[str, Any]:
        """Run the law on the reported state, and return what it was given and gave, as record fields."""
        filters, now, setup, k = step.filters, step.now, step.setup, step.k
        given = SimpleNamespace(
            integral=filters.recall("integral", ca.DM.zeros(3)),
            position_error=now.position - now.target_position,
            velocity_error=now.velocity - now.target_velocity,
            turn_integral=filters.recall("turn_integral", ca.DM.zeros(3)),
            feed_force=feed_force,
            feed_rates=feed_rates,
            attitude_integral=setup.attitude_integral,
            mass_ratio=setup.mass_ratio,
        )
        asked, rates, error = self._command(k, given, now.quaternion_xyzw, now.target_heading)
        thrust = policy.clip(asked, least_thrust(setup.most_thrust), _OVERDRIVE * setup.most_thrust)
        dt = step.airborne * filters.dt
        filters.store("integral", self._limited(given.integral + dt * given.position_error, setup.constants))
        # A sum of measured errors would drift. On average, the vehicle turns as it is commanded to.
        per_integral = k.attitude / k.rate * ca.fmax(setup.attitude_integral[[0, 0, 1]], 0.1)
        unmet = (rates - now.body_rates) / per_integral
        filters.store("turn_integral", given.turn_integral + dt * (error + _TRIM_PULL * unmet))
        saturated = ca.logic_or(thrust != asked, asked > setup.most_thrust)
        return vars(given) | {"thrust": thrust, "rate_command": rates, "saturated": saturated}

    def arrived(self, filters: Filters, record: SimpleNamespace, loop: Loop) -> tuple[ca.SX, ca.SX]:
        """Feedback acts all through the step. The probe is late; the reference, by the lead's error."""
        k, rotation = Gains.from_log(record.log_gains), rotations.matrix(record.quaternion_xyzw)
        pull = k.position * record.target_velocity + k.velocity * record.target_acceleration
        change = record.target_jerk + pull * self._weight(record.mass_ratio) / record.mass_ratio
        ahead = (record.lead - loop.delay) * rotation.T @ change
        turn = k.attitude[0] / k.rate[0] * ca.cross(rotations.UP, ahead) / rotations.norm(record.feed_force)
        # Mellinger's D term acts on the setpoint's rates too.
        turn += (record.lead - loop.delay + loop.rate_damping) * filters.slope(
            "turning", record.feed_rates, 0
        )
        now = ca.vertcat(record.rate_command[:2] + turn[:2], record.thrust + record.mass_ratio * ahead[2])
        late = filters.delay("probe_delay", filters.previous("probe", record.probe), loop.delay, 5)
        mean = (now + filters.previous("commands", now)) / 2 + late
        return mean[:2], mean[2]

    def _command(
        self, k: Gains, given: Any, attitude_xyzw: ca.SX, heading: ca.SX
    ) -> tuple[ca.SX, ca.SX, ca.SX]:
        """Return ξ, ω_cmd and e. What is `given` is named as a record's fields are."""
        feedback = policy.thrust_vector(k, given.integral, given.position_error, given.velocity_error, 0)
        force = given.mass_ratio * given.feed_force + self._weight(given.mass_ratio) * feedback
        up = force / rotations.norm(force)
        left = ca.cross(up, ca.vertcat(ca.cos(heading), ca.sin(heading), 0))
        left /= rotations.norm(left)
        rotation = rotations.matrix(attitude_xyzw)
        turn = ca.horzcat(ca.cross(left, up), left, up).T @ rotation
        error = ca.inv_skew(turn)  # ½ (R_dᵀR − RᵀR_d)^∨
        rates = policy.rate_command(
            k, error + given.attitude_integral[[0, 0, 1]] * given.turn_integral, given.feed_rates
        )
        return ca.dot(force, rotation[:, 2]), rates, error

    def _weight(self, mass_ratio: Any) -> Any:
        return mass_ratio if self.lee else 1.0

    def _limited(self, integral: ca.SX, constants: ca.SX) -> ca.SX:
        limit = constants[CONSTANTS.integral_limit][[0, 0, 1]]
        return integral if self.lee else policy.clip(integral, -limit, limit)  # Lee's limit does nothing.


LAWS = {"none": CASCADE, "lee": OnboardLaw(lee=True), "mellinger": OnboardLaw(lee=False)}


def check_method(config: Config) -> None:
    """Refuse the published tuners on board: their model is of the cascade."""
    if config["onboard.controller"] != "none" and (method := config["tuner.method"]) in UNGUARDED:
        raise InputError(f"tuner {method} cannot tune the firmware's controllers: use guarded, or fixed")
