"""What the controller is told about its vehicle. The defaults describe `cf21_upgrade`."""

from ocp_ros.settings.catalog.controller import CASCADE_GAIN_NAMES
from ocp_ros.settings.setting import Setting

SETTINGS = (
    Setting("nominal.name", "cf21_upgrade", "The vehicle's name, which saved gains carry."),
    Setting(
        "nominal.mass", 0.039, "Mass without payload; thrust commands are divided by it.", "kg", 0.005, 50
    ),
    Setting("nominal.payload", 0.0, "Payload that the user has announced.", "kg", 0, 50),
    Setting("nominal.max_thrust", 0.66, "Largest total thrust that can be commanded.", "N", 0.05, 2000),
    Setting("nominal.thrust_scale", 1.0, "Thrust obtained per thrust commanded: a first guess.", "", 0.3, 3),
    Setting("nominal.drag", 0.0, "Linear drag per unit mass: a first guess.", "1/s", 0, 3),
    Setting("nominal.rate", 100.0, "Rate of states and commands.", "Hz", 25, 2000),
    Setting(
        "nominal.rate_loop",
        "firmware",
        "Who closes the body-rate loop: the firmware's PID, or equation 5.20 with the tuned rate gains.",
        choices=("firmware", "ideal"),
    ),
    Setting("nominal.delay", 0.02, "Delay from state to motors, both ways: a first guess.", "s", 0, 0.08),
    Setting("nominal.motor_lag", 0.072, "Time constant of the motors: a first guess.", "s", 0, 0.3),
    Setting("nominal.rate_gain", 100.0, "The firmware's rate P gain: a first guess.", "1/s", 4, 600),
    Setting("nominal.rate_damping", 0.01, "The firmware's rate D gain over its P gain.", "s", 0, 0.05),
    Setting("nominal.rate_integral", 2.0, "The firmware's rate I gain over its P gain.", "1/s", 0, 6),
    Setting("nominal.max_body_rate", 10.0, "Largest body rate that is commanded.", "rad/s", 1, 35),
    Setting(
        "nominal.tunable",
        CASCADE_GAIN_NAMES[:7],
        "Those of the thesis's gains that act on this vehicle.",
        choices=CASCADE_GAIN_NAMES,
    ),
)
