"""The pieces of one control step, as expressions, and the guard around it."""
