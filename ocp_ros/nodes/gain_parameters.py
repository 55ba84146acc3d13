"""The controller's `gains.*` parameters, which both set the gains and show those in force."""

from __future__ import annotations

import math
from collections.abc import Mapping

from rcl_interfaces.srv import SetParameters

from ocp_ros.flights.gains import load_gains, mismatches
from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.parameters import parameter
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.settings import Setting

OPTIONS = (
    Setting("load_from", "", "The gains file, or flight's folder, that `load_gains` reads.", live=True),
    Setting("load_force", False, "Let `load_gains` accept another vehicle's gains.", live=True),
)
_PERIOD = 1.0  # s. rqt_reconfigure follows a node's own changes at this rate, and crashes at ten times it.
_VISIBLE = 5e-3  # A smaller relative change is not shown, since each one resets what the user is typing.
_SPARE = 0.1  # s beyond a slew's end, for the steps that carry it out.


class GainParameters:
    """Keeps the parameters at the gains in force, and offers the services that load and revert them."""

    def __init__(self, node: SettingsNode, controller: Controller) -> None:
        self._node = node
        self._controller = controller
        self._tuner = node.create_client(SetParameters, "tuner/set_parameters")
        self._slewing_until = dict.fromkeys(controller.gains, -math.inf)
        node.serve(topics.LOAD_GAINS, self._load)
        node.serve(topics.REVERT_GAINS, self._revert)
        node.between_cycles(_PERIOD, self._show)
        self._show()

    def set(self, gains: Mapping[str, float]) -> None:
        """Set gains by hand. Each parameter shows the wanted value while its gain slews there."""
        in_force = self._controller.gains
        slew = self._node.config["controller.gain_slew"]
        self._controller.set_gains(gains)
        for name, gain in gains.items():
            seconds = abs(math.log(gain / in_force[name])) / slew
            self._slewing_until[name] = self._node.now() + seconds + _SPARE
        self._node.show({f"gains.{name}": gain for name, gain in gains.items()})

    def _show(self) -> None:
        node = self._node
        now = node.now()
        changed = {
            f"gains.{name}": gain
            for name, gain in self._controller.gains.items()
            if now > self._slewing_until[name]
            and not math.isclose(gain, node.get_parameter(f"gains.{name}").value, rel_tol=_VISIBLE)
        }
        if changed:
            node.show(changed)

    def _load(self) -> tuple[bool, str]:
        if not (path := self._node.options["load_from"]):
            return False, "Name the file in the controller's parameter load_from first."
        values = load_gains(path, self._node.config, self._node.options["load_force"])
        self.set(
            {name.removeprefix("gains."): gain for name, gain in values.items() if name.startswith("gains.")}
        )
        sentences = [f"Loaded the gains in {path}.", *mismatches(path, self._node.config)]
        if pins := values.get("tuner.pinned"):
            sentences.append(self._pin(pins))
        return self._announce("load", " ".join(sentences))

    def _pin(self, names: tuple[str, ...]) -> str:
        """Hand a file's pins to the tuner, whose parameter they are, without waiting for its answer."""
        if not self._tuner.service_is_ready():
            return f"The tuner is not running, so set tuner.pinned={','.join(names)} when it is."
        request = SetParameters.Request(parameters=[parameter("tuner.pinned", names).to_parameter_msg()])
        self._tuner.call_async(request)
        return f"Pinned: {', '.join(names)}."

    def _revert(self) -> tuple[bool, str]:
        self.set(self._controller.start_gains)
        return self._announce("revert", "Went back to the starting gains.")

    def _announce(self, kind: str, message: str) -> tuple[bool, str]:
        self._node.tell("user", kind, message)
        return True, message
