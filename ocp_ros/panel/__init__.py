"""The Qt panel and its rqt plugin."""

# Tells the plugin its vehicle: rqt passes no arguments to a plugin that a perspective opens.
NAMESPACE_VARIABLE = "OCP_ROS_NAMESPACE"
