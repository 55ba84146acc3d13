"""What the firmware's Lee and Mellinger controllers share, from their equations, in the ten gains.

Each makes a thrust vector f of the position errors in its own way. Then, with e the attitude error on SO(3):

    ξ = f · z_b        τ = Kʷ (ω_cmd − ω)        ω_cmd = ωᵈ − (Kʳ/Kʷ) (e + I ∫e)

They run on board, so the radio delays the setpoint and never the feedback. The host runs the same law on the
reported state, to reconstruct the commands that it cannot see.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import casadi as ca
import numpy as np

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains, policy, rotations
from ocp_ros.quadrotor.control.feed_forward import feed_forward
from ocp_ros.quadrotor.control.probe import probe
from ocp_ros.quadrotor.laws.context import ModelContext, RecordedStep, StepContext
from ocp_ros.quadrotor.laws.full_state import FullState, ahead, without_jumps
from ocp_ros.quadrotor.laws.law import CONSTANTS, Action, Actuation, least_thrust
from ocp_ros.quadrotor.laws.limits import PerLoop, PerTerm, TuningLimits
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import Gains
from ocp_ros.quadrotor.records import RECORD, SETPOINT
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.catalog.onboard import OWN_GAINS

REFERENCE_RATE = 100.0  # 1/s: `Loop.rate_gain` is what the vehicle makes of this Kʷ.
FULL_SCALE = 0xFFFF  # Of a motor's command.
MAX_COUNTS = 60_000  # The firmware caps a thrust setpoint here; `nominal.max_thrust` is what it gives.
XYZ = [0, 0, 1]  # Spreads an (xy, z) pair over the three axes.

SHARED_LIMITS = TuningLimits(
    # The vehicle takes new gains only four times a second. It multiplies all that it has summed by a new
    # integral gain, so one that moved as fast as the others would jolt it.
    largest_step=PerTerm(integral=0.01, position=0.06, velocity=0.06, attitude=0.06, rate=0.06),
    # Every loop slows by the same fifth, Kʷ included, so that the position loop stays as well damped. With
    # Kʳ alone lowered, the attitude would lag until the position swung instead.
    back_off=PerTerm(integral=0.55, position=0.68, velocity=0.82, attitude=0.67, rate=0.8),
    # With slow motors the stock gains have little margin. Winning all of it back would double the
    # error in a wind.
    inherited_sensitivity=PerLoop(tilt=1.5, xy=1.5, z=1.5),
    # The rate loop's resonance is sharp.
    frequencies=576,
    # These gains will fly other trajectories, with no estimator and no more tuning.
    gust_weight=1.6,
    # The firmware aims the thrust along whatever force the feedback asks for, however small or downwards.
    # These keep over a third of the weight in that force, after a setpoint has stood still for 0.1 s at
    # 1 m/s, or with 0.4 m/s of error. More would tip the vehicle over on such a jolt.
    highest_gains=(("position_z", 60.0), ("velocity_z", 16.0)),
)

_OVERDRIVE = FULL_SCALE / MAX_COUNTS  # The firmware's own controllers may use the motors' whole range.
_SLOW_INTEGRAL = 0.3  # 1/s: enough for unequal motors. A load that is far off centre gets more.
_LEAST_INTEGRAL = 0.1  # 1/s: keeps a division finite where the attitude loop has no integral.
_SAFE_HEADING_GAIN = 4.01  # 1/s: Kʳ/Kʷ in yaw, just above Lee's stock value.
_SAME_GAIN = 0.005  # The relative difference below which a gain is still the vehicle's own.
_GYRO_CORRECTION = 0.3  # 1/s: how fast the gyro corrects the reconstructed ∫e.
_THRUST_PER_YAW_RATE = 1.5  # m/s² for each rad/s: a yaw swing of 0.8 rad/s counts as an oscillation.
_TWICE_AS_RESTLESS = 0.25  # rad of trim, at which a change of thrust by 10% swings the tilt by 0.5 rad/s.
_OWN_GAINS = [GAIN_NAMES.index(name) for name in OWN_GAINS]
_ATTITUDE_Z = GAIN_NAMES.index("attitude_z")
_RATE_Z = GAIN_NAMES.index("rate_z")


@dataclass(frozen=True)
class _LawInputs:
    """What the firmware's law works on, besides the attitude. Named as in `RECORD`."""

    integral: ca.SX
    position_error: ca.SX
    velocity_error: ca.SX
    turn_integral: ca.SX
    feed_force: ca.SX
    feed_rates: ca.SX
    attitude_integral: ca.SX
    mass_ratio: ca.SX


