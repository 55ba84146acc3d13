"""Vehicles behind one `Backend` protocol, and the arming gate that every one of them flies through."""
