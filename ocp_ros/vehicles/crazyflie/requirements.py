"""What settings must hold before a real vehicle is even contacted. Needs no cflib."""

from importlib.util import find_spec

from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.tuner import UNGUARDED
from ocp_ros.vehicles.crazyflie.crazyswarm import from_text
from ocp_ros.vehicles.crazyflie.uri import check_uri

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
    check_tuner(config)
    if not find_spec("cflib"):
        raise InputError("a Crazyflie needs cflib: install the `crazyflie` extra, as docs/install.md says")


def check_tuner(config: Config) -> None:
    """Refuse an unguarded tuner on a real vehicle, unless it was allowed at launch."""
    method = config["tuner.method"]
    if config["crazyflie.uri"] and method in UNGUARDED and not config["crazyflie.allow_unguarded"]:
        raise InputError(
            f"tuner {method} has no guard, and can crash a vehicle over a radio: to fly it anyway, "
            "start with --allow-unguarded (allow_unguarded:=true)"
        )
