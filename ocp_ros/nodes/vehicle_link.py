"""The vehicle's end of the control loop: measurements out, commands in."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

from ocp_ros.nodes import geometry, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.frames import Frames
from ocp_ros.nodes.timing import LoopTiming
from ocp_ros.nodes.wire import CommandWire, MeasurementWire
from ocp_ros.quadrotor.signals import Command, Pose, State

_POSE_PATIENCE = 1.5  # Periods for which a pose waits for a state to travel with.
_LISTENER_PERIOD = 0.1  # s between looks for a listener to `odom`.


class VehicleLink:
    """Publishes measurements in their order of arrival, and passes the controller's commands to `obey`.

    The controller acts only on a state, so a pose travels with the next one, at no cost in latency.
    While the motors run, only the controller that started them is obeyed: one that has just restarted
    believes that it is on the ground, and would stop them in the air.
    """

    def __init__(
        self,
        node: SettingsNode,
        now: Callable[[], float],
        obey: Callable[[Command], None],
        flying: Callable[[], bool],
    ) -> None:
        self.timing = LoopTiming()
        self.stamp_offset = 0.0  # s that are added to every stamp.
        self._now = now
        self._obey = obey
        self._chores = node.chores
        self._flying = flying
        self._period = 1 / node.config["nominal.rate"]
        self._body_frame = Frames.of(node.get_namespace()).body
        self._measurement_wire = MeasurementWire(node.graph)
        self._command_wire = CommandWire(node.graph)
        self._measurements = node.publisher(topics.MEASUREMENTS)
        self._odometry = node.publisher(topics.STATE)
        self._odometry_heard = False
        self._waiting: list[State | Pose] = []
        self._lock = threading.Lock()  # States and poses may come on different threads.
        self._sender = math.nan
        self._obeyed = -math.inf
        self._answered = -math.inf
        node.listen(topics.COMMAND, self._on_command, raw=True)
        node.every(_LISTENER_PERIOD, self._look_for_listeners)

    def add(self, measurement: State | Pose) -> None:
        """Take a measurement, for `flush` to send."""
        with self._lock:
            self._waiting.append(measurement)

    def flush(self, lost_periods: int = 0) -> None:
        """Send what waits, if that is due. `lost_periods` counts the states that were never made."""
        with self._lock:
            now = self._now()
            waiting = self._waiting
            states = [item for item in waiting if isinstance(item, State)]
            if not states and not (waiting and now - waiting[0].time > _POSE_PATIENCE * self._period):
                return
            self._waiting = []
            if states:
                stamp = states[-1].time + self.stamp_offset
                self.timing.sent(stamp, time.perf_counter(), self._flying(), lost_periods + len(states) - 1)
            self._measurements.publish(self._measurement_wire.encode(waiting, now, self.stamp_offset))
        if self._odometry_heard:
            for state in states:
                stamp = state.time + self.stamp_offset
                self._odometry.publish(geometry.to_odometry(state, stamp, self._body_frame))

    @property
    def silence(self) -> float:
        """Seconds since the controller last answered."""
        return time.perf_counter() - self._answered

    def _look_for_listeners(self) -> None:
        self._odometry_heard = bool(self._odometry.get_subscription_count())

    def _on_command(self, raw: bytes) -> None:
        arrival = time.perf_counter()
        decoded = self._command_wire.decode(raw)
        if decoded is None:
            return
        command, sender = decoded
        if sender != self._sender and self._flying():
            return
        self._sender = sender
        self._answered = arrival
        with self._lock:
            superseded = self.timing.answered(command.stamp, arrival)
        # A backlog of states brings a burst of answers. Each would hold up the newest on the radio.
        if superseded and command.thrust and arrival - self._obeyed < self._period:
            return
        self._obeyed = arrival
        self._obey(command)
        self._chores.take_turn()
