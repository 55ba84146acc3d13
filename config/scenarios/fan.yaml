# The thesis's third experiment: back and forth with a cardboard panel, across fans that are toggled every 12 s.
version: 1
trajectory:
  name: line
  period: 4
plant:
  panel: 0.019
  fan: [0, 3, 0]
  fan_toggle: 12
