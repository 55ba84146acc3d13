import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ocp_ros.cli.main import main
from ocp_ros.flights.export import export_csv
from ocp_ros.flights.recording import Recorder
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

PLANTED = {"motor_lag": 0.11, "delay": 0.03, "thrust_scale": 0.9, "drag": (0.02, 0.02, 0.03)}
MAPPING = ["time=ms*0.001", "x=East", "y=North", "z=Up", "thrust_n=Force"]
MAPPING += [f"{angle}={angle}_deg*0.0174533" for angle in ("roll", "pitch", "yaw")]


@pytest.fixture(scope="module")
def log():
    return fly(
        load_scenario(overrides={"flight.duration": 12, "plant": PLANTED | {"heading": 1.0, "flaws": "none"}})
    )


@pytest.fixture
def foreign(log, tmp_path):
    """The flight as another logger might keep it, with one cell missing."""
    steps = log.steps
    path = tmp_path / "theirs.csv"
    angles = Rotation.from_quat(steps[:, RECORD.quaternion_xyzw]).as_euler("xyz", degrees=True)
    rows = np.column_stack(
        [1000 * steps[:, RECORD.time], steps[:, RECORD.position], angles, 0.039 * steps[:, RECORD.thrust]]
    )
    rows[700, 5] = np.nan
    np.savetxt(
        path, rows, "%.6f", ";", header="ms;East;North;Up;roll_deg;pitch_deg;yaw_deg;Force", comments=""
    )
    path.write_text(path.read_text().replace(".", ",").replace("nan", ""))
    return path


def ocp(capsys, *words, columns=()):
    status = main(["identify", *map(str, words), *(f"--column={column}" for column in columns), "--json"])
    output = capsys.readouterr()
    return json.loads(output.out) if status == 0 else (status, output.err)


def test_a_recording_gives_a_profile_whose_simulation_is_the_same_vehicle(log, tmp_path, capsys):
    recorder = Recorder(tmp_path, log.settings)
    recorder.add_steps(log.steps)
    recorder.close()
    (out := tmp_path / "mine.yaml").write_text("earlier")
    result = ocp(capsys, tmp_path, "--out", out)
    assert result["motor_lag_s"] == pytest.approx(0.11, rel=0.08)
    assert result["drag_per_s"] == pytest.approx(0.02 / 0.039, rel=0.05)
    assert (tmp_path / "mine.yaml.previous").read_text() == "earlier"
    twin = load_scenario(vehicle=out, overrides={"flight.duration": 4})
    for name, value in PLANTED.items():
        assert twin[f"plant.{name}"] == pytest.approx(value, rel=0.08)
    assert twin["plant.inertia"] == pytest.approx(log.settings["plant.inertia"], rel=0.15)
    assert twin["nominal.delay"] == twin["plant.delay"] and fly(twin).failure is None


def test_a_users_own_vehicle_keeps_its_kind_and_its_rate_loop(tmp_path, capsys):
    (own := tmp_path / "own.yaml").write_text("base: cf21_brushless\nnominal: {mass: 0.05, max_thrust: 0.95}")
    gains = []
    for name, vehicle in (("real", own), ("twin", tmp_path / "real.yaml")):
        config = load_scenario(vehicle=vehicle, overrides={"flight.duration": 4})
        assert config["crazyflie.brushless"]
        (tmp_path / name).mkdir()
        recorder = Recorder(tmp_path / name, config)
        recorder.add_steps(fly(config).steps)
        recorder.close()
        gains.append(ocp(capsys, tmp_path / name, "--out", tmp_path / f"{name}.yaml")["rate_gain_per_s"])
    assert gains[1] == pytest.approx(gains[0], rel=0.12)


def test_our_own_export_is_read_unasked(log, tmp_path, capsys):
    result = ocp(capsys, export_csv(log, tmp_path)[0], "--vehicle", "cf21_upgrade")
    assert result["delay_s"] == pytest.approx(0.03, abs=0.002)


