import numpy as np


def test_a_large_error_softens_tuned_gains_for_a_while(airborne):
    flight = airborne()
    flight.fly(10)
    assert flight.fly(1).steps.cascade_speed.min() == 1
    flight.change({"plant.position_offset": (0.5, 0, 0)})
    assert flight.fly(2).steps.cascade_speed.min() < 0.6
    flight.fly(4)
    settled = flight.fly(2).steps
    assert settled.cascade_speed.min() == 1
    assert np.abs(settled.position_error).max() < 0.01


def test_tuning_does_not_sink_a_vehicle_that_has_little_thrust_to_spare(airborne):
    heavy = {"plant.sensing": "mocap", "plant.payload": 0.021, "plant.gust": 0.4, "plant.motor_lag": 0.13}
    flight = airborne(heavy, path=airborne.still)
    flight.fly(12)
    assert np.abs(flight.fly(10).steps.position_error[2]).max() < 0.05
