"""The flat messages between controller, tuner and vehicle. Recordings store them by field name."""

from __future__ import annotations

from enum import IntEnum

from ocp_ros.kernels.layout import Layout
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# Controller to tuner, every step: all that the step saw, used and commanded.
RECORD = Layout(
    sequence=1,
    time=1,
    position=3,
    velocity=3,
    quaternion_xyzw=4,
    body_rates=3,
    target_position=3,
    target_velocity=3,
    target_acceleration=3,
    target_jerk=3,
    target_heading=1,
    target_heading_rate=1,
    mode=1,  # A `Mode`.
    thrust=1,
    rate_command=3,
    heading_command=1,
    log_gains=len(GAIN_NAMES),  # In force at this step.
    wanted_log_gains=len(GAIN_NAMES),  # Where they are slewing to.
    epoch=1,  # Counts the times that a person or the guard has overruled the tuner.
    rollbacks=1,  # Counts the guard's share of those.
    integral=3,
    position_error=3,  # This field and the next four are what the policy was given.
    velocity_error=3,
    feed_force=3,
    feed_thrust=1,
    feed_rates=3,
    thrust_scale=1,  # Nominal over true mass, if the motors give what is asked of them.
    bias=3,  # m/s², world frame: mostly wind.
    drag=1,  # 1/s
    axial_drag=1,  # 1/s, more or less along the body's z axis.
    disturbance=3,  # m/s², world frame: what the slow part of the estimate leaves unexplained.
    forecast_force=3,  # What a forecast would add to the feed-forward, if fully trusted; zero without one.
    forecast_rate=3,
    confidence=2,  # In the forecast, horizontal and vertical: from 0 to 1.
    mass_ratio=1,  # This field and the next four are an onboard law's: its mass over the nominal one,
    attitude_integral=2,  # its attitude I over P gain, in xy and z,
    turn_integral=3,  # the integral of its attitude error,
    lead=1,  # the s by which its setpoint is sent early,
    probe=3,  # and the roll rate, pitch rate and thrust that the probe will add when it arrives.
    jumped=1,  # 1 where the state or the target moved further than a vehicle can.
    saturated=1,  # 1 while the thrust is at a limit.
    oscillation=1,  # The guard acts when this reaches 1.
    phase=1,  # This field and those below are filled in by `Flight`.
    lap=1,  # Laps flown since the entry ramp, with their fraction; negative off the trajectory.
    latency=1,  # s, from the state's arrival to its command; real-time flights only.
    # The state at the top is the best estimate. These are the measurements that it was made from.
    reported_position=3,
    reported_velocity=3,
    reported_quaternion_xyzw=4,
    specific_force=3,  # The accelerometer; zero without one.
    pose_time=1,  # When the latest pose arrived.
    pose_position=3,
    pose_quaternion_xyzw=4,  # Zero for a single marker.
    source=1,  # A `Source`: what the estimate's position rests on.
    pose_latency=1,  # s, as learned in flight.
    marker_tilt=2,  # rad about the body's x and y: the marker frame against the thrust axis.
    asked_position=3,  # The target before look-ahead shaped it. Errors are measured from here.
    target_snap=3,
    force=3,  # m/s², world frame: thrust and air over the last step, as the state estimator found them.
    velocity_lag=1,  # s by which the reported velocity trails, as learned in flight.
    tracked_height=1,  # m of the markers or the deck above the centre of mass, as learned in flight.
    cascade_speed=1,  # Below 1 while a large correction softens the horizontal gains.
    thrust_bend=1,  # Of the thrust's curve: 0 is a straight line.
    # The cascade's inner feedback: ω − ωᵈ and its slope in roll and pitch; (u, δξ) and their slope.
    rate_error=2,
    spin_error=2,
    feedback=3,
    feedback_slope=3,
    force_bandwidth=2,  # rad/s, horizontal and vertical: how fast the force estimate follows a gust.
    tilt_limited=1,  # 1 while the tilt that is wanted exceeds `safety.max_tilt`.
    strain=1,  # From 0 to 1, as the thrust stays at its limit.
    error_power=1,  # m²: the recent mean square of `position_error`.
    steady_thrust_scale=1,  # The thrust scale without its quick changes, which are gusts and saturation.
)

