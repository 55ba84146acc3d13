"""Settings of the link to a Crazyflie."""

SETTINGS = ()
