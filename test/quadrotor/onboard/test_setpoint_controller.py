import numpy as np
import pytest
from fixtures.onboard import onboard_config, tuning_flight

from ocp_ros.flights.metrics import summarise
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.vehicles.crazyflie.onboard.setpoints import first_parameters
from ocp_sim.experiments.cases import draw_case
from ocp_sim.lockstep import Simulation, fly
from ocp_sim.plant.body import BODY
from ocp_sim.scenarios import load_scenario


def test_an_unannounced_payload_is_weighed(onboard):
    simulation, _ = tuning_flight(onboard)
    assert next(iter(simulation.plant.parameters.values())) == pytest.approx(0.051, rel=0.015)


def test_a_dropped_payload_is_followed(onboard):
    log = fly(
        onboard_config(onboard, {"plant.payload_drop": 14, "flight.duration": 14, "trajectory.period": 7})
    )
    assert not log.failure and log.steps[log.tracking, RECORD.mass_ratio][-1] == pytest.approx(1, abs=0.04)


def test_parameters_change_at_one_to_five_hertz_while_tuning(onboard):
    steps = tuning_flight(onboard)[1].steps
    steps = steps[steps[:, RECORD.phase] == Phase.TUNING][:400]
    written = np.column_stack([steps[:, RECORD.log_gains], steps[:, RECORD.mass_ratio]])
    gaps = np.diff(steps[1:, RECORD.time][np.diff(written, axis=0).any(axis=1)])
    assert gaps.min() >= 0.2 and gaps.max() <= 1


def test_a_failsafe_brings_the_starting_gains_back_and_keeps_the_mass(onboard):
    config = onboard_config(onboard, {"trajectory.period": 7})
    simulation = Simulation(config)
    (mass, _), *gains = first_parameters(config).items()
    simulation.advance(15)
    assert not set(gains) <= set(simulation.plant.parameters.items())
    simulation.plant.configure(config.replace({"plant.battery": 0.01}))
    log = simulation.run()
    assert "battery" in log.failure and not log.crashed
    assert simulation.plant.parameters[mass] == pytest.approx(0.051, rel=0.03)
    # Lee's attitude integral rises slowly, and may still be on its way.
    assert {gain for gain in gains if "KI_" not in gain[0]} <= set(simulation.plant.parameters.items())


@pytest.mark.parametrize(
    ("controller", "force_scale"),
    [
        ("lee", {"plant.firmware": "released"}),
        ("lee", {"plant.thrust_scale": 0.8, "plant.payload": 0}),
        ("lee", {"plant.thrust_scale": 1.5}),
        ("mellinger", {"plant.firmware": "released"}),
    ],
)
def test_lost_positioning_ends_in_a_gentle_descent_whatever_the_firmwares_newton(controller, force_scale):
    hover = {"plant.sensing": "lighthouse", "trajectory.name": "hover", "flight.duration": 6}
    simulation = Simulation(onboard_config(controller, hover | force_scale))
    simulation.advance(7)
    blinded = {"plant.occlusion_rate": 1e3, "plant.occlusion": 1e6}
    simulation.plant.configure({**simulation.plant.vehicle.config, **blinded})
    log = simulation.run()
    time = log.truth[:, 0]
    height = log.truth[:, 3]
    assert "positioning" in log.failure  # By the filter's variance or by the motion, whichever is first.
    assert not log.crashed
    assert height.max() < log.settings["flight.height"] + 0.3
    assert np.gradient(height, time).min() > -1.2


def test_lee_lifts_a_heavy_payload_though_its_heading_settles_on_the_floor():
    heavy = {"plant.sensing": "lighthouse", "plant.heading": 2.9, "plant.payload": 0.018}
    log = fly(onboard_config("lee", heavy | {"trajectory.name": "hover", "flight.duration": 1}))
    assert log.failure is None


