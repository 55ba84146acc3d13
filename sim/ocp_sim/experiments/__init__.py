"""Experiments of many flights: the tuners side by side, and randomised campaigns."""
