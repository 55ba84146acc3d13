"""Services in standard types, whose answer may come later: a node in the control loop never waits.

An ament_python package cannot define service types. So one that takes arguments has the type
rcl_interfaces/SetParametersAtomically, whose request is a list of names and values.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import parameter_value_to_python
from std_srvs.srv import Empty, Trigger

from ocp_ros.nodes.parameters import parameter
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie import crazyswarm

if TYPE_CHECKING:
    from ocp_ros.nodes.base import SettingsNode

BROKEN = "The node has failed, as its log says."
WithArguments = SetParametersAtomically
Answer = Reply | Future[Reply]


def serve_trigger(node: SettingsNode, name: str, action: Callable[[], Answer]) -> None:
    """Offer `action` as a Trigger service. An InputError is a refusal."""

    def to_response(reply: Reply) -> Trigger.Response:
        return Trigger.Response(success=reply[0], message=reply[1])

    _serve(node, Trigger, name, lambda request: action(), to_response)


def serve_with_arguments(node: SettingsNode, name: str, action: Callable[[dict[str, Any]], Answer]) -> None:
    """Offer `action`, which takes the request's values by name. An InputError is a refusal."""

    def act(request: SetParametersAtomically.Request) -> Answer:
        return action({item.name: parameter_value_to_python(item.value) for item in request.parameters})

    def to_response(reply: Reply) -> SetParametersAtomically.Response:
        return WithArguments.Response(result=SetParametersResult(successful=reply[0], reason=reply[1]))

    _serve(node, WithArguments, name, act, to_response)


def serve_gamepad_landing(node: SettingsNode, land: Callable[[], object]) -> None:
    """Land when Crazyswarm2's gamepad asks, in its own type, or as Empty where that is not installed."""
    try:
        from crazyflie_interfaces.srv import Land as kind
    except ImportError:
        kind = Empty

    def on_request(_: Any, response: Any) -> Any:
        land()
        return response

    node.create_service(kind, crazyswarm.LAND, on_request)


def request_with(arguments: Mapping[str, Any]) -> SetParametersAtomically.Request:
    """Return the request of a service that takes arguments."""
    parameters = [parameter(name, value).to_parameter_msg() for name, value in arguments.items()]
    return WithArguments.Request(parameters=parameters)


def reply_of(response: SetParametersAtomically.Response) -> Reply:
    """Return what such a service answered."""
    return response.result.successful, response.result.reason


def _serve(
    node: SettingsNode,
    kind: Any,
    name: str,
    act: Callable[[Any], Answer],
    to_response: Callable[[Reply], Any],
) -> None:
    """The events executor runs no coroutines. It passes whatever a callback returns to `send_response`,
    so that is where an answer that is still to come is held back.
    """

    def callback(request: Any, _: Any) -> Answer:
        try:
            return act(request)
        except InputError as error:
            return False, str(error)
        except Exception as error:
            node.break_down(error)
            return False, BROKEN

    service: Any = node.create_service(kind, name, callback)
    send = service.send_response

    def send_when_ready(answer: Answer, header: Any) -> None:
        if isinstance(answer, Future):
            answer.add_done_callback(lambda done: send(to_response(done.result()), header))
        else:
            send(to_response(answer), header)

    service.send_response = send_when_ready
