"""Settings of the trajectory."""

from ocp_ros.settings.setting import Setting

BUILT_IN_TRAJECTORIES = ("figure8", "circle", "line", "hover", "goto")

SETTINGS = (
    Setting(
        "trajectory.name",
        "figure8",
        f"One of {', '.join(BUILT_IN_TRAJECTORIES)}, or a file: Crazyswarm polynomials, waypoints or TUM.",
        live=True,
    ),
    Setting("trajectory.period", 4.0, "Lap time of a built-in trajectory.", "s", 1, 600, live=True),
    Setting("trajectory.size", 1.0, "Multiplies a trajectory's lengths.", "", 0.05, 100, live=True),
    Setting("trajectory.time_scale", 1.0, "Multiplies a file's durations.", "", 0.05, 100, live=True),
    Setting(
        "trajectory.origin",
        "vehicle",
        "`vehicle` starts a file at the hover point, `world` flies its coordinates as they are, "
        "and `hover` adds them to the hover point.",
        choices=("vehicle", "world", "hover"),
        live=True,
    ),
    Setting(
        "trajectory.corners",
        "round",
        "Where a file's polynomials meet at an angle, `round` flies the nearest path that the vehicle can, "
        "and `blend` bends the whole piece before the corner.",
        choices=("round", "blend"),
        live=True,
    ),
    Setting(
        "trajectory.speed", 1.0, "Top speed through waypoints that have no times.", "m/s", 0.05, 20, live=True
    ),
    Setting(
        "trajectory.goal",
        (0.0, 0.0, 0.0),
        "Where `goto` goes, from the hover point.",
        "m",
        -500,
        500,
        live=True,
    ),
)
