"""Online policy optimisation for any robot."""
