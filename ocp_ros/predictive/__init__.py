"""MPC, confidence coefficients and prediction power."""
