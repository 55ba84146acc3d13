"""Whether the state estimate can be trusted, and where the vehicle is when it cannot."""
