"""Settings for tuning what runs on the vehicle: one of the firmware's controllers, and its Kalman filter."""

from ocp_ros.settings.setting import Setting

CONTROLLERS = ("lee", "mellinger")
OWN_GAINS = ("position_xy", "velocity_xy", "attitude_xy")

SETTINGS = (
    Setting(
        "onboard.controller",
        "none",
        "The firmware's controller to fly and tune, in place of the cascade over the radio.",
        choices=("none", *CONTROLLERS),
    ),
    Setting(
        "onboard.attitude_integral", (0.0, 0.0), "Its attitude I over P gain, in xy and z.", "1/s", 0, 20
    ),
    Setting(
        "onboard.own_gains",
        (7.0, 4.0, 420.0),
        "Its position, velocity and attitude gains in xy. Any others fly with a slow attitude integral.",
        "",
        0.1,
        1e5,
    ),
    Setting(
        "onboard.integral_limit", (2.0, 0.4), "Mellinger's limits on the position integral.", "m·s", 0, 100
    ),
    Setting(
        "onboard.tune_filter",
        True,
        "With a Lighthouse or Flow deck, also tune the vehicle's own Kalman filter.",
    ),
    Setting("onboard.filter_drag", 0.0, "The drag to start that filter with; 0 keeps its own.", "1/s", 0, 3),
    Setting(
        "onboard.filter_noise", 0.0, "The process noise to start it with; 0 keeps its own.", "m/s²", 0, 30
    ),
    Setting(
        "onboard.filter_sweep_rate",
        0,
        "The most Lighthouse sweeps that it takes at the start; 0 keeps its own limit.",
        "1/s",
        0,
        200,
    ),
)
