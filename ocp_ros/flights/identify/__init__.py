"""Fitting a vehicle profile to a flight's log."""
