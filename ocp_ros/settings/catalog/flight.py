"""Settings of the trajectory, the flight phases and the failsafes."""

SETTINGS = ()
