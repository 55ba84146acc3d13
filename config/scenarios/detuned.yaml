# The thesis's first experiment: the figure-8, with every gain halved.
version: 1
trajectory:
  name: figure8
  period: 4
controller:
  gain_scale: 0.5
