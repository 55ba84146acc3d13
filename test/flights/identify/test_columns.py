"""Logs of motor counts, as a Crazyflie writes them, made from a model whose values are known."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter
from scipy.spatial.transform import Rotation

from ocp_ros.flights.identify.columns import read_trace
from ocp_ros.flights.identify.usd_log import read_usd_log
from ocp_ros.flights.identify.vehicle_fit import identify
from ocp_ros.settings import InputError, load_config
from ocp_sim.benchmarks.identify import without_voltage

VEHICLE = load_config("cf21")
LAG = 0.087
DRAG = 0.4


def lagged(values, lag):
    kept = np.exp(-0.001 / lag)
    return values[0] + lfilter([1 - kept], [1, -kept], values - values[0])


@pytest.fixture(scope="module")
def variables():
    """A level vehicle that circles and bobs, on a battery that sags. It is worked out at 1 kHz."""
    time = np.arange(20_000) / 1000
    duty = 0.8 + 0.05 * np.sin(5 * time) + 0.04 * np.sin(13 * time) + 0.03 * np.sin(29 * time)
    volts = 4.9 - 1.7 * lagged(duty, 0.015)
    newtons = 4 * np.polyval((0.006777, -0.026793, 0.065238, -0.024765), duty * volts)
    lift = lagged(np.sqrt(newtons), LAG) ** 2
    lift *= 9.81 / lift.mean()
    lift = lift[0] + lfilter(
        *butter(2, 30, fs=1000), lift - lift[0]
    )  # The firmware filters the accelerometer.
    rotation = Rotation.from_euler("z", np.full((len(time), 1), 2.0))
    drag = rotation.inv().apply(-DRAG * np.column_stack([-np.sin(time), np.cos(time), 0 * time]))
    columns = {
        "stateEstimate.x": np.cos(time),
        "stateEstimate.y": np.sin(time),
        "stateEstimate.z": 1 + 0 * time,
    }
    columns |= {
        f"stateEstimate.q{axis}": part for axis, part in zip("xyzw", rotation.as_quat().T, strict=True)
    }
    columns |= {"acc.x": drag[:, 0] / 9.81, "acc.y": drag[:, 1] / 9.81, "acc.z": lift / 9.81}
    columns |= {f"motor.m{number}": np.round(65535 * duty) for number in range(1, 5)}
    return {
        name: values[::10]
        for name, values in ({"Timestamp": 1000 * time, "pm.vbat": volts} | columns).items()
    }


def as_csv(path, variables):
    np.savetxt(
        path, np.column_stack(list(variables.values())), "%.6f", ",", header=",".join(variables), comments=""
    )
    return path


def as_usd(variables, version=2):
    """The battery has an event of its own, and a third event is never logged."""
    types = {name: "H" if "motor" in name else "I" if "quat" in name else "f" for name in variables}
    fast = [name for name in variables if name not in ("Timestamp", "pm.vbat")]
    events = {0xFFFF: ("fixedFrequency", fast), 3: ("battery", ["pm.vbat"]), 7: ("unused", [])}
    content = struct.pack("<BHH", 0xBC, version, len(events))
    for number, (event, names) in events.items():
        content += struct.pack("<H", number) + event.encode() + b"\0" + struct.pack("<H", len(names))
        content += b"".join(f"{name}({types[name]})\0".encode() for name in names)
    for row, milliseconds in enumerate(variables["Timestamp"]):
        stamp = (
            struct.pack("<I", round(milliseconds))
            if version == 1
            else struct.pack("<Q", round(1e3 * milliseconds))
        )
        for number in (3, 0xFFFF):
            content += struct.pack("<H", number) + stamp
            for name in events[number][1]:
                value = variables[name][row]
                content += struct.pack(f"<{types[name]}", value if types[name] == "f" else int(value))
    return content + struct.pack("<I", zlib.crc32(content))


def fitted(path):
    trace = read_trace(path, VEHICLE)
    return identify(trace, VEHICLE), " ".join(trace.notes)


def assert_recovered(result):
    assert result.found["motor_lag"].value == pytest.approx(LAG, rel=0.06)
    assert result.found["drag"].value == pytest.approx(DRAG, rel=0.03)


def test_the_batterys_sag_does_not_pass_for_slow_motors(variables, tmp_path):
    without = {name: values for name, values in variables.items() if name != "pm.vbat"}
    result, _ = fitted(as_csv(tmp_path / "log.csv", without))
    assert_recovered(result)
    assert "weigh" not in result.undetermined["thrust_scale"]


@pytest.mark.parametrize("flight", ["B2_circle_fast_rep1", "B3_figure8_medium_rep1"])
def test_a_real_flight_gives_the_same_lag_without_its_voltage(shared_data, tmp_path, flight):
    path = shared_data / "nanobench" / f"{flight}.csv"
    lag = fitted(path)[0].found["motor_lag"].value
    blind, _ = fitted(without_voltage(path, tmp_path))
    if "motor_lag" in blind.found:
        assert blind.found["motor_lag"].value == pytest.approx(lag, abs=1.5 * blind.found["motor_lag"].error)
    else:
        assert "pm.vbat" in blind.undetermined["motor_lag"]


@pytest.mark.parametrize(
    ("name", "rows", "values", "words"),
    [
        ("motor.m2", slice(300, None, 100), 4e6, "17 of 2,000 rows, for motor counts outside"),
        ("motor.m1", slice(500, 520), -70, "20 of 2,000 rows, for motor counts outside"),
        ("acc.z", slice(500, 900), 120, "400 of 2,000 rows, for an acceleration"),
        ("pm.vbat", slice(500, 520), 0, "for a voltage"),
        ("stateEstimate.x", slice(500, None, 300), 40, "5 of 2,000 rows, for a position"),
    ],
)
def test_impossible_rows_are_left_out_and_named(variables, tmp_path, name, rows, values, words):
    broken = variables | {name: variables[name].copy()}
    broken[name][rows] = values
    result, notes = fitted(as_csv(tmp_path / "log.csv", broken))
    assert_recovered(result)
    assert words in notes


def test_a_signal_that_was_extrapolated_is_left_out_from_where_it_was_lost(variables, tmp_path):
    broken = {name: values.copy() for name, values in variables.items()}
    for name in (name for name in broken if name.startswith("motor")):
        broken[name][1000:] = broken[name][1000] + 30 * np.arange(1000)
    result, notes = fitted(as_csv(tmp_path / "log.csv", broken))
    assert_recovered(result)
    assert "999 of 2,000 rows" in notes


def test_a_wrong_unit_is_named_and_not_left_out(variables, tmp_path):
    with pytest.raises(InputError, match=r"an acceleration of over .* in 100% of its rows: check"):
        fitted(as_csv(tmp_path / "log.csv", variables | {"acc.z": 9.81 * variables["acc.z"]}))


@pytest.mark.parametrize(("version", "cut"), [(1, 0), (2, 0), (2, 1001)])
def test_a_micro_sd_log_is_read_even_if_its_power_was_cut(variables, tmp_path, version, cut):
    content = as_usd(variables, version)
    (tmp_path / "log00").write_bytes(content[: len(content) - cut])
    result, notes = fitted(tmp_path / "log00")
    assert_recovered(result)
    assert ("cut short" in notes) == bool(cut)


def test_the_compressed_state_gives_the_same_fit(variables, tmp_path):
    """A turn of 2 rad about z: z is the largest part, and w is 0.540, or 390 of 511 parts of 1/√2."""
    packed = {f"stateEstimateZ.{axis}": np.round(1000 * variables[f"stateEstimate.{axis}"]) for axis in "xyz"}
    packed["stateEstimateZ.quat"] = np.full(2000, 2 << 30 | 390)
    rest = {name: values for name, values in variables.items() if not name.startswith("stateEstimate.")}
    (tmp_path / "log00").write_bytes(as_usd(rest | packed))
    assert_recovered(fitted(tmp_path / "log00")[0])


def test_a_micro_sd_log_that_lacks_a_signal_says_what_to_log(variables, tmp_path):
    (tmp_path / "log00").write_bytes(
        as_usd({name: x for name, x in variables.items() if "motor" not in name})
    )
    with pytest.raises(InputError, match=r"add motor.m1 to m4, and pm.vbat to the card's config.txt"):
        fitted(tmp_path / "log00")


@given(st.integers(1, 600), st.binary(max_size=8))
def test_a_damaged_micro_sd_log_is_refused_or_read_as_damaged(variables, tmp_path_factory, place, junk):
    content = as_usd({name: values[:5] for name, values in variables.items()})
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:place] + junk + content[place + 1 :])
    try:
        assert read_usd_log(path).whole == (path.read_bytes() == content)
    except InputError as error:
        assert "micro-SD log" in str(error)
