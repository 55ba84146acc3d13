"""The vehicles that the controller can fly."""
