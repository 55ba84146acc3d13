"""What settings must hold before a real vehicle is even contacted. Needs no cflib."""

from importlib.util import find_spec

from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.crazyswarm import from_text
from ocp_ros.vehicles.crazyflie.uri import check_uri
from ocp_ros.vehicles.interlocks import objection_to_tuner

RATE = 100  # Hz: the fastest log that cflib can ask for, and the rate of the firmware's estimate.


def check_hardware(config: Config) -> None:
    """Raise InputError unless `config` may fly a Crazyflie."""
    check_uri(config["crazyflie.uri"])
    if config["nominal.rate_loop"] != "firmware" or config["nominal.rate"] != RATE:
        raise InputError(
            f"profile {config['nominal.name']} is not a Crazyflie's: one has nominal.rate_loop = firmware "
            f"and nominal.rate = {RATE}"
        )
    if config["crazyflie.body"] and not config["crazyflie.mocap"]:
        raise InputError("a body name needs the topic that carries it: add --mocap")
    from_text(config["crazyflie.parameters"])
    if objection := objection_to_tuner(config["tuner.method"], config, is_real=True):
        raise InputError(objection)
    if not find_spec("cflib"):
        raise InputError("a Crazyflie needs cflib: install the `crazyflie` extra, as docs/install.md says")
