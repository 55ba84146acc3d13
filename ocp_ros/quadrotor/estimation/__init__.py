"""Measurements in, one state out; and the forces that act on the vehicle."""