# Tuner to controller: whole gains, the identified loop, and what the tuner is doing.
UPDATE = Layout(
    version=1,
    epoch=1,  # Gains from an earlier epoch than the controller's are ignored.
    time=1,
    method=1,  # An index into `METHODS`.
    log_gains=len(GAIN_NAMES),
    delay=1,
    motor_lag=1,
    rate_gain=1,
    rate_damping=1,
    rate_integral=1,
    velocity_lag=1,
    rate_kick=1,
    measured=1,  # 1 once the loop above is known, and not just the profile's guess.
    probe=1,  # From 0 to 1: how strongly to excite the loop, to identify it.
    confidence=2,
    peak_sensitivity=4,  # Of the loops in `LOOPS`.
    activity=1,  # An `Activity`.
)
LOOP = UPDATE.span("delay", "rate_kick")
LOOPS = ("tilt", "yaw", "xy", "z")

# Controller to vehicle, under an onboard law: a full-state setpoint, and the parameters to fly it with.
SETPOINT = Layout(
    position=3, velocity=3, acceleration=3, log_gains=len(GAIN_NAMES), attitude_integral=2, mass_ratio=1
)


class Source(IntEnum):
    """What an estimated position rests on. Recordings store the numbers, so they never change."""

    REPORTED = 0  # The vehicle's own filter.
    POSES = 1  # Motion capture, fused on the host.


class Activity(IntEnum):
    """What the tuner is doing. Recordings store the numbers, so they never change."""

    WAITING = 0
    LEARNING = 1
    CONVERGED = 2
    FIXED = 3
    PAUSED = 4
    UNEXCITED = 5
    SATURATED = 6
    OSCILLATING = 7
    STALE = 8
    JUMPED = 9
    DIVERGING = 10
    OVERRULED = 11
    IDENTIFYING = 12
    STARVED = 13
    SLOW_RATE_LOOP = 14
    TILT_LIMITED = 15

    @property
    def sentence(self) -> str:
        """Say it, and why, in plain words."""
        return _SENTENCES[self]


_SENTENCES = {
    Activity.WAITING: "Waiting: gains are tuned only on the trajectory.",
    Activity.LEARNING: "Learning: the gains are moving towards a lower tracking error.",
    Activity.CONVERGED: "Converged: the gains have settled, and still follow any change.",
    Activity.FIXED: "Off: the gains are held fixed.",
    Activity.IDENTIFYING: "Measuring the delay and the motor lag, before any gain may rise.",
    Activity.PAUSED: "Paused by the user.",
    Activity.SLOW_RATE_LOOP: (
        "Settled, but limited by the vehicle's own rate loop, which is slow. Raise its gain on the vehicle."
    ),
    Activity.UNEXCITED: "Paused: a hover in still air says nothing about the gains. Fly a trajectory.",
    Activity.SATURATED: "Paused: the thrust is at its limit, where gains make no difference.",
    Activity.TILT_LIMITED: "Paused: the tilt is at `safety.max_tilt`, where gains make no difference.",
    Activity.OSCILLATING: "Paused: the vehicle is oscillating.",
    Activity.STALE: "Paused: states are arriving late or not at all.",
    Activity.STARVED: "Paused: the tuner cannot keep up with the controller. Free the processor.",
    Activity.JUMPED: "Paused: the state estimate or the target jumped.",
    Activity.DIVERGING: "Paused: the sensitivity grew, as it does near instability.",
    Activity.OVERRULED: "Paused: the gains were set by hand or rolled back, and are settling.",
}
