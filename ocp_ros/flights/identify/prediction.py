"""Testing a fit on a flight that it has not seen."""

from __future__ import annotations

from pathlib import Path

from ocp_ros.flights.identify.forces import Forces
from ocp_ros.flights.identify.profile import plant_vector
from ocp_ros.flights.identify.trace import Trace
from ocp_ros.flights.identify.vehicle_fit import Identified
from ocp_ros.settings import Config


def predict(identified: Identified, other: Trace, vehicle: Config, base: str | Path) -> dict[str, float]:
    """Return RMS errors of `other`'s acceleration, in m/s²: the fit's, and those of the profile `base`.

    The profile is given its simulator's drag. A wrong weight swamps all else, so it is also tried with the
    fitted thrust scale.
    """
    nominal = vehicle.section("nominal")
    mass = nominal["mass"] + nominal["payload"]
    drag = plant_vector(base, "drag") or (nominal["drag"] * mass,) * 3
    stock = {
        "motor_lag": nominal["motor_lag"],
        "delay": 0.0 if other.from_motors else nominal["delay"],
        "thrust_scale": nominal["thrust_scale"] * nominal["mass"] / mass,
        "drag": drag[0] / mass,
        "axial_drag": drag[2] / mass,
    }
    weighed = stock | {"thrust_scale": identified.lift}
    fitted = weighed | {
        name: e.value for name, e in identified.found.items() if name in stock.keys() - {"thrust_scale"}
    }
    model = Forces(other)
    return {
        "fitted": model.error(**fitted, **identified.curve),
        "stock": model.error(**stock),
        "stock_with_fitted_thrust": model.error(**weighed),
    }
