"""Several vehicles in one room: group commands, separation and formations. None of it needs ROS."""
