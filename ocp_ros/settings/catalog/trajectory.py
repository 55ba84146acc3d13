"""Settings of the trajectory."""

from ocp_ros.settings.setting import Setting

BUILT_IN_TRAJECTORIES = ("figure8", "circle", "line", "hover", "goto")

SETTINGS = (
    Setting(
        "trajectory.name",
        "figure8",
        f"One of {', '.join(BUILT_IN_TRAJECTORIES)}, or the path of a Crazyswarm polynomial CSV file.",
        live=True,
    ),
    Setting("trajectory.period", 4.0, "Lap time of a built-in trajectory.", "s", 1, 600, live=True),
    Setting("trajectory.size", 1.0, "Multiplies a trajectory's lengths.", "", 0.05, 100, live=True),
    Setting("trajectory.time_scale", 1.0, "Multiplies a file's durations.", "", 0.05, 100, live=True),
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
