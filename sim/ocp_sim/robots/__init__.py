"""Random robots other than the quadcopter, on which the default tuner of `ocp_ros.TunedPolicy` is tried."""
