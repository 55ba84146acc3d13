import os
import socket

import pytest

from ocp_ros import InputError
from ocp_sim.experiments import pool


def test_results_come_in_order_from_other_processes():
    assert list(pool.run_all(pow, [(2, n) for n in range(9)], jobs=2)) == [2**n for n in range(9)]
    assert os.getpid() not in pool.run_all(os.getpid, [()] * 3, jobs=2)


def test_a_missing_scheduler_is_bad_input(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(pool, "_CONNECT_TIMEOUT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler"):
            pool.run_all(pow, [], cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
