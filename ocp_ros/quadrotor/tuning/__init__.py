"""The pieces of the tuner: its models of the loop, their identification, and the margins."""
