"""Service calls that never block, and always end in an answer or a time-out."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

PATIENCE = 3.0


class Calls:
    """Calls services from `node`. Answers are delivered by `poll`, on the caller's thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}
        self._pending: list[tuple[Any, Any, float, Callable[[Any], None]]] = []

    def client(self, kind: Any, name: str) -> Any:
        """Return a service's client. One made ahead of time has found its server when it is needed."""
        if name not in self._clients:
            self._clients[name] = self._node.create_client(kind, name)
        return self._clients[name]

    def call(
        self, kind: Any, name: str, request: Any, then: Callable[[Any], None], patience: float = PATIENCE
    ) -> None:
        """Send `request` now. `then` gets the response, or None if there is none in time."""
        client = self.client(kind, name)
        future = client.call_async(request)
        deadline = time.monotonic() + (patience if client.service_is_ready() else min(patience, 0.5))
        self._pending.append((client, future, deadline, then))

    @property
    def answered(self) -> int:
        """How many answers wait for `poll`."""
        return sum(future.done() for _, future, _, _ in self._pending)

    def poll(self) -> None:
        """Deliver the answers that have come, and give up on those that are overdue."""
        now, pending, self._pending = time.monotonic(), self._pending, []
        for client, future, deadline, then in pending:
            if future.done():
                then(future.result())
            elif now > deadline:
                client.remove_pending_request(future)
                then(None)
            else:
                self._pending.append((client, future, deadline, then))
