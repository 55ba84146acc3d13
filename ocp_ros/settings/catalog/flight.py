"""Settings of the flight phases and the failsafes."""

from ocp_ros.settings.setting import Setting

SETTINGS = (
    Setting(
        "flight.duration",
        0.0,
        "Time on the trajectory after the entry ramp; 0 flies until told to land.",
        "s",
        0,
        86_400,
        live=True,
    ),
    Setting("flight.auto_take_off", False, "Take off once, as soon as the preflight checks pass."),
    Setting("flight.auto_tune", False, "Make the automatic flight a tuning flight."),
    Setting(
        "flight.tune_on_trajectory",
        False,
        "Fly a tuning flight on `trajectory.name`, in place of its own figure-8.",
    ),
    Setting("flight.height", 1.2, "Height of the hover point above the take-off point.", "m", 0.2, 100),
    Setting(
        "safety.space",
        (4.0, 4.0, 2.5),
        "The fence: a box of this size in x, y and z, with the take-off point in the middle of its floor.",
        "m",
        0.6,
        1000,
    ),
    Setting("safety.max_error", 1.5, "Tracking error at which the vehicle lands.", "m", 0.05, 100, live=True),
    Setting("safety.max_tilt", 1.2, "Tilt at which the vehicle lands.", "rad", 0.3, 1.5, live=True),
    Setting("safety.max_jump", 0.25, "Jump of the position at which it lands.", "m", 0.05, 10, live=True),
    Setting("safety.min_battery", 3.0, "Voltage under load at which it lands.", "V", 0, 60, live=True),
    Setting("safety.take_off_battery", 3.7, "Least voltage at rest for a take-off.", "V", 0, 60, live=True),
    Setting(
        "safety.timeout",
        0.4,
        "Time without states, commands or motion capture at which the vehicle descends blind.",
        "s",
        0.1,
        10,
    ),
)
