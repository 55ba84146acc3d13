"""The simulator's truth, which no controller may read. The defaults describe `cf21_upgrade` in still air."""

from ocp_ros.settings import Setting

_ZERO = (0.0, 0.0, 0.0)

FILTERED = ("mocap", "lighthouse", "flow")  # The kinds of sensing that go through the firmware's filter.

_AIRFRAME = (
    Setting("plant.mass", 0.039, "True mass without payload.", "kg", 0.005, 50),
    Setting("plant.inertia", (16.8e-6, 16.8e-6, 29.8e-6), "Principal moments of inertia.", "kg·m²", 1e-7, 10),
    Setting("plant.arm", 0.046, "Distance from the centre to a motor.", "m", 0.01, 2),
    Setting("plant.motor_thrust", 0.18, "One motor's thrust at full scale.", "N", 0.01, 600),
    Setting("plant.motor_torque", 0.0052, "One motor's yaw torque per thrust.", "m", 1e-4, 0.1),
    Setting("plant.motor_lag", 0.086, "Time constant of the rotors' speed.", "s", 0, 0.5),
    Setting("plant.thrust_scale", 1.0, "Thrust obtained per thrust asked.", "", 0, 3, live=True),
    Setting("plant.drag", (0.0156, 0.0156, 0.0219), "Linear drag along the body's axes.", "N·s/m", 0, 100),
    Setting("plant.panel", 0.0, "Drag that a panel adds along the body's x and y.", "N·s/m", 0, 100),
    Setting("plant.rate_pid", (250.0, 500.0, 2.5), "The firmware's roll and pitch rate PID.", "", 0, 50_000),
    Setting("plant.yaw_rate_pid", (120.0, 16.7, 0.0), "The firmware's yaw rate PID.", "", 0, 50_000),
    Setting(
        "plant.firmware",
        "fitting",
        "The firmware's build: the one for these motors, or the released binary, made for standard ones.",
        choices=("fitting", "released"),
    ),
    Setting("plant.payload", 0.0, "Mass that the vehicle carries.", "kg", 0, 50, live=True),
    Setting("plant.payload_offset", _ZERO, "Where the payload is, in the body frame.", "m", -1, 1, live=True),
    Setting("plant.payload_drop", 0.0, "When the payload falls off; 0 is never.", "s", 0, 1e6, live=True),
    Setting("plant.string", 0.0, "Length of the payload's string; 0 fixes it to the body.", "m", 0, 5),
    Setting("plant.battery", 1.0, "Share of a full charge at the start.", "", 0, 1, live=True),
    Setting("plant.endurance", 420.0, "How long a full charge holds a hover with no payload.", "s", 1, 1e6),
    Setting("plant.battery_reserve", 0.4, "Charge at which draining stops, for long flights.", "", 0, 1),
    Setting("plant.battery_sag", 0.45, "Fall of the battery's voltage at full thrust.", "V", 0, 1.5),
    Setting("plant.thrust_fade", 0.03, "Thrust lost per volt, in spite of compensation.", "1/V", 0, 0.6),
    Setting(
        "plant.start", (0.0, 0.0, 0.0), "Where it starts, motors off. The floor is z = 0.", "m", -1000, 1000
    ),
    Setting("plant.heading", 0.0, "Starting heading.", "rad", -6.3, 6.3),
    Setting("plant.crash_speed", 2.0, "Hitting the floor faster than this is a crash.", "m/s", 0.1, 100),
)

_FLAWS = (
    Setting(
        "plant.flaws",
        "auto",
        "Whether the eight flaws below act. `auto` is `all`, but `none` for `clean` and `realistic`.",
        choices=("auto", "all", "none"),
    ),
    Setting("plant.thrust_curve", 0.3, "Share of the thrust that goes as the command squared.", "", -0.5, 1),
    Setting("plant.motor_spread", 0.03, "How far the outlying motors are from the mean thrust.", "", 0, 0.3),
    Setting("plant.lag_asymmetry", 0.2, "How much shorter the motors' lag is up than down.", "", -1, 0.9),
    Setting("plant.ground_effect", 0.15, "Thrust gained on the floor; half of it an arm higher.", "", 0, 1),
    Setting("plant.marker_height", 0.015, "Markers or deck, over the centre of mass.", "m", -1, 1),
    Setting("plant.imu_height", 0.005, "The IMU, over the centre of mass.", "m", -1, 1),
    Setting("plant.accelerometer_offset", 0.05, "Accelerometer's bias: RMS of each axis.", "m/s²", 0, 2),
    Setting("plant.gyro_offset", 0.001, "Gyro's bias after calibration: RMS of each axis.", "rad/s", 0, 0.1),
)

_AIR = (
    Setting("plant.wind", _ZERO, "Steady wind, in the world frame.", "m/s", -20, 20, live=True),
    Setting("plant.gust", 0.0, "RMS of gusts along x and y; half of it along z.", "m/s", 0, 10, live=True),
    Setting("plant.gust_time", 1.0, "Correlation time of the gusts.", "s", 0.05, 60),
    Setting("plant.fan", _ZERO, "The fans' wind while they run.", "m/s", -20, 20, live=True),
    Setting("plant.fan_toggle", 0.0, "Time that the fans stay off, then on; 0 is always on.", "s", 0, 3600),
    Setting("plant.fan_lag", 0.5, "Time constant of the fans as they start and stop.", "s", 0.001, 60),
    Setting("plant.fan_radius", 0.0, "Radius of the fans' jet; 0 fills the room.", "m", 0, 100, live=True),
    Setting("plant.fan_center", (0.0, 0.0, 1.0), "A point on the jet's axis.", "m", -1000, 1000, live=True),
    Setting(
        "plant.forecast",
        "none",
        "The wind's forecast: the truth, another seed's gusts, the truth negated, or the truth 1 s too late.",
        choices=("none", "good", "useless", "reversed", "late"),
        live=True,
    ),
    Setting(
        "plant.forecast_spoiled", (0.0, 0.0), "Times between which it is useless.", "s", 0, 1e6, live=True
    ),
)

