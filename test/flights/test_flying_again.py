import pytest

from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

TUNED = {
    "position_xy": 20,
    "position_z": 43,
    "velocity_xy": 7.8,
    "velocity_z": 6.1,
    "attitude_xy": 3300,
    "rate_feedback": 1.2,
    "spin_feedback": 1.4,
    "thrust_feedback": 3,
}
MEASURED = {"delay": 0.034, "motor_lag": 0.095, "rate_gain": 135}
PLANT = {
    "payload": 0.0127,
    "payload_offset": (0.0006, 0.0009, -0.01),
    "wind": (0.5, -3.6, 0),
    "heading": -2.44,
    "delay": 0.033,
    "motor_lag": 0.109,
    "thrust_curve": 0.09,
    "motor_spread": 0.004,
}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_loaded_vehicle_takes_off_again_on_its_tuned_gains(seed):
    """Flown in full from the floor, such gains rock it, and the motors have no thrust left to climb."""
    settings = {"gains": TUNED, "nominal": MEASURED, "plant": PLANT, "flight.duration": 0.1}
    log = fly(load_scenario("hover", None, settings), seed)
    assert (log.failure, log.crashed) == (None, False)
