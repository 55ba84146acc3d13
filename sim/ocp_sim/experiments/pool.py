"""Many independent flights, on this machine's cores or on a Dask cluster, through joblib."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from ocp_ros.settings import InputError

T = TypeVar("T")

_CONNECT_TIMEOUT = 5  # s: a scheduler that is running answers at once.
_WORKER_TIMEOUT = 60  # s for a cluster to start its first worker.


def run_all(
    function: Callable[..., T], calls: Iterable[tuple[Any, ...]], jobs: int = 0, cluster: str | None = None
) -> Iterator[T]:
    """Return `function(*call)` for each call, in order, as they come. A bad `cluster` is refused at once.

    `jobs` 0 uses every core, and 1 this process alone.
    """
    from joblib import Parallel, delayed, parallel_config

    client = _connect(cluster) if cluster else None

    def results() -> Iterator[T]:
        with ExitStack() as stack:
            if client:
                stack.enter_context(client)
                stack.enter_context(parallel_config("dask", wait_for_workers_timeout=_WORKER_TIMEOUT))
            yield from Parallel(jobs or -1, return_as="generator")(delayed(function)(*call) for call in calls)

    return results()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'dask[distributed]'") from None
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
