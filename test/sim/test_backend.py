"""The simulator behind the arming gate, in lock step."""

from types import SimpleNamespace

import numpy as np
import pytest

from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.signals import Command, Pose
from ocp_ros.vehicles.errors import VehicleError
from ocp_ros.vehicles.gate import ArmingGate
from ocp_sim.backend import SimulatedBackend
from ocp_sim.scenarios import load_scenario


@pytest.fixture
def bench():
    config = load_scenario("hover", overrides={"flight.height": 0.6, "flight.auto_take_off": False})
    backend = SimulatedBackend(config, seed=0, origin=1000.0)
    flight = Flight(config.without("plant"), Controller(config.without("plant")))
    bench = SimpleNamespace(backend=backend, flight=flight, controller_alive=True)

    def receive(measurement):
        if isinstance(measurement, Pose):
            flight.observe(measurement)
        elif bench.controller_alive:
            bench.gate.command(flight.step(measurement, backend.now() - measurement.time))

    def run(seconds):
        for _ in range(round(seconds / backend.plant.period)):
            bench.gate.tick()
            backend.step()

    bench.gate = ArmingGate(backend, config, receive, backend.now)
    bench.gate.start(ticking=False)
    bench.run = run
    run(1)
    return bench


def take_off(bench):
    bench.gate.clear()
    assert bench.flight.take_off()[0]
    bench.run(4)
    assert bench.flight.phase is Phase.TRAJECTORY


def test_no_thrust_passes_a_gate_that_was_not_cleared(bench):
    assert bench.flight.take_off()[0]
    bench.run(1.5)
    assert bench.backend.plant.grounded
    assert not bench.gate.airborne


def test_a_dead_controller_is_followed_by_a_descent(bench):
    take_off(bench)
    bench.controller_alive = False
    bench.run(8)
    assert "controller is silent" in bench.gate.fault
    assert not bench.gate.airborne
    assert not bench.backend.plant.crashed


def test_a_wreck_is_refused_until_it_is_reset(bench):
    take_off(bench)
    bench.gate.stop()
    bench.flight.stop()
    bench.run(2)
    assert bench.gate.condition()[1]["crashed"]
    with pytest.raises(VehicleError, match="reset"):
        bench.gate.clear()
    bench.backend.reset()
    bench.run(2)
    take_off(bench)


def test_levelling_leans_the_way_that_it_is_asked_to(bench):
    take_off(bench)
    for _ in range(40):
        bench.backend.level(Command(11.0, tilt=(0.1, 0.2)), for_good=True)
        bench.backend.plant.step(bench.backend._command)
    assert np.sign(bench.backend.plant.truth.velocity[:2]).tolist() == [1, -1]
