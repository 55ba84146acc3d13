"""The `ocp` command."""
