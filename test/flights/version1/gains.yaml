ocp_saved_gains:
  ros__parameters:
    version: 1
    vehicle: cf21_upgrade
    flight: version1
    saved: '2027-01-02T10:28:48+00:00'
/**:
  ros__parameters:
    gains:
      integral_xy: 1.0
      integral_z: 1.0
      position_xy: 8.0
      position_z: 16.0
      velocity_xy: 6.0
      velocity_z: 9.0
      attitude_xy: 3325.0
      attitude_z: 237.6
      rate_xy: 475.0
      rate_z: 59.4
    controller:
      gain_scale: 1.0
