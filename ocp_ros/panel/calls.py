"""Service calls that never block, and always end in an answer or a time-out."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

PATIENCE = 3.0  # s to find a server, and by default also for its answer.


@dataclass
class _Call:
    client: Any
    request: Any
    then: Callable[[Any], None]
    patience: float
    deadline: float
    future: Any = None

    def send(self) -> None:
        """Send the request once its server is known. ROS would drop an earlier one without a word."""
        if self.future is None and self.client.service_is_ready():
            self.future = self.client.call_async(self.request)
            self.deadline = time.monotonic() + self.patience

    @property
    def answered(self) -> bool:
        return self.future is not None and self.future.done()


class Calls:
    """Calls services from `node`. Answers are delivered by `poll`, on the caller's thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}
        self._pending: list[_Call] = []

    def client(self, kind: Any, name: str) -> Any:
        """Return a service's client. One made ahead of time has found its server when it is needed."""
        if name not in self._clients:
            self._clients[name] = self._node.create_client(kind, name)
        return self._clients[name]

    def call(
        self, kind: Any, name: str, request: Any, then: Callable[[Any], None], patience: float | None = None
    ) -> None:
        """Send `request` as soon as can be. `then` gets the response, or None if there is none in time."""
        call = _Call(
            self.client(kind, name), request, then, patience or PATIENCE, time.monotonic() + PATIENCE
        )
        call.send()
        self._pending.append(call)

    @property
    def answered(self) -> int:
        """How many answers wait for `poll`."""
        return sum(call.answered for call in self._pending)

    def poll(self) -> None:
        """Deliver the answers that have come, and give up on those that are overdue."""
        now = time.monotonic()
        pending = self._pending
        self._pending = []
        for call in pending:
            if call.answered:
                call.then(call.future.result())
            elif now > call.deadline:
                if call.future is not None:
                    call.client.remove_pending_request(call.future)
                call.then(None)
            else:
                call.send()
                self._pending.append(call)
