# Crazyflie 2.1+ as it is sold, with its 2.1+ propellers.
# Sources: Bitcraze's firmware 2026.08 (platform_defaults_cf2.h) and drone-models 0.1.0 (params.toml, cf2x_P250).
version: 1
nominal:
  mass: 0.032         # drone-models: 31.8 g.
  max_thrust: 0.44    # Firmware: 4 × 0.12 N × 60000 / 65535.
  motor_lag: 0.13     # drone-models: 1 / rotor_dyn_coef_simple.
  delay: 0.02         # Assumed: one 10 ms log period and Bitcraze's 8 ms limit on a round trip, rounded up.
  rate_gain: 100      # The rate PID's P, through the mixer, thrust, arm and inertia below.
  rate_damping: 0.01  # The rate PID's D over its P.
plant:
  mass: 0.032
  motor_lag: 0.12                       # Chosen. No profile knows its vehicle exactly,
  delay: 0.024                          # so these two differ from what the controller is told.
  inertia: [16.8e-6, 16.8e-6, 29.8e-6]  # drone-models.
  drag: [0.0135, 0.0135, 0.0168]        # drone-models.
  arm: 0.046                            # Firmware.
  motor_thrust: 0.12                    # Firmware.
  motor_torque: 0.007                   # Firmware.
  rate_pid: [250, 500, 2.5]             # Firmware.
