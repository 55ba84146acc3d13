"""Settings of the link to a Crazyflie."""

from ocp_ros.settings.setting import Setting

SETTINGS = (
    Setting("crazyflie.uri", "", "cflib's address of the vehicle, such as radio://0/80/2M/E7E7E7E7E7."),
    Setting("crazyflie.brushless", False, "The profile describes a brushless vehicle; preflight compares."),
    Setting("crazyflie.mocap", "", "Topic of motion-capture poses to forward; empty for a positioning deck."),
    Setting("crazyflie.body", "", "The vehicle's name in a NamedPoseArray; empty for a PoseStamped topic."),
    Setting("crazyflie.parameters", "", "Firmware parameters to hold while connected: `group.name=value …`."),
    Setting("crazyflie.watchdog", True, "Have the firmware cut the motors 1 s after the link falls silent."),
    Setting("crazyflie.allow_unguarded", False, "Allow `mgaps`, `difftune` and `orpf` on a real vehicle."),
    Setting("crazyflie.radio_capacity", 1000.0, "Exchanges that one radio makes at 2M.", "1/s", 100, 5000),
    Setting("crazyflie.accelerometer_rate", 100, "How often the accelerometer is logged.", "Hz", 50, 100),
    Setting("crazyflie.pose_rate", 100, "The most poses to forward to the vehicle's filter.", "Hz", 20, 150),
    Setting("crazyflie.broadcast", False, "Broadcast a fleet's poses. A fleet sets this and those rates."),
    Setting("crazyflie.connect_timeout", 30.0, "Longest wait for the connection.", "s", 0.5, 120),
    Setting("crazyflie.estimate_timeout", 8.0, "Longest wait for the estimate to converge.", "s", 1, 20),
)