def test_stiff_gains_do_not_fight_the_floor_over_a_tilted_marker_frame():
    stiff = {"position_xy": 35, "velocity_xy": 13, "attitude_xy": 1900, "rate_xy": 215}
    loaded = {"plant.sensing": "mocap", "plant.marker_tilt": 0.03, "plant.payload": 0.016}
    settings = loaded | {f"gains.{name}": gain for name, gain in stiff.items()} | {"tuner.method": "fixed"}
    simulation = Simulation(onboard_config("mellinger", settings | {"plant.motor_lag": 0.05}))
    simulation.advance(1.0)
    thrusts = simulation.plant.vehicle.body[BODY.rotors] ** 2
    assert simulation.plant.grounded
    assert np.ptp(thrusts) < 0.25  # Of full thrust. Saturated torque would part them by 0.9.
    simulation.advance(3.0)
    assert simulation.plant.position[2] > 0.5


def test_an_off_centre_load_keeps_its_trim_while_lee_is_tuned():
    load = {"nominal.payload": 0.006, "plant.payload": 0.006, "plant.payload_offset": (0.03, 0, 0)}
    log = fly(onboard_config("lee", load | {"plant.sensing": "mocap", "flight.auto_tune": True}))
    assert log.failure is None
    assert log.error[log.tracking].max() < 0.2


@pytest.mark.parametrize(("controller", "seed"), [("mellinger", 22170), ("lee", 11023)])
def test_drawn_vehicles_with_very_slow_motors_survive_a_tuning(controller, seed):
    config = load_scenario(overrides={"onboard.controller": controller, "flight.duration": 40})
    case = draw_case(config, seed, {"plant.sensing": "realistic"})
    log = fly(config.replace(case.overrides | {"flight.auto_tune": True}), seed)
    assert log.settings["plant.motor_lag"] > 0.13
    assert not log.crashed


def test_a_gap_of_the_radio_does_not_upset_the_weighing():
    stiff = {"gains.position_z": 60, "gains.velocity_z": 16, "tuner.method": "fixed"}
    gaps = {"plant.gap_rate": 0.5, "flight.duration": 15, "trajectory.period": 5}
    log = fly(onboard_config("mellinger", stiff | gaps))
    settled = log.steps[log.tracking][300:]
    assert np.diff(settled[:, RECORD.time]).max() > 0.08
    assert settled[:, RECORD.mass_ratio] == pytest.approx(0.051 / 0.039, rel=0.03)


def test_motors_too_slow_for_the_stock_gains_crash_nothing(onboard):
    log = fly(
        onboard_config(onboard, {"plant.motor_lag": 0.145, "flight.duration": 15, "trajectory.period": 7})
    )
    assert not (log.crashed or log.failure) and log.steps[-500:, RECORD.oscillation].max() < 1


def test_slow_motors_in_a_wind_track_as_well_as_on_the_stock_gains(onboard):
    slow = {
        "plant.motor_lag": 0.11,
        "plant.velocity_lag": 0.025,
        "plant.wind": (2.5, 0, 0),
        "plant.gust": 0.2,
    }
    config = onboard_config(onboard, slow | {"flight.duration": 25, "trajectory.period": 7})
    tuned, fixed = (fly(config.replace({"tuner.method": method})) for method in ("guarded", "fixed"))
    assert summarise(tuned)["rms_error_m"] < 1.05 * summarise(fixed)["rms_error_m"]  # Laps scatter.
    integral = tuned.steps[tuned.tracking, RECORD.log_gains.start][::100]
    assert np.abs(np.diff(integral)).max() < 0.15  # In a second.


def test_quick_motors_earn_mellinger_no_gains_that_a_gap_of_the_radio_would_upset():
    config = onboard_config(
        "mellinger", {"plant.motor_lag": 0.035, "plant.payload": 0, "flight.auto_tune": True}
    )
    assert summarise(fly(config))["gains"]["attitude_xy"] < 3600
