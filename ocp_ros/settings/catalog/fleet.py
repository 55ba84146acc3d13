"""Settings of vehicles that fly together."""

from ocp_ros.settings.setting import Setting

SETTINGS = (
    Setting(
        "fleet.separation",
        0.3,
        "Vehicles side by side are braked before they come this near. Plans keep a third more.",
        "m",
        0.1,
        50,
    ),
    Setting("fleet.downwash", 0.6, "The same distance for one vehicle above another.", "m", 0.1, 100),
    Setting("fleet.at_once", 0, "The most vehicles in the air at once; 0 is no limit.", "", 0, 1000),
    Setting("fleet.horizon", 8, "Steps of 0.2 s that a vehicle in formation plans ahead.", "", 4, 25),
    Setting("fleet.radius", 2, "Hops of neighbours whose plans a vehicle in formation uses.", "", 1, 4),
)
