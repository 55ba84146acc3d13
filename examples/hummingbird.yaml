# RotorPy's AscTec Hummingbird, as hummingbird_bridge.py flies it.
version: 1
nominal:
  mass: 0.5
  max_thrust: 15    # Three times its weight. The motors could give more.
  rate_gain: 40     # The bridge's rate loop, which has only a P term.
  rate_damping: 0
  rate_integral: 0
  motor_lag: 0.02   # First guesses: both are measured in flight.
  delay: 0.015
