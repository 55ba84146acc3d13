# Standing still in still air.
version: 1
trajectory:
  name: hover
