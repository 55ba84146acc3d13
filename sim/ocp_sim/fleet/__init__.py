"""Several simulated vehicles in one room."""