def test_other_names_and_units_are_read_through_a_mapping(foreign, capsys):
    result = ocp(capsys, foreign, "--vehicle", "cf21_upgrade", "--predict", foreign, columns=MAPPING)
    assert result["thrust_scale"] == pytest.approx(0.9, abs=0.02)
    assert result["motor_lag_s"] == pytest.approx(0.11, rel=0.15)
    assert result["rate_gain_per_s"] is None and "rate_gain_per_s" in result["undetermined"]
    errors = result["prediction_error_m_s2"]
    assert errors["fitted"] < errors["stock_with_fitted_thrust"] < errors["stock"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([], "has no time"),
        ([*MAPPING, "time=ms"], "milliseconds"),
        ([*MAPPING, "roll=roll_deg"], "look like degrees"),
        ([*MAPPING, "x=Est"], "did you mean 'east'"),
        ([*MAPPING, "thrst=Force"], "did you mean 'thrust'"),
        ([*MAPPING, "x=East*much"], "must be a number"),
        ([*MAPPING[:5], "qx=East"], "qx, qy, qz, qw"),
        ([*MAPPING, "thrust_n=Force*0"], "0.0 s of free flight"),
        (["time"], "SIGNAL=NAME"),
    ],
)
def test_a_log_that_cannot_be_fitted_gets_one_line_and_no_profile(foreign, capsys, columns, message):
    status, error = ocp(capsys, foreign, "--out", foreign.with_suffix(".yaml"), columns=columns)
    assert status == 2 and message in error and error.count("\n") == 1
    assert not foreign.with_suffix(".yaml").exists()


def test_the_log_is_never_overwritten(foreign, capsys):
    assert ocp(capsys, foreign, "--out", foreign, columns=MAPPING)[0] == 2


def test_nanobench_is_read_as_it_is_and_its_profile_flies(shared_data, tmp_path, capsys):
    result = ocp(capsys, shared_data / "nanobench/B2_circle_fast_rep1.csv", "--out", tmp_path / "real.yaml")
    assert result["thrust_scale"] is None and "45 g" in result["undetermined"]["thrust_scale"]
    assert (
        fly(load_scenario(vehicle=tmp_path / "real.yaml", overrides={"flight.duration": 4})).failure is None
    )


def test_the_firmwares_names_and_units_are_read_unasked(log, tmp_path, capsys):
    step = RECORD.split(log.steps.T)
    angles = Rotation.from_quat(step.quaternion_xyzw.T).as_euler("xyz", degrees=True) * [1, -1, 1]
    rows = np.column_stack([1000 * step.time, step.position.T, angles, 0.039 * step.thrust])
    names = [f"stateEstimate.{name}" for name in ("x", "y", "z", "roll", "pitch", "yaw")]
    header = ",".join(["Timestamp", *names, "Thrust (N)"])
    np.savetxt(path := tmp_path / "cfclient.csv", rows, "%.6f", ",", header=header, comments="")
    result = ocp(capsys, path, "--vehicle", "cf21_upgrade")
    assert result["drag_per_s"] == pytest.approx(0.02 / 0.039, rel=0.05)
    mirrored = ocp(capsys, path, "--vehicle", "cf21_upgrade", columns=["roll=stateEstimate.roll*-0.0174533"])
    assert "check the attitude's signs" in str(mirrored) or "no quadrotor fits" in str(mirrored)


def test_a_profiles_lists_may_be_typed_without_brackets(log, tmp_path, capsys):
    steps, profile, results = export_csv(log, tmp_path)[0], tmp_path / "mine.yaml", []
    for form in ("[{0}, {0}, {0}]", "{0}, {0}, {0}"):
        profile.write_text(f"plant:\n  drag: {form.format(0.02)}\n  inertia: {form.format('2e-5')}\n")
        result = ocp(capsys, steps, "--vehicle", profile, "--predict", steps, "--out", tmp_path / "out.yaml")
        results.append((result, (tmp_path / "out.yaml").read_text()))
    assert results[0] == results[1]


def test_the_twin_of_a_vehicle_with_a_curved_thrust_hovers_on_the_same_command(tmp_path, capsys):
    real = fly(load_scenario(overrides={"flight.duration": 4}))
    recorder = Recorder(tmp_path, real.settings)
    recorder.add_steps(real.steps)
    recorder.close()
    ocp(capsys, tmp_path, "--out", tmp_path / "twin.yaml")
    twin = fly(load_scenario(vehicle=tmp_path / "twin.yaml", overrides={"flight.duration": 4}))
    hover = [flight.steps[flight.tracking, RECORD.thrust].mean() for flight in (real, twin)]
    assert hover[1] == pytest.approx(hover[0], rel=0.02)
