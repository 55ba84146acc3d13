"""Reading an onboard controller's parameters off a standing vehicle, and storing new ones on it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ocp_ros.quadrotor.onboard.filter_values import SWEEP_RATE
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.connection import Connection, visit
from ocp_ros.vehicles.crazyflie.conversions import Status
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.builds import MASS_PARAMETER, Build
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR, ParameterMap
from ocp_ros.vehicles.waiting import wait_for

_NOT_STORABLE = (SELECTOR, SWEEP_RATE)
_FIRST_STATE = 3.0  # s to wait for the state that says whether the vehicle is flying.


def read_parameters(config: Config) -> dict[str, float]:
    """Return the gains that the vehicle holds for `onboard.controller`."""
    with _connected(config) as connection:
        names = ParameterMap(config).stock()
        return {name: float(f"{connection.parameters.read(name):.6g}") for name in names}


def read_build(connection: Connection) -> Build:
    """Return what the vehicle says of its firmware."""
    identity = connection.link.identity
    parameters = connection.parameters
    default_mass = parameters.default(MASS_PARAMETER) if MASS_PARAMETER in parameters else None
    return Build(identity.release, identity.protocol, default_mass)


def store_parameters(config: Config, values: Mapping[str, float]) -> dict[str, float]:
    """Make `values` the vehicle's own, through restarts. Return those that no firmware can store."""
    with _connected(config) as connection:
        if not wait_for(lambda: connection.feed.states, _FIRST_STATE):
            raise LinkError("the vehicle does not say whether it is flying: move the radio closer")
        if connection.feed.status & Status.FLYING:
            raise LinkError("the vehicle is flying, and writing its memory would stall it: land first")
        stored = {name: value for name, value in values.items() if name not in _NOT_STORABLE}
        connection.parameters.apply(stored)
        for name in stored:
            connection.parameters.store(name)
    return {name: value for name, value in values.items() if name in _NOT_STORABLE}


@contextmanager
def _connected(config: Config) -> Iterator[Connection]:
    with visit(config) as connection:
        names = ParameterMap(config)
        if names.mass not in connection.parameters:
            tag = connection.link.identity.tag
            raise LinkError(f"firmware {tag} has no {names.controller} controller: update it with cfclient")
        yield connection
