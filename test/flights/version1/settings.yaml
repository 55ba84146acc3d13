version: 1
nominal:
  name: cf21_upgrade
  mass: 0.039
  payload: 0.0
  max_thrust: 0.66
  thrust_scale: 1.0
  drag: 0.0
  rate: 100.0
  rate_loop: firmware
  delay: 0.02
  motor_lag: 0.072
  rate_gain: 150.0
  rate_damping: 0.01
  rate_integral: 2.0
  max_body_rate: 10.0
  tunable:
  - integral_xy
  - integral_z
  - position_xy
  - position_z
  - velocity_xy
  - velocity_z
  - attitude_xy
gains:
  integral_xy: 0.5
  integral_z: 0.5
  position_xy: 4.0
  position_z: 8.0
  velocity_xy: 3.0
  velocity_z: 4.5
  attitude_xy: 1662.5
  attitude_z: 118.8
  rate_xy: 237.5
  rate_z: 29.7
controller:
  gain_scale: 1.0
  gain_slew: 2.0
  compare: false
  forecast: topic
estimator:
  method: kalman
tuner:
  method: guarded
  paused: false
  pinned: []
  max_sensitivity: 2.5
  rate_scale: 1.0
  episode: 2.0
  seed: 0
cost:
  position: 1.0
  velocity: 1.0
  rate: 1.0
  thrust: 1.0
  torque: 1.0
trajectory:
  name: figure8
  period: 4.0
  size: 1.0
  time_scale: 1.0
  goal:
  - 0.0
  - 0.0
  - 0.0
flight:
  duration: 0.0
  auto_take_off: false
  auto_tune: false
  height: 1.2
safety:
  space:
  - 4.0
  - 4.0
  - 2.5
  max_error: 1.5
  max_tilt: 1.2
  max_jump: 0.25
  min_battery: 3.0
  take_off_battery: 3.7
  timeout: 0.4
crazyflie:
  uri: ''
  brushless: false
  mocap: ''
  body: ''
  watchdog: true
  allow_unguarded: false
  connect_timeout: 30.0
  estimate_timeout: 8.0
