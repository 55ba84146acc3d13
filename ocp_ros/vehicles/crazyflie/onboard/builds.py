"""Which build of the firmware a vehicle runs, and what its idea of a newton is worth.

The firmware turns a force into a motor command with constants that were compiled into it. The released binary
is built for the standard motors, so with the thrust upgrade kit every force comes out nearly twice as large.
Sources: Bitcraze's platform_defaults_cf2.h and platform_defaults_cf21bl.h, at each release.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ocp_ros.quadrotor.laws.firmware import FULL_SCALE, MAX_COUNTS
from ocp_ros.settings import Config

MASS_PARAMETER = "ctrlLee.mass"  # Its default is compiled in, and differs between the builds.

_DEFAULT_MASSES = {"standard": 0.029, "upgrade_kit": 0.0325}  # kg, from release 2025.09.
# The force of one motor at full scale, as the firmware reckons it, in N: from each of these releases on.
_MOTOR_THRUSTS: dict[tuple[int, ...], dict[str, float]] = {
    (2025, 12, 1): {"standard": 0.12, "upgrade_kit": 0.18, "brushless": 0.2},
    (2025, 12): {"standard": 0.1125, "upgrade_kit": 0.1625, "brushless": 0.2},
    (2025, 9): {"standard": 0.1125, "upgrade_kit": 0.1625, "brushless": 0.1625},
}
_UNCALIBRATED_THRUST = 0.159  # N: before those, for every build, on a curve that fits none of them.
# The release that a build which names none is taken for, by its protocol. Any newer one is the latest.
_RELEASES = {7: (2023, 11), 8: (2024, 10), 9: (2025, 2)}
_LEAST_KIT_THRUST = 0.15  # N a motor: a brushed profile with more than this has the upgrade kit.
# The kit's thrust over the standard motors' at the same voltage. By Bitcraze's two curves it is 1.74 in a
# hover at 39 g, and 1.83 at 51 g.
_KIT_OVER_STANDARD = 1.8


class Build(NamedTuple):
    """What is known of a vehicle's firmware."""

    release: tuple[int, ...]  # Empty for a build that names none.
    protocol: int
    default_mass: float | None  # Of `MASS_PARAMETER`; None where the firmware lacks it.


def adapt_to_build(config: Config, build: Build) -> Config:
    """Return the settings with the thrust that this build gives. Doing so twice changes nothing more.

    Lee works in the firmware's newtons, so under it the host does too. Then the hover thrust that a flight
    measures is in the units of a blind descent's motor command.
    """
    if config["nominal.rate_loop"] != "firmware":
        return config
    profile_thrust = config["nominal.max_thrust"] / 4 * FULL_SCALE / MAX_COUNTS
    motors = "upgrade_kit" if profile_thrust > _LEAST_KIT_THRUST else "standard"
    built_for = _built_for(build, otherwise=motors)
    if config["crazyflie.brushless"]:
        motors = "brushless"
        built_for = "brushless"
    release = build.release or _RELEASES.get(build.protocol, max(_MOTOR_THRUSTS))
    thrusts = next((thrusts for since, thrusts in _MOTOR_THRUSTS.items() if release >= since), None)
    firmware_thrust = thrusts[built_for] if thrusts else _UNCALIBRATED_THRUST

    thrust_scale = config["nominal.thrust_scale"]
    # A profile that states a thrust scale has measured it on this vehicle.
    if thrusts and thrust_scale == 1 and (motors, built_for) == ("upgrade_kit", "standard"):
        thrust_scale = _KIT_OVER_STANDARD * firmware_thrust / profile_thrust
    max_thrust = config["nominal.max_thrust"]
    if config["onboard.controller"] == "lee" and not math.isclose(
        firmware_thrust, profile_thrust, rel_tol=0.005
    ):
        thrust_scale *= profile_thrust / firmware_thrust
        max_thrust *= firmware_thrust / profile_thrust
    if thrust_scale == config["nominal.thrust_scale"]:
        return config
    # Torques are made of the same forces, so the rate loop is stiffer by as much.
    rate_gain = config["nominal.rate_gain"] * thrust_scale / config["nominal.thrust_scale"]
    changed = {"thrust_scale": thrust_scale, "max_thrust": max_thrust, "rate_gain": rate_gain}
    return config.replace({f"nominal.{name}": float(f"{value:.4g}") for name, value in changed.items()})


def _built_for(build: Build, otherwise: str) -> str:
    """A build with a mass of its own was made for this vehicle, and so presumably for its motors."""
    for motors, mass in _DEFAULT_MASSES.items():
        if build.default_mass is not None and math.isclose(build.default_mass, mass, rel_tol=1e-4):
            return motors
    return otherwise