@dataclass(frozen=True)
class FirmwareLaw(ABC):
    """A `Law` that the firmware runs. The abstract methods are where Lee and Mellinger differ."""

    limits: TuningLimits
    runs_on_board: ClassVar[bool] = True
    # These two are parameters, which were read off the vehicle.
    known_loop_fields: ClassVar[tuple[str, ...]] = ("rate_damping", "rate_integral")

    @abstractmethod
    def stiffness(self, thrust_scale: float) -> float:
        """As in `Law`."""

    @abstractmethod
    def feedback_scale(self, mass_ratio: ca.SX) -> Any:
        """Return what the firmware multiplies its position feedback by."""

    @abstractmethod
    def limited_integral(self, integral: ca.SX, constants: ca.SX) -> ca.SX:
        """Return the position error's integral as the firmware keeps it."""

    @abstractmethod
    def fed_forward_rates(self, reference_rates: ca.SX) -> ca.SX:
        """Return ωᵈ, given the body rates that the reference needs."""

    @abstractmethod
    def expected_tilt_rates(self, step: StepContext, reference_rates: ca.SX) -> ca.SX:
        """Return the roll and pitch rates of a vehicle that follows the reference without oscillating."""

    def starting_log_gains(self, config: Config) -> Array:
        """Mellinger's stock heading gain is unstable beyond 0.1 s of motor lag, which is not yet measured.

        It does nothing for the position, and a yaw oscillation takes the thrust away, so it starts at Lee's.
        """
        log_gains = gains.starting(config)
        safe = log_gains[_RATE_Z] + np.log(_SAFE_HEADING_GAIN)
        log_gains[_ATTITUDE_Z] = min(log_gains[_ATTITUDE_Z], safe)
        return log_gains

    def constants(self, config: Mapping[str, Any], record: Array | None = None) -> tuple[float, ...]:
        """The slow integral is the one that is aimed for, or the one in the `record` if that is more."""
        slow_integral = min(config["onboard.attitude_integral"][0], _SLOW_INTEGRAL)
        if record is not None:
            slow_integral = max(slow_integral, round(record[RECORD.attitude_integral][0], 2))
        constants = CONSTANTS.pack(
            attitude_integral=config["onboard.attitude_integral"],
            own_gains=config["onboard.own_gains"],
            integral_limit=config["onboard.integral_limit"],
            slow_integral=slow_integral,
        )
        return tuple(constants)

    def attitude_integral(self, gains: Array, constants: Sequence[float]) -> tuple[Any, float]:
        """Lee's stock I of 4.3 /s resonates just where a faster position loop needs its phase.

        So only the vehicle's own gains fly with its own I. Any others fly with a slow one.
        """
        own_xy, own_z = constants[CONSTANTS.attitude_integral]
        ratios = gains[_OWN_GAINS].T / constants[CONSTANTS.own_gains]
        are_own = np.abs(np.log(ratios)).max(axis=-1).T < _SAME_GAIN
        return np.where(are_own, own_xy, constants[CONSTANTS.slow_integral]), own_z

    def feedback_loop(self, loop: Loop, rate_gain_xy: Any) -> Loop:
        return loop._replace(delay=0.0, rate_gain=loop.rate_gain * rate_gain_xy / REFERENCE_RATE)

    def act(self, step: StepContext) -> Action:
        """Send the reference early by the radio's delay, and work out what the vehicle commands meanwhile."""
        sample = step.sample
        mass_ratio = step.setup.mass_ratio
        no_forces = step.forces._replace(bias=ca.DM.zeros(3), drag=0, axial_drag=0)
        feed = feed_forward(step.filters, sample, step.rotation, no_forces, None, step.period)
        reference_rates = ca.vertcat(feed.rates[:2], sample.target_heading_rate)
        reference_thrust = rotations.norm(feed.force)

        # The firmware takes no rate command, so the probe is the acceleration that would make it ask for one.
        probe_thrust, probe_rates = probe(step.filters, step.probe_strength)
        probe_sideways = ca.cross(probe_rates, rotations.UP) * reference_thrust / tilt_bandwidth(step.gains)
        probe_acceleration = step.rotation @ (probe_sideways + probe_thrust * rotations.UP)

        lead = step.loop.delay + step.period / 2  # A setpoint is held for a period.
        sent, behind = without_jumps(step, ahead(step, lead, reference_rates, probe_acceleration))
        reconstructed, attitude_error = self._reconstruct(step, feed.force, reference_rates, behind)
        expected_rates = self.expected_tilt_rates(step, reference_rates)
        setpoint = SETPOINT.join(
            position=sent.position,
            velocity=sent.velocity,
            acceleration=sent.acceleration,
            log_gains=step.log_gains,
            attitude_integral=step.setup.attitude_integral,
            mass_ratio=mass_ratio,
        )
        return Action(
            record_fields={
                **reconstructed,
                "heading_command": sample.target_heading + lead * sample.target_heading_rate,
                "lead": step.loop.delay,
                "probe": ca.vertcat(probe_rates[:2], mass_ratio * probe_thrust),
            },
            motion=_watched_motion(step, reconstructed, expected_rates),
            expected_motion=ca.vertcat(expected_rates, reference_thrust),
            kernel_outputs={
                "setpoint": setpoint,
                "setpoint_rates": sent.body_rates,
                "tilt_error": attitude_error[:2],
            },
        )

    def model_policy(self, model: ModelContext) -> Actuation:
        """The same law, about a record. The model's state of ∫e is its departure from the record's."""
        filters = model.filters
        state = model.state
        record = model.record
        extra_turn_integral = filters.recall("turn_integral", ca.DM.zeros(3))
        inputs = _LawInputs(
            integral=state.integral,
            position_error=state.position_error,
            velocity_error=state.velocity_error,
            turn_integral=record.turn_integral + extra_turn_integral,
            feed_force=record.feed_force,
            feed_rates=record.feed_rates,
            attitude_integral=record.attitude_integral,
            mass_ratio=record.mass_ratio,
        )
        command, attitude_error = self._command(
            model.gains, inputs, model.quaternion_xyzw, record.target_heading
        )
        filters.store("turn_integral", extra_turn_integral + filters.dt * attitude_error)
        next_integral = state.integral + filters.dt * state.position_error
        filters.store("integral", self.limited_integral(next_integral, model.constants))
        return Actuation(command.thrust * record.thrust_scale, command.rates)

    def arrived_command(self, filters: Filters, record: RecordedStep, loop: Loop) -> Actuation:
        """Feedback acts all through the step. The probe is late; the reference, by the lead's error."""
        flown = Gains.from_log(record.log_gains)
        rotation = rotations.matrix(record.quaternion_xyzw)
        too_early = record.lead - loop.delay  # s

        # How fast the thrust vector would change if the setpoint moved on and the vehicle did not.
        feedback_slope = flown.position * record.target_velocity + flown.velocity * record.target_acceleration
        feedback_slope = feedback_slope * self.feedback_scale(record.mass_ratio) / record.mass_ratio
        extra_force = too_early * rotation.T @ (record.target_jerk + feedback_slope)  # Body frame.
        extra_rates = tilt_bandwidth(flown) * ca.cross(rotations.UP, extra_force)
        extra_rates /= rotations.norm(record.feed_force)
        # Mellinger's D term acts on the setpoint's rates too.
        extra_rates += (too_early + loop.rate_damping) * filters.slope("turning", record.feed_rates, 0)

        command = ca.vertcat(
            record.rate_command[:2] + extra_rates[:2],
            record.thrust + record.mass_ratio * extra_force[2],
        )
        sent_probe = filters.previous("probe", record.probe)
        arrived_probe = filters.delay("probe_delay", sent_probe, loop.delay, sections=5)
        mean = (command + filters.previous("commands", command)) / 2 + arrived_probe
        return Actuation(thrust=mean[2], rates=mean[:2])

    def _reconstruct(
        self, step: StepContext, feed_force: ca.SX, reference_rates: ca.SX, behind: FullState
    ) -> tuple[dict[str, Any], ca.SX]:
        """Run the law on the reported state. Return what it was given and gave, as record fields, and e.

        The vehicle's setpoint differs from the reference by `behind`.
        """
        filters = step.filters
        sample = step.sample
        setup = step.setup
        inputs = _LawInputs(
            integral=filters.recall("integral", ca.DM.zeros(3)),
            position_error=sample.position - (sample.target_position + behind.position),
            velocity_error=sample.velocity - (sample.target_velocity + behind.velocity),
            turn_integral=filters.recall("turn_integral", ca.DM.zeros(3)),
            feed_force=feed_force + behind.acceleration,
            feed_rates=self.fed_forward_rates(reference_rates + behind.body_rates),
            attitude_integral=setup.attitude_integral,
            mass_ratio=setup.mass_ratio,
        )
        command, attitude_error = self._command(
            step.gains, inputs, sample.quaternion_xyzw, sample.target_heading
        )
        thrust = policy.clip(command.thrust, least_thrust(setup.most_thrust), _OVERDRIVE * setup.most_thrust)

        time_aloft = step.airborne * filters.dt
        next_integral = inputs.integral + time_aloft * inputs.position_error
        filters.store("integral", self.limited_integral(next_integral, setup.constants))
        # A sum of measured errors would drift. On average the vehicle turns as it is commanded to, so what is
        # kept is the firmware's sum without the part that holds a steady load.
        integral_gain = ca.fmax(setup.attitude_integral[XYZ], _LEAST_INTEGRAL)
        drift = (command.rates - sample.body_rates) / (step.gains.attitude / step.gains.rate * integral_gain)
        corrected_error = attitude_error + _GYRO_CORRECTION * drift
        filters.store("turn_integral", inputs.turn_integral + time_aloft * corrected_error)

        saturated = ca.logic_or(thrust != command.thrust, command.thrust > setup.most_thrust)
        outputs = {"thrust": thrust, "rate_command": command.rates, "saturated": saturated}
        return vars(inputs) | outputs, attitude_error

    def _command(
        self, flown: Gains, inputs: _LawInputs, quaternion_xyzw: ca.SX, heading: ca.SX
    ) -> tuple[Actuation, ca.SX]:
        """Return ξ and ω_cmd, and the attitude error e."""
        feedback = policy.thrust_vector(
            flown, inputs.integral, inputs.position_error, inputs.velocity_error, 0
        )
        force = inputs.mass_ratio * inputs.feed_force + self.feedback_scale(inputs.mass_ratio) * feedback
        up = force / rotations.norm(force)
        left = ca.cross(up, ca.vertcat(ca.cos(heading), ca.sin(heading), 0))
        left /= rotations.norm(left)
        wanted_rotation = ca.horzcat(ca.cross(left, up), left, up)
        rotation = rotations.matrix(quaternion_xyzw)
        attitude_error = ca.inv_skew(wanted_rotation.T @ rotation)  # ½ (R_dᵀR − RᵀR_d)^∨
        trim = inputs.attitude_integral[XYZ] * inputs.turn_integral
        rates = policy.rate_command(flown, attitude_error + trim, inputs.feed_rates)
        return Actuation(ca.dot(force, rotation[:, 2]), rates), attitude_error


def _watched_motion(step: StepContext, reconstructed: Mapping[str, Any], expected_rates: ca.SX) -> ca.SX:
    """Return the roll rate, pitch rate and thrust in which the oscillation monitor counts swings."""
    sample = step.sample
    # A slow swing shows in the command and in the gyro, and the rate loop's ringing in the gyro alone.
    tilt_rates = (reconstructed["rate_command"] + sample.body_rates)[:2] / 2
    # Under an off-centre load every change of thrust is a torque too. Those swings are no instability.
    trim = step.setup.constants[CONSTANTS.trim_torque] / step.gains.attitude[0]
    tilt_rates = expected_rates + (tilt_rates - expected_rates) / (1 + trim / _TWICE_AS_RESTLESS)
    # A swing in yaw saturates the motors, and so shows as a loss of height.
    yaw_swing = sample.body_rates[2] - sample.target_heading_rate
    thrust = reconstructed["thrust"] / step.setup.mass_ratio + _THRUST_PER_YAW_RATE * yaw_swing
    return ca.vertcat(tilt_rates, thrust)


def tilt_bandwidth(flown: Gains) -> ca.SX:
    """Kʳ/Kʷ in roll and pitch (1/s)."""
    return flown.attitude[0] / flown.rate[0]
