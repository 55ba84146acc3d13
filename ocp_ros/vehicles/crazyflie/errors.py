"""The error that means "the vehicle or its link failed us"."""


class LinkError(RuntimeError):
    """The message is one line that names the cause and what to do; commands exit with status 1."""
