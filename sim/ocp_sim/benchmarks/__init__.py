"""The benchmarks of `ocp bench`: a module each, whose `run()` returns figures by name."""
