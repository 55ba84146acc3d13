"""Settings of the cascade controller and its force estimator."""

from ocp_ros.settings.setting import Setting

# In the thesis's order. The defaults are a Crazyflie's; the ranges are also the tuners' bounds.
CASCADE_GAINS = (
    Setting("gains.integral_xy", 0.5, "Horizontal integral gain.", "1/s³", 0.02, 60, live=True),
    Setting("gains.integral_z", 0.5, "Vertical integral gain.", "1/s³", 0.02, 120, live=True),
    Setting("gains.position_xy", 4.0, "Horizontal position gain.", "1/s²", 0.4, 150, live=True),
    Setting("gains.position_z", 8.0, "Vertical position gain.", "1/s²", 0.8, 300, live=True),
    Setting("gains.velocity_xy", 3.0, "Horizontal velocity gain.", "1/s", 0.3, 40, live=True),
    Setting("gains.velocity_z", 4.5, "Vertical velocity gain.", "1/s", 0.45, 60, live=True),
    Setting(
        "gains.attitude_xy", 1662.5, "Tilt gain; over rate_xy, rate per angle.", "1/s²", 40, 12000, live=True
    ),
    Setting(
        "gains.attitude_z", 118.8, "Heading gain; over rate_z, rate per angle.", "1/s²", 11, 2000, live=True
    ),
    Setting("gains.rate_xy", 237.5, "Roll and pitch rate gain.", "1/s", 20, 600, live=True),
    Setting("gains.rate_z", 29.7, "Yaw rate gain.", "1/s", 2.5, 200, live=True),
)
# Beyond the thesis. Each adds nothing at 1, and the firmware's own controllers have none of them.
INNER_GAINS = (
    Setting(
        "gains.rate_feedback", 1.0, "Feedback on the roll and pitch rates; 1 is none.", "", 1, 8, live=True
    ),
    Setting("gains.spin_feedback", 1.0, "Feedback on their acceleration; 1 is none.", "", 1, 5, live=True),
    Setting("gains.thrust_feedback", 1.0, "Feedback on the lagging thrust; 1 is none.", "", 1, 3, live=True),
)
GAINS = (*CASCADE_GAINS, *INNER_GAINS)
GAIN_NAMES = tuple(setting.name.removeprefix("gains.") for setting in GAINS)
CASCADE_GAIN_NAMES = GAIN_NAMES[: len(CASCADE_GAINS)]
INNER_GAIN_NAMES = GAIN_NAMES[len(CASCADE_GAINS) :]

SETTINGS = (
    *GAINS,
    Setting("controller.gain_scale", 1.0, "Multiplies the starting gains, not their bounds.", "", 0.1, 5),
    Setting("controller.gain_slew", 1.5, "Fastest change of a gain's logarithm.", "1/s", 0.05, 10, live=True),
    Setting("controller.compare", False, "Fly the starting gains, keeping the tuned ones.", live=True),
    Setting(
        "controller.forecast",
        "topic",
        "Where a forecast of the disturbance comes from: whoever sends one, earlier laps, or nowhere.",
        choices=("topic", "lap", "none"),
        live=True,
    ),
    Setting(
        "estimator.method",
        "kalman",
        "How thrust scale, bias force and drag are estimated; `none` also turns off their feed-forward.",
        choices=("kalman", "gradient", "none"),
    ),
)
