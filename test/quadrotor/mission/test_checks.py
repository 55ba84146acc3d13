import math

import pytest

from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.mission.checks import check_trajectory, check_vehicle
from ocp_ros.quadrotor.signals import State
from ocp_ros.settings import load_config

STILL = [State(step / 100, (2.0, 1.0, 0.03), quaternion_xyzw=(0, 0, 0.8, -0.6)) for step in range(10)]


def preflight(config, states, battery_v=None):
    return [*check_vehicle(config, states, battery_v), check_trajectory(config)]


def failures(states=STILL, battery_v=4.1, **settings):
    config = load_config(overrides={name.replace("__", "."): value for name, value in settings.items()})
    return {check.name: check.message for check in preflight(config, states, battery_v) if not check.ok}


def test_a_sound_vehicle_passes_every_check():
    checks = preflight(load_config(), STILL, 4.1)
    assert [check.name for check in checks if check.ok] == [
        "estimate",
        "level",
        "battery",
        "thrust",
        "gains",
        "trajectory",
    ]


def test_noise_in_the_position_or_in_the_velocity_alone_is_no_drift():
    assert not failures([State(t, (0.15 * t, 0, 0)) for t in (0, 0.1)])
    assert not failures([State(t, (0, 0, 0), (0.15, 0, 0)) for t in (0, 0.1)])


@pytest.mark.parametrize(
    ("arguments", "name", "advice"),
    [
        ({"states": []}, "estimate", "check the link"),
        ({"states": [State(0, (math.nan, 0, 0))]}, "estimate", "reset the estimator"),
        ({"states": [State(0, (0, 0, 0), quaternion_xyzw=(0, 0, 0, 0))]}, "estimate", "reset the estimator"),
        ({"states": [State(0, (0, 0, 0)), State(1, (0.3, 0, 0))]}, "estimate", "moved 0.30 m"),
        ({"states": [State(0, (0, 0, 0), (0, 0, -0.6))]}, "estimate", "0.60 m/s"),
        ({"states": [State(t, (0.15 * t, 0, 0), (0.15, 0, 0)) for t in (0, 0.1)]}, "estimate", "0.15 m/s"),
        ({"states": [State(0, (0, 0, 0), quaternion_xyzw=(1, 0, 0, 0))]}, "level", "tilted by 180°"),
        ({"battery_v": 3.5}, "battery", "charge"),
        ({"nominal__payload": 0.029}, "thrust", "remove 6 g"),
        ({"safety__space": (1.5, 4, 2.5)}, "trajectory", "multiply trajectory.size by 0.73"),
        ({"flight__height": 0.4}, "trajectory", "raise flight.height"),
        (
            {"trajectory__name": "goto", "trajectory__goal": (0, 3, 0)},
            "trajectory",
            "1.20 m too far along +y",
        ),
    ],
)
def test_each_failure_says_what_to_do(arguments, name, advice):
    found = failures(**arguments)
    assert list(found) == [name] and advice in found[name]


def test_the_advice_is_enough():
    assert not failures(nominal__payload=0.029 - 0.006)
    assert not failures(safety__space=(1.5, 4, 2.5), trajectory__size=0.73)


def test_a_low_ceiling_lowers_the_hover_point():
    check = preflight(load_config(overrides={"safety.space": (3, 3, 1.3)}), STILL)[-1]
    assert check.ok and "Lowered the hover point to 0.65 m" in check.message


def test_a_refused_automatic_take_off_ends_the_flight_with_the_reason(rig):
    flown = rig(nominal__payload=0.029).until(Phase.STOPPED, within=4)
    assert "remove 6 g" in flown.flight.failure and not any(command.thrust for command in flown.applied)
