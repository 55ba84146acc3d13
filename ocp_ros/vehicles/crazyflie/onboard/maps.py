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
from ocp_ros.settings.catalog.controller import CASCADE_GAIN_NAMES, CASCADE_GAINS
from ocp_ros.settings.catalog.onboard import OWN_GAINS

SELECTOR = "stabilizer.controller"
NUMBERS = {"mellinger": 2, "lee": 5}
GROUPS = {"mellinger": "ctrlMel", "lee": "ctrlLee"}

_AXES = ("xy", "z")
_NO_INTEGRAL = CASCADE_GAINS[0].low  # A gain is a logarithm, so its lower bound stands for zero.
_LEE_SENSITIVITY = 2.8  # What its stock gains have, at the 72 ms of motor lag of `cf21_upgrade`.


class _Term(NamedTuple):
    """One kind of gain in the firmware: how its names begin, and its stock values."""

    prefix: str
    stock_xy: float
    stock_z: float


# From the outermost loop in. `trim` is the attitude loop's integral gain.
_TERMS = {
    "lee": {
        "integral": _Term("Kpos_I", 0, 0),
        "position": _Term("Kpos_P", 7, 7),
        "velocity": _Term("Kpos_D", 4, 4),
        "trim": _Term("KI_", 0.03, 0.03),
        "attitude": _Term("KR_", 0.007, 0.008),
        "rate": _Term("Kw_", 0.00115, 0.002),
    },
    "mellinger": {
        "integral": _Term("ki_", 0.05, 0.05),
        "position": _Term("kp_", 0.4, 1.25),
        "velocity": _Term("kd_", 0.2, 0.4),
        "trim": _Term("ki_m_", 0, 500),
        "attitude": _Term("kR_", 70000, 60000),
        "rate": _Term("kw_", 20000, 12000),
    },
}
_SUFFIXES = {"lee": {"xy": ["x", "y"], "z": ["z"]}, "mellinger": {"xy": ["xy"], "z": ["z"]}}
_MELLINGER_STOCK = {
    "ctrlMel.kd_omega_rp": 200,
    "ctrlMel.i_range_xy": 2,
    "ctrlMel.i_range_z": 0.4,
    "ctrlMel.massThrust": 132000,
}
_FORCE_TERMS = ("integral", "position", "velocity")


class _Airframe(NamedTuple):
    """What gains are normalised by. The flight measures how far off that is in roll and pitch."""

    arm: float  # m
    inertia: tuple[float, float]  # kg·m², xy and z
    torque_per_thrust: float = 0.006  # m: Bitcraze's propellers have 0.005 to 0.007.


_BRUSHED = _Airframe(arm=0.046, inertia=(16.6e-6, 29.3e-6))
_BRUSHLESS = _Airframe(arm=0.05, inertia=(26.5e-6, 49e-6))


