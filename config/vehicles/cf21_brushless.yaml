# Crazyflie 2.1 Brushless.
# Sources: Bitcraze's firmware 2026.08 (platform_defaults_cf21bl.h) and drone-models 0.1.0 (params.toml, cf21B_500).
version: 1
nominal:
  mass: 0.0434          # drone-models.
  max_thrust: 0.732     # Firmware: 4 × 0.2 N × 60000 / 65535.
  motor_lag: 0.065      # drone-models: 1 / rotor_dyn_coef_simple.
  delay: 0.02           # Assumed: one 10 ms log period and Bitcraze's 8 ms limit on a round trip, rounded up.
  rate_gain: 93         # The rate PID's P, through the mixer, thrust, arm and inertia below.
  rate_damping: 0.0125  # The rate PID's D over its P.
plant:
  mass: 0.0434
  motor_lag: 0.072                      # Chosen. No profile knows its vehicle exactly,
  delay: 0.024                          # so these two differ from what the controller is told.
  inertia: [25.0e-6, 28.0e-6, 49.0e-6]  # drone-models.
  drag: [0.0215, 0.0215, 0.0236]        # drone-models.
  arm: 0.05                             # Firmware.
  motor_thrust: 0.2                     # Firmware.
  motor_torque: 0.0057                  # Firmware.
  rate_pid: [200, 400, 2.5]             # Firmware.
crazyflie:
  brushless: true
