"""The error that any vehicle may raise. It imports nothing, so that `ocp --help` stays quick."""


class VehicleError(RuntimeError):
    """The vehicle cannot do what was asked. The message is one line, with the cause and the remedy."""
