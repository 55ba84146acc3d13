version: 1
nominal:
  mass: 0.039
  max_thrust: 0.66
