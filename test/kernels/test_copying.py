import copy
import pickle

import casadi as ca
import numpy as np
import pytest

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout


class Part:
    """Keeps views and a `run`, and knows nothing of copying."""

    def __init__(self, kernel):
        self.views = {"corner": kernel["m"][1:, :0:-1], "memory": memoryview(kernel["x"])}
        self.run = kernel.run


class Machine(Copyable):
    def __init__(self):
        self.layout = Layout(first=1, rest=2)
        self.symbol = ca.SX.sym("x", 3)
        self.double = 2 * self.symbol
        matrix = ca.SX.sym("m", 20, 20)
        kernel = Kernel("grow", {"x": self.symbol, "m": matrix}, {"x": self.double, "m": matrix + 1})
        self.table = np.ones(5)
        kernel.share(x=self.table[1:4])
        self.part = Part(kernel)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled, lambda value: pickled(pickled(value)).copy()])
def test_a_copy_runs_on_its_own_buffers_and_its_views_follow(duplicate):
    original = Machine()
    original.part.run()
    twin = duplicate(original)
    twin.part.run()
    assert twin.table.tolist() == [1, 4, 4, 4, 1]
    assert twin.part.views["memory"].tolist() == [4, 4, 4]
    assert (twin.part.views["corner"] == 2).all()
    assert original.table.tolist() == [1, 2, 2, 2, 1]
    assert (original.part.views["corner"] == 1).all()
    assert twin.layout.rest == slice(1, 3)
    assert ca.depends_on(twin.double, twin.symbol)


def test_an_unpickled_kernel_is_found_in_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path))
    machine = Machine()
    libraries = list(tmp_path.iterdir())
    pickled(machine)
    assert list(tmp_path.iterdir()) == libraries
