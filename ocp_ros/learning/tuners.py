"""The tuners by name, each built from a `Problem` alone."""

from collections.abc import Callable

from ocp_ros.learning.episodic import DiffTune, Orpf
from ocp_ros.learning.guarded import Guarded
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.mgaps import Fixed, MGaps

TUNERS: dict[str, Callable[..., Learner]] = {
    "guarded": Guarded,
    "mgaps": MGaps,
    "difftune": DiffTune,
    "orpf": Orpf,
    "fixed": Fixed,
}
