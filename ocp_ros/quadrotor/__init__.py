"""The quadrotor: model, cascade policy, tuner, trajectories and flight phases."""
