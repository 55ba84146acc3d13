# The thesis's second experiment: a weight that the controller is not told about.
# Its 23 g would leave stock firmware only enough thrust to hover, so this is 15 g on a slower figure-8.
version: 1
trajectory:
  name: figure8
  period: 6
plant:
  payload: 0.015
