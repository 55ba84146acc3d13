"""Paths to fly, what they ask of a vehicle, and the smooth reference that plays them."""
