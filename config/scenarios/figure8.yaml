# The thesis's figure-8 in still air, from the profile's gains.
version: 1
trajectory:
  name: figure8
  period: 4