class ParameterMap:
    """One controller's parameters on one vehicle. Names are whole, as `ctrlLee.Kpos_Px` is."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = config
        self.controller = config["onboard.controller"]
        self.number = NUMBERS[self.controller]
        self.group = GROUPS[self.controller]
        self.mass = f"{self.group}.mass"
        self._counts_per_newton = MAX_COUNTS / config["nominal.max_thrust"]
        self._names: dict[str, list[str]] = {}  # The parameters that hold each gain.
        self._stock: dict[str, float] = {}
        for kind, term in _TERMS[self.controller].items():
            for axis, stock in zip(_AXES, (term.stock_xy, term.stock_z), strict=True):
                names = [f"{self.group}.{term.prefix}{end}" for end in _SUFFIXES[self.controller][axis]]
                self._names[f"{kind}_{axis}"] = names
                self._stock |= dict.fromkeys(names, stock)

    def stock(self) -> dict[str, float]:
        """Return the firmware's defaults for all that `to_firmware` gives, but the mass."""
        return self._stock | (_MELLINGER_STOCK if self.controller == "mellinger" else {})

    def to_firmware(self, tuning: Any, true_mass: float | None = None) -> dict[str, float]:
        """Return the parameters for a record's or a setpoint's fields: the mass, then the outer loops first.

        Mellinger's newton is a parameter, `massThrust`, whose stock value is from an older thrust curve. It
        is set so that `mass` is the weighed mass, or else `true_mass`; the vehicle flies the same on either.
        Lee's newton is compiled in, so its `mass` is always the one that hovers.
        """
        config = self._config
        hovering_mass = tuning.mass_ratio * config["nominal.mass"]
        mass = hovering_mass
        if self.controller == "mellinger":
            mass = true_mass or hovering_mass * config["nominal.thrust_scale"]
        mass_thrust = self._counts_per_newton * hovering_mass / mass

        gains = by_name(tuning.log_gains)
        for axis, attitude_integral in zip(_AXES, tuning.attitude_integral, strict=True):
            gains[f"trim_{axis}"] = attitude_integral * gains[f"attitude_{axis}"]
            if gains[f"integral_{axis}"] <= 1.01 * _NO_INTEGRAL:
                gains[f"integral_{axis}"] = 0.0
        units = self._units(mass_thrust)
        values = {self.mass: mass}
        for gain, names in self._names.items():
            values |= dict.fromkeys(names, gains[gain] * units[gain])
        if self.controller == "mellinger":
            values["ctrlMel.i_range_xy"] = config["onboard.integral_limit"][0]
            values["ctrlMel.i_range_z"] = config["onboard.integral_limit"][1]
            values["ctrlMel.kd_omega_rp"] = config["nominal.rate_damping"] * values["ctrlMel.kw_xy"]
            values["ctrlMel.massThrust"] = mass_thrust
        return {name: float(f"{value:.5g}") for name, value in values.items()}

    def to_settings(self, parameters: Mapping[str, float]) -> dict[str, Any]:
        """Return the settings that start a flight from these parameters, and from stock where there are none.

        An x and a y gain that differ are averaged.
        """
        values = self.stock() | dict(parameters)
        gains = self._to_gains(values)
        settings: dict[str, Any] = {f"gains.{gain}": gains[gain] for gain in CASCADE_GAIN_NAMES}
        settings |= {
            "onboard.attitude_integral": [
                gains[f"trim_{axis}"] / gains[f"attitude_{axis}"] for axis in _AXES
            ],
            "onboard.own_gains": [gains[gain] for gain in OWN_GAINS],
            "nominal.rate_gain": REFERENCE_RATE,
            "nominal.rate_damping": 0.0,
            "nominal.rate_integral": 0.0,
        }
        # Kʷ is not tuned. The margins take the rate loop as stable, and a higher Kʷ can make it not so.
        tunable = ["position_xy", "position_z", "velocity_xy", "velocity_z", "attitude_xy"]
        if self.controller == "mellinger":
            settings["nominal.tunable"] = ["integral_xy", "integral_z", *tunable]
            settings["nominal.rate_damping"] = values["ctrlMel.kd_omega_rp"] / values["ctrlMel.kw_xy"]
            settings["onboard.integral_limit"] = [values["ctrlMel.i_range_xy"], values["ctrlMel.i_range_z"]]
        else:  # Nothing limits Lee's integral, so a higher gain would multiply all that it has ever summed.
            settings["nominal.tunable"] = tunable
            settings["tuner.max_sensitivity"] = _LEE_SENSITIVITY
        return settings

    def _to_gains(self, values: Mapping[str, float]) -> dict[str, float]:
        """Return the ten gains and the two `trim` gains, or raise InputError for one out of range."""
        for name in self.stock():
            if not 0 <= values[name] < math.inf:
                raise InputError(f"{name} is {values[name]:g}, which cannot be tuned from")
        units = self._units(values.get("ctrlMel.massThrust") or self._counts_per_newton)
        gains = {}
        for gain, names in self._names.items():
            gains[gain] = sum(values[name] for name in names) / len(names) / units[gain]
        for axis in _AXES:
            gains[f"integral_{axis}"] = max(gains[f"integral_{axis}"], _NO_INTEGRAL)
        for setting, gain in zip(CASCADE_GAINS, CASCADE_GAIN_NAMES, strict=True):
            if not setting.low <= gains[gain] <= setting.high:
                name = self._names[gain][0]
                allowed = f"{setting.low * units[gain]:.3g} to {setting.high * units[gain]:.3g}"
                raise InputError(f"{name} is {values[name]:g}; tuning starts from {allowed}")
        return gains

    def _units(self, mass_thrust: float) -> dict[str, float]:
        """Return each parameter's value at a gain of one."""
        frame = _BRUSHLESS if self._config["crazyflie.brushless"] else _BRUSHED
        levers = (frame.arm / math.sqrt(8), frame.torque_per_thrust)  # The mixer halves roll and pitch.
        units: dict[str, float] = {}
        for axis, inertia, lever in zip(_AXES, frame.inertia, levers, strict=True):
            if self.controller == "mellinger":
                force = self._config["nominal.mass"] * self._counts_per_newton / mass_thrust
                torque = inertia * self._counts_per_newton / lever
                torque_per_angle = torque / 2
            else:
                force = 1.0
                torque = inertia
                torque_per_angle = inertia
            units |= {f"{kind}_{axis}": force for kind in _FORCE_TERMS}
            units[f"trim_{axis}"] = torque_per_angle
            units[f"attitude_{axis}"] = torque_per_angle
            units[f"rate_{axis}"] = torque
        return units


def check_onboard(config: Config) -> None:
    """Refuse settings that a file has carried over from another control law, and the published tuners."""
    check_method(config)
    controller = config["onboard.controller"]
    name = config["nominal.name"]
    if controller != "none" and not name.endswith(f"_{controller}"):
        raise InputError(
            f"these settings hold the gains of {name}, which are not for the {controller} controller"
        )


def start_onboard(config: Config, controller: Any, parameters: Mapping[str, float] | None = None) -> Config:
    """Return a profile's settings with an onboard controller, or None, and its parameters, by default stock.

    The controller joins the vehicle's name, so that saved gains load only for the law that they flew on.
    """
    config = config.replace({"onboard.controller": controller or config["onboard.controller"]})
    controller = config["onboard.controller"]
    if controller == "none":
        return config
    if config["nominal.rate_loop"] != "firmware":
        raise InputError(
            f"profile {config['nominal.name']} has no firmware, so it has no {controller} controller"
        )
    name = f"{config['nominal.name'].removesuffix(f'_{controller}')}_{controller}"
    return config.replace({"nominal.name": name, **ParameterMap(config).to_settings(parameters or {})})
