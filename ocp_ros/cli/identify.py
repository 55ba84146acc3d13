"""`ocp identify`: a vehicle profile from a recording, a CSV file or a micro-SD log."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ocp_ros.cli.result import Result
from ocp_ros.settings import Config, InputError, Setting, load_config
from ocp_ros.settings.files import user_path

if TYPE_CHECKING:
    from ocp_ros.flights.identify.trace import Trace

# For each fitted value: its key in the JSON, and its label, factor and unit in the text.
_SHOWN = {
    "thrust_scale": ("thrust_scale", "thrust scale", 1, ""),
    "drag": ("drag_per_s", "drag", 1, "/s"),
    "axial_drag": ("axial_drag_per_s", "axial drag", 1, "/s"),
    "motor_lag": ("motor_lag_s", "motor lag", 1000, "ms"),
    "delay": ("delay_s", "delay", 1000, "ms"),
    "rate_gain": ("rate_gain_per_s", "rate gain", 1, "/s"),
}
_PAYLOAD = Setting("--payload", 0.0, "", "g", 0, 50_000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", help="a flight's folder, a CSV file, or a log of the micro-SD deck")
    add("--out", metavar="FILE", help="write the profile here; a file in its place is kept as FILE.previous")
    add("--vehicle", metavar="PROFILE", help="the profile to build on (for a CSV log, cf21 by default)")
    add("--payload", metavar="GRAMS", help="the payload that a CSV log's vehicle carried")
    add("--column", metavar="SIGNAL=NAME[*FACTOR]", action="append", default=[], help="name a CSV column")
    add("--predict", metavar="LOG", help="another flight of the same vehicle, to test the fit on")


def run(args: argparse.Namespace) -> Result:
    # SciPy is slow to import, and `--help` does not need it.
    from ocp_ros.flights.identify.prediction import predict
    from ocp_ros.flights.identify.profile import profile_text
    from ocp_ros.flights.identify.vehicle_fit import identify

    out = user_path(args.out) if args.out else None
    logs = [user_path(log).resolve() for log in (args.log, args.predict) if log]
    if out and (out.is_dir() or out.suffix.lower() in (".csv", ".mcap") or out.resolve() in logs):
        raise InputError(f"--out names the YAML file to write, and {out} is not one")
    trace, vehicle, base = _read(args.log, args)
    result = identify(trace, vehicle, args.log)

    data: dict[str, Any] = {"standard_errors": {}, "undetermined": {}, "notes": list(trace.notes)}
    lines = [*trace.notes]
    if trace.sagging:
        lines.append(
            "The log has no battery voltage, so its sag was fitted too. Log pm.vbat for a closer fit."
        )
    lines.append(f"{result.seconds:.1f} s of free flight, fitted to {result.error:.3f} m/s² of acceleration.")
    for name, (key, label, factor, unit) in _SHOWN.items():
        if estimate := result.found.get(name):
            data[key] = estimate.value
            data["standard_errors"][key] = estimate.error
            lines.append(
                f"  {label:<13}{factor * estimate.value:.3g} ± {factor * estimate.error:.2g} {unit}".rstrip()
            )
        else:
            data[key] = None
            data["undetermined"][key] = result.undetermined[name]
            lines.append(f"  {label:<13}not determined: {result.undetermined[name]}")
    data |= {"free_flight_s": result.seconds, "acceleration_error_m_s2": result.error, "out": out}
    if args.predict:
        other_trace, _, _ = _read(args.predict, args)
        errors = predict(result, other_trace, vehicle, base)
        data["prediction_error_m_s2"] = errors
        lines.append(
            "The other flight's acceleration is predicted to {fitted:.3f} m/s². The stock profile gives "
            "{stock:.3f}, or {stock_with_fitted_thrust:.3f} with the fitted thrust scale.".format(**errors)
        )
    if out:
        _write(out, profile_text(result, vehicle, base))
    lines.append(f"Wrote {out}: fly it with --vehicle." if out else "Give --out FILE to write the profile.")
    return Result(data, "\n".join(lines))


def _read(log: str, args: argparse.Namespace) -> tuple[Trace, Config, str]:
    """Return a log's trace, its vehicle's settings, and the profile that they rest on."""
    from ocp_ros.flights.identify.columns import parse_mapping, read_trace
    from ocp_ros.flights.identify.trace import Trace

    path = user_path(log)
    if not (path.is_dir() or path.suffix.lower() == ".mcap"):
        base = args.vehicle or "cf21"
        payload = (
            {"nominal.payload": _PAYLOAD.check(args.payload.removesuffix("g")) / 1000} if args.payload else {}
        )
        vehicle = load_config(base, payload)
        return read_trace(path, vehicle, parse_mapping(args.column)), vehicle, base

    from ocp_ros.flights.identify.profile import nearest_built_in
    from ocp_ros.flights.recording import read_flight

    if args.payload or args.column:
        raise InputError(f"--payload and --column are for CSV logs; {log} is a recording, which has its own")
    flight = read_flight(path)
    if (onboard := flight.setting("onboard.controller")) != "none":
        raise InputError(f"{log} was flown on board ({onboard}), so its motors' commands are not recorded")
    base = args.vehicle or nearest_built_in(flight.settings)
    vehicle = load_config(base)
    nominal = {name: flight.setting(name) for name in vehicle if name.startswith("nominal.")}
    return Trace.from_flight(flight), vehicle.replace(nominal), base


def _write(path: Path, text: str) -> None:
    from ocp_ros.flights.storage import as_input_error, write_atomically

    with as_input_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            write_atomically(path.with_name(f"{path.name}.previous"), path.read_bytes())
        write_atomically(path, text.encode())
