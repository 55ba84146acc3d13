# The figure-8 in strong gusts, with a forecast of them that goes from good to useless and back.
version: 1
trajectory:
  name: figure8
  period: 6
flight:
  duration: 60
plant:
  gust: 1.5
  forecast: good
  forecast_spoiled: [30, 50]
