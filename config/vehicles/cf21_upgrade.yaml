# Crazyflie 2.x with the thrust upgrade kit and a larger battery: the thesis's vehicle.
# Sources: Bitcraze's firmware 2026.08 (platform_defaults_cf2.h), drone-models 0.1.0 (params.toml, cf2x_T350)
# and RotorPy 3.0.0 (crazyflie_params.py).
version: 1
nominal:
  mass: 0.039         # Thesis, section 5.6.
  max_thrust: 0.66    # Firmware: 4 × 0.18 N × 60000 / 65535.
  motor_lag: 0.072    # RotorPy. drone-models has 0.088.
  delay: 0.02         # Assumed: one 10 ms log period and Bitcraze's 8 ms limit on a round trip, rounded up.
  rate_gain: 150      # The rate PID's P, through the mixer, thrust, arm and inertia below.
  rate_damping: 0.01  # The rate PID's D over its P.
plant:
  mass: 0.039
  motor_lag: 0.086                      # The median of NanoBench's flights. No profile knows its vehicle exactly,
  delay: 0.024                          # so these two differ from what the controller is told.
  inertia: [16.8e-6, 16.8e-6, 29.8e-6]  # drone-models.
  drag: [0.0156, 0.0156, 0.0219]        # drone-models.
  arm: 0.046                            # Firmware.
  motor_thrust: 0.18                    # Firmware.
  motor_torque: 0.0052                  # Firmware.
  rate_pid: [250, 500, 2.5]             # Firmware.
