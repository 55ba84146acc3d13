"""Flights in simulators that were written by others: crazyflow and RotorPy."""