_SENSING = (
    Setting(
        "plant.sensing",
        "mocap",
        "`mocap`, `lighthouse` and `flow` feed the firmware's Kalman filter. `clean` is the truth with small "
        "white noise. `realistic` adds to that quantisation, attitude bias, velocity lag, stamp jitter, "
        "jitter and loss, each at a typical value unless it is set.",
        choices=(*FILTERED, "clean", "realistic"),
    ),
    Setting("plant.noise", 1.0, "Multiplies the white noise of every sensor.", "", 0, 50, live=True),
    Setting("plant.quantised", False, "Round states as the firmware's compressed log does."),
    Setting("plant.attitude_bias", 0.0, "Error of the tilt, under `clean` or `realistic`.", "rad", 0, 0.2),
    Setting("plant.velocity_lag", 0.0, "Lag of the velocity, under `clean` or `realistic`.", "s", 0, 0.3),
    Setting("plant.position_offset", _ZERO, "Error of the estimated position.", "m", -100, 100, live=True),
    Setting("plant.stamp_jitter", 0.0, "Largest error of a state's time stamp.", "s", 0, 0.02),
    Setting("plant.accelerometer", True, "Whether states carry the accelerometer's reading."),
)

_POSITIONING = (
    Setting("plant.markers", "body", "What motion capture tracks.", choices=("body", "single")),
    Setting("plant.marker_tilt", 0.013, "Tilt of the markers' frame against the thrust.", "rad", 0, 0.3),
    Setting("plant.pose_rate", 100.0, "Frames a second of motion capture.", "Hz", 5, 500),
    Setting("plant.pose_latency", 0.005, "Mean time from a frame to its pose.", "s", 0, 0.2, live=True),
    Setting("plant.pose_jitter", 0.001, "The random part of that time: its mean.", "s", 0, 0.05, live=True),
    Setting("plant.lighthouse_warp", 0.0, "RMS of its error over the room; 0.02 is usual.", "m", 0, 0.2),
    Setting("plant.flow_scale", 1.02, "Flow that the deck measures per true flow.", "", 0.5, 1.5),
    Setting(
        "plant.occlusion_rate", 0.0, "How often positioning is lost, on average.", "1/s", 0, 5, live=True
    ),
    Setting("plant.occlusion", 0.15, "How long positioning stays lost.", "s", 0, 1e6, live=True),
)

_FILTER = (
    Setting(
        "plant.filter_position_std", 0.01, "`locSrv.extPosStdDev` at the start.", "m", 1e-5, 1, live=True
    ),
    Setting("plant.filter_attitude_std", 0.0045, "`locSrv.extQuatStdDev`.", "rad", 1e-5, 1, live=True),
    Setting("plant.filter_noise", (0.5, 1.0), "`kalman.pNAcc_xy` and `_z`.", "m/s²", 0, 100, live=True),
    Setting("plant.filter_drag", _ZERO, "`kalman.dragB_x`, `_y` and `_z`.", "1/s", 0, 10, live=True),
)

_LINK = (
    Setting("plant.delay", 0.024, "Mean delay from state to motors, both ways.", "s", 0, 0.5, live=True),
    Setting("plant.jitter", 0.0, "The random part of the delay: its mean, each way.", "s", 0, 0.05),
    Setting("plant.loss", 0.0, "Share of packets that is lost, each way.", "", 0, 1, live=True),
    Setting("plant.gap_rate", 0.0, "How often the link falls silent, on average.", "1/s", 0, 5, live=True),
    Setting("plant.gap", 0.1, "How long the link stays silent.", "s", 0, 60, live=True),
    Setting(
        "plant.stall_rate", 0.0, "How often the radio stalls; NanoBench's is 0.9.", "1/s", 0, 5, live=True
    ),
    Setting("plant.stall", 0.06, "How long a stall holds packets back.", "s", 0, 60, live=True),
)

_CHANGE = (
    Setting("plant.change_time", 0.0, "When the two changes below come; 0 is never.", "s", 0, 1e6, live=True),
    Setting("plant.added_delay", 0.0, "What is then added to `plant.delay`.", "s", 0, 0.5, live=True),
    Setting("plant.added_lag", 0.0, "The share by which `plant.motor_lag` then grows.", "", 0, 5, live=True),
)

SETTINGS = (*_AIRFRAME, *_FLAWS, *_AIR, *_SENSING, *_POSITIONING, *_FILTER, *_LINK, *_CHANGE)
FLAWS = tuple(setting.name for setting in _FLAWS[1:])

# What `plant.sensing: realistic` gives to each of these settings that is left at zero.
REALISTIC = {
    "plant.quantised": True,
    "plant.attitude_bias": 0.01,
    "plant.velocity_lag": 0.015,
    "plant.stamp_jitter": 0.002,
    "plant.jitter": 0.001,
    "plant.loss": 0.01,
}
