# The thesis's equation 5.18 on board at 500 Hz: no motors, noise or radio. It has a floor to take off from,
# and a linear drag that the tuner's model lacks.
# Sources: thesis, section 5.6, and its authors' flight code (jpreiss/crazyflie-firmware, June 2024).
version: 1
nominal:
  mass: 0.039        # Thesis.
  max_thrust: 1.5    # Chosen: equation 5.18 has no limit, and no built-in flight comes near this one.
  rate: 500          # Flight code.
  rate_loop: ideal
  motor_lag: 0
  delay: 0
  max_body_rate: 35  # Chosen: a gyro's range, which leaves the limiting to the soft clamp.
  tunable: [integral_xy, integral_z, position_xy, position_z, velocity_xy, velocity_z,
            attitude_xy, attitude_z, rate_xy, rate_z]
gains:               # The expert's, from the flight code.
  integral_xy: 1.56
  integral_z: 1.56
  position_xy: 12.5
  position_z: 39
  velocity_xy: 6.25
  velocity_z: 12.5
  attitude_xy: 1660
  attitude_z: 294
  rate_xy: 237.5
  rate_z: 29.7
plant:
  mass: 0.039
  motor_lag: 0
  delay: 0
  sensing: clean
  noise: 0
  drag: [0.0234, 0.0234, 0.0234]  # Chosen: 0.6 /s at 39 g.
