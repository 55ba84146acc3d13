# A fan blows across one end of the figure-8, and the controller learns the push that comes with every lap.
version: 1
trajectory:
  name: figure8
  period: 4
controller:
  forecast: lap
plant:
  panel: 0.012
  fan: [0, 3, 0]
  fan_center: [0.6, 0, 1.2]
  fan_radius: 0.35
