"""What is allowed in simulation, but not on a vehicle that can break."""

from ocp_ros.settings import Config
from ocp_ros.settings.catalog.tuner import UNGUARDED


def objection_to_tuner(method: str, config: Config, is_real: bool) -> str | None:
    """Return why a tuner may not fly this vehicle, if so."""
    if is_real and method in UNGUARDED and not config["crazyflie.allow_unguarded"]:
        return (
            f"tuner {method} has no guard, and can crash a real vehicle: to fly it anyway, "
            "start with --allow-unguarded (allow_unguarded:=true)"
        )
    return None
