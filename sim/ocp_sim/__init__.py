"""The simulated vehicle, and experiments on it."""
