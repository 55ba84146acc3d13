"""Between the firmware's parameters and the ten gains, which are per unit of nominal mass and inertia.

Lee's position gains are mass-normalised already, and its attitude gains are torques. Mellinger's position
gains are forces, and its attitude gains are motor counts, on twice the attitude error.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.laws import check_method
from ocp_ros.quadrotor.laws.firmware import MAX_COUNTS, REFERENCE_RATE
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES, GAINS
from ocp_ros.settings.catalog.onboard import OWN_GAINS

SELECTOR = "stabilizer.controller"
NUMBERS = {"mellinger": 2, "lee": 5}
GROUPS = {"mellinger": "ctrlMel", "lee": "ctrlLee"}

# The firmware's names for each kind of gain, from the outermost loop in, and their stock (xy, z) values.
_KINDS = ("integral", "position", "velocity", "trim", "attitude", "rate")
_NAMES = {
    "lee": ("Kpos_I", "Kpos_P", "Kpos_D", "KI_", "KR_", "Kw_"),
    "mellinger": ("ki_", "kp_", "kd_", "ki_m_", "kR_", "kw_"),
}
_STOCK = {
    "lee": ((0, 0), (7, 7), (4, 4), (0.03, 0.03), (0.007, 0.008), (0.00115, 0.002)),
    "mellinger": ((0.05, 0.05), (0.4, 1.25), (0.2, 0.4), (0, 500), (70000, 60000), (20000, 12000)),
}
_MELLINGER_STOCK = {"kd_omega_rp": 200, "i_range_xy": 2, "i_range_z": 0.4, "massThrust": 132000}
_NO_INTEGRAL = GAINS[0].low  # A gain is a logarithm, so its lower bound stands for zero.
_LEE_SENSITIVITY = 2.8  # What its stock gains have, at the 72 ms of motor lag of `cf21_upgrade`.


class _Airframe(NamedTuple):
    """What gains are normalised by. The flight measures how far off that is in roll and pitch."""

    arm: float  # m
    inertia: tuple[float, float]  # kg·m², xy and z
    torque_per_thrust: float = 0.006  # m


_BRUSHED, _BRUSHLESS = _Airframe(0.046, (16.6e-6, 29.3e-6)), _Airframe(0.05, (26.5e-6, 49e-6))


class ParameterMap:
    """One controller's parameters on one vehicle. Names are whole, as `ctrlLee.Kpos_Px` is."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.controller = name = config["onboard.controller"]
        self.number, self.group, self._config = NUMBERS[name], GROUPS[name], config
        self.mass = f"{self.group}.mass"
        axes = (("x", "y"), ("z",)) if name == "lee" else (("xy",), ("z",))
        self._names = {
            f"{kind}_{axis}": [f"{self.group}.{prefix}{letters}" for letters in own]
            for kind, prefix in zip(_KINDS, _NAMES[name], strict=True)
            for axis, own in zip(("xy", "z"), axes, strict=True)
        }
        self._counts_per_newton = MAX_COUNTS / config["nominal.max_thrust"]
        # Mellinger's newton is a parameter, so it can be made a true one. Lee's is compiled in.
        self._true_per_asked = config["nominal.thrust_scale"] if name == "mellinger" else 1.0

    def stock(self) -> dict[str, float]:
        """Return the firmware's defaults for all that `to_firmware` gives, but the mass."""
        values = (value for pair in _STOCK[self.controller] for value in pair)
        gains = {
            name: value for names, value in zip(self._names.values(), values, strict=True) for name in names
        }
        return gains | ({} if self.controller == "lee" else self._in_group(_MELLINGER_STOCK))

    def to_firmware(self, tuning: Any) -> dict[str, float]:
        """Return the parameters for a record's or a setpoint's fields: the mass, then the outer loops first.

        Mellinger's stock `massThrust` is from an older thrust curve. With the true one, `mass` is the mass.
        """
        mass_thrust = self._counts_per_newton / self._true_per_asked
        config, units, gains = self._config, self._units(mass_thrust), by_name(tuning.log_gains)
        for axis, trim in zip(("xy", "z"), tuning.attitude_integral, strict=True):
            gains[f"trim_{axis}"] = trim * gains[f"attitude_{axis}"]
            gains[f"integral_{axis}"] *= gains[f"integral_{axis}"] > 1.01 * _NO_INTEGRAL
        values = {self.mass: tuning.mass_ratio * config["nominal.mass"] * self._true_per_asked}
        values |= {name: gains[gain] * units[gain] for gain, names in self._names.items() for name in names}
        if self.controller == "mellinger":
            extra = dict(zip(("i_range_xy", "i_range_z"), config["onboard.integral_limit"], strict=True))
            extra["kd_omega_rp"] = config["nominal.rate_damping"] * values["ctrlMel.kw_xy"]
            values |= self._in_group(extra | {"massThrust": mass_thrust})
        return {name: float(f"{value:.5g}") for name, value in values.items()}

    def to_settings(self, parameters: Mapping[str, float]) -> dict[str, Any]:
        """Return the settings that start a flight from these parameters, and from stock where there are none.

        An x and a y gain that differ are averaged.
        """
        values = self.stock() | dict(parameters)
        if bad := [name for name in self.stock() if not 0 <= values[name] < math.inf]:
            raise InputError(f"{bad[0]} is {values[bad[0]]:g}, which cannot be tuned from")
        units = self._units(values.get("ctrlMel.massThrust", 0) or self._counts_per_newton)
        gains = {
            gain: sum(values[name] for name in names) / len(names) / units[gain]
            for gain, names in self._names.items()
        }
        for setting, gain in zip(GAINS, GAIN_NAMES, strict=True):
            gains[gain] = max(gains[gain], _NO_INTEGRAL * gain.startswith("integral"))
            if not setting.low <= gains[gain] <= setting.high:
                name, limits = self._names[gain][0], (setting.low * units[gain], setting.high * units[gain])
                raise InputError(
                    f"{name} is {values[name]:g}; tuning starts from {limits[0]:.3g} to {limits[1]:.3g}"
                )
        settings = {f"gains.{gain}": gains[gain] for gain in GAIN_NAMES} | {
            "onboard.attitude_integral": [gains[f"trim_{a}"] / gains[f"attitude_{a}"] for a in ("xy", "z")],
            "onboard.own_gains": [gains[gain] for gain in OWN_GAINS],
            "nominal.rate_gain": REFERENCE_RATE,
            "nominal.rate_damping": 0.0,
            "nominal.rate_integral": 0.0,
        }
        # Kʷ is left alone. The margins take the rate loop as stable, and a higher Kʷ can make it not so.
        if self.controller == "mellinger":
            settings["nominal.tunable"] = GAIN_NAMES[:7]
            settings["nominal.rate_damping"] = values["ctrlMel.kd_omega_rp"] / values["ctrlMel.kw_xy"]
            settings["onboard.integral_limit"] = [values["ctrlMel.i_range_xy"], values["ctrlMel.i_range_z"]]
        else:  # Nothing limits Lee's integral, so a higher gain would multiply all that it has ever summed.
            settings["nominal.tunable"] = GAIN_NAMES[2:7]
            settings["tuner.max_sensitivity"] = _LEE_SENSITIVITY
        return settings

    def _units(self, mass_thrust: float) -> dict[str, float]:
        """Return each parameter's value at a gain of one."""
        frame = _BRUSHLESS if self._config["crazyflie.brushless"] else _BRUSHED
        units: dict[str, float] = {}
        levers = (frame.arm / math.sqrt(8), frame.torque_per_thrust)  # The mixer halves roll and pitch.
        for axis, inertia, lever in zip(("xy", "z"), frame.inertia, levers, strict=True):
            force, torque, angle = 1.0, inertia, 1.0
            if self.controller == "mellinger":
                force = self._config["nominal.mass"] * self._counts_per_newton / mass_thrust
                torque, angle = inertia * self._counts_per_newton / lever, 0.5
            each = (force, force, force, torque * angle, torque * angle, torque)
            units |= {f"{kind}_{axis}": unit for kind, unit in zip(_KINDS, each, strict=True)}
        return units

    def _in_group(self, values: Mapping[str, float]) -> dict[str, float]:
        return {f"{self.group}.{name}": value for name, value in values.items()}


def check_onboard(config: Config) -> None:
    """Refuse settings that a file has carried over from another control law, and the published tuners."""
    check_method(config)
    controller, name = config["onboard.controller"], config["nominal.name"]
    if controller != "none" and not name.endswith(f"_{controller}"):
        raise InputError(
            f"these settings hold the gains of {name}, which are not for the {controller} controller"
        )


def start_onboard(config: Config, controller: Any, parameters: Mapping[str, float] | None = None) -> Config:
    """Return a profile's settings with an onboard controller, or None, and its parameters, by default stock.

    The controller joins the vehicle's name, so that saved gains load only for the law that they flew on.
    """
    config = config.replace({"onboard.controller": controller or config["onboard.controller"]})
    if (controller := config["onboard.controller"]) == "none":
        return config
    if config["nominal.rate_loop"] != "firmware":
        raise InputError(
            f"profile {config['nominal.name']} has no firmware, so it has no {controller} controller"
        )
    name = f"{config['nominal.name'].removesuffix(f'_{controller}')}_{controller}"
    return config.replace({"nominal.name": name, **ParameterMap(config).to_settings(parameters or {})})
