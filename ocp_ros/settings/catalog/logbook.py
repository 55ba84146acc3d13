"""What a flight's logbook entry and its saved gains say about it. None of these changes how it flies."""

from ocp_ros.settings.setting import Setting

SETTINGS = (
    Setting("logbook.airframe", "", "The airframe's name: `--name`, or its name in crazyflies.yaml."),
    Setting("logbook.serial", "", "The airframe's serial number, as read from it."),
    Setting("logbook.note", "", "A note on the flight: `--note`."),
)
