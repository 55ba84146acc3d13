import math

import numpy as np
import pytest

from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.mission import Flight, Phase, Watchdog
from ocp_ros.quadrotor.signals import Command
from ocp_ros.settings import load_config


@pytest.mark.parametrize("payload", [0, 0.015])
@pytest.mark.parametrize("seconds", [1.0, 1.5, 2.0, 2.5])
@pytest.mark.parametrize("link_too", [False, True])
def test_a_dead_controller_or_link_comes_down_gently(rig, payload, seconds, link_too):
    flown = rig(plant__payload=payload).cruising(seconds)
    flown.controller_alive = False
    if link_too:
        flown.tamper = lambda state: None
    flown.fly(0.5)
    assert flown.watchdog.active and flown.watchdog.blind == link_too
    assert ("link is lost" if link_too else "controller is silent") in flown.watchdog.failure
    assert flown.fly(5.5).impact() < (1.5 if link_too else 1.0)
    truths = np.array(flown.truths)
    assert truths[:, 2].max() < 2.2
    assert (
        max(height for height, sent in zip(truths[:, 2], flown.applied, strict=True) if not sent.thrust)
        < 0.03
    )


@pytest.mark.parametrize(("vehicle", "scale"), [("cf21", 1.3), ("cf21_upgrade", 1), ("cf21_brushless", 1)])
@pytest.mark.parametrize("height", [0.002, 0.01, 0.025, 0.05])
@pytest.mark.parametrize("link_too", [False, True])
def test_silence_at_lift_off_does_not_hold_the_ramps_thrust(rig, vehicle, scale, height, link_too):
    flown = rig("hover", vehicle, plant__thrust_scale=scale).until(Phase.TAKE_OFF)
    while flown.plant.truth.position[2] < height:
        flown.step()
    flown.controller_alive = False
    if link_too:
        flown.tamper = lambda state: None
    flown.fly(7).impact()
    assert np.array(flown.truths)[:, 2].max() < 0.6


def test_a_controller_that_missed_the_lift_off_does_not_drop_the_vehicle(rig):
    flown = rig("hover", "cf21", plant__thrust_scale=1.3).until(Phase.TAKE_OFF)
    while flown.plant.truth.position[2] < 0.025:
        flown.step()
    flown.tamper = lambda state: None
    flown.fly(0.6).tamper = lambda state: state
    assert flown.flight.phase is Phase.BLIND_DESCENT
    assert flown.down() < 1.5
    assert flown.flight.take_off()[0] and flown.cruising().watchdog.failure is None


def test_a_short_silence_is_bridged(rig):
    flown = rig().cruising()
    flown.controller_alive = False
    assert flown.fly(0.3).watchdog.active
    flown.controller_alive = True
    assert not flown.fly(2).watchdog.active
    assert flown.watchdog.failure is None and flown.flight.failure is None


def test_a_controller_that_restarts_does_not_drop_the_vehicle(rig):
    flown = rig("hover").cruising()
    flown.controller_alive = False
    flown.fly(0.8)
    config = flown.config.without("plant").replace({"flight.auto_take_off": False})
    flown.flight = Flight(config, Controller(config))
    flown.controller_alive = True
    assert flown.fly(4).impact() < 1.0
    assert flown.flight.take_off()[0] and flown.cruising().watchdog.failure is None


def test_after_a_cut_it_takes_no_thrust_until_it_is_sent_a_zero():
    watchdog = Watchdog(load_config())
    watchdog.cut()
    for stamp, (thrust, applied) in enumerate([(9.0, 0), (0.0, 0), (9.0, 9), (math.nan, 9), (-1.0, 9)], 1):
        watchdog.feed(Command(thrust, stamp=stamp), stamp / 100)
        assert watchdog.command(stamp / 100).thrust == applied


def test_a_jump_of_the_clock_is_not_a_silence():
    watchdog = Watchdog(load_config())
    watchdog.feed(Command(9.0, stamp=1.0), 1.0)
    assert watchdog.command(3600.0).thrust == 9 and not watchdog.active
