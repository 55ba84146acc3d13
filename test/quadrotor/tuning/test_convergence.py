import numpy as np

from ocp_ros.quadrotor.tuning.convergence import Convergence


def test_gains_that_only_scatter_have_settled():
    convergence = Convergence()
    for log_gains in np.random.default_rng(0).normal(0, 0.01, (40, 13)):
        convergence.add(log_gains)
    assert convergence.settled


def test_a_gain_that_creeps_tenfold_is_never_called_settled_for_long():
    convergence = Convergence()
    settled_since = None
    for log_gain in np.arange(0, np.log(10), 0.003):
        convergence.add(np.array([log_gain, 0.0]))
        settled_since = (settled_since or log_gain) if convergence.settled else None
        assert settled_since is None or np.exp(log_gain - settled_since) < 1.5
