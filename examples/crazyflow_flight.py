"""Fly `Autopilot` along a zigzag in crazyflow, an independent simulator, and watch it learn.

    pip install crazyflow
    python examples/crazyflow_flight.py [SECONDS]

The vehicle is crazyflow's Crazyflie with the thrust upgrade. `Autopilot` is told its mass and its largest
thrust, and finds the rest in flight. crazyflow has no radio, so this delays each command by 20 ms.
"""

import sys
from collections import deque

import crazyflow  # It must be loaded before SciPy is.
import numpy as np
from crazyflow.control.transform import motor_force2rotor_vel

import ocp_ros

PERIOD = 0.01  # s
DELAY = 0.02  # s
GRAVITY = 9.81  # m/s²
START = np.array([0.0, 0.0, 2.0])  # m
MASS = 0.0379  # kg
MAX_THRUST = 0.72  # N


def hovering_simulation():
    """Return crazyflow with one vehicle in the air, which takes body rates and thrust."""
    simulation = crazyflow.Sim(drone="cf2x_T350", dynamics="first_principles", control="body_rate")
    data = simulation.data
    # Its rate loop is Mellinger's attitude loop, which also levels the vehicle unless these gains are zero.
    loop = data.controls.body_rate
    loop = loop.replace(params=loop.params | {name: 0 * loop.params[name] for name in ("kR", "ki_m")})
    hover = motor_force2rotor_vel(data.states.rotor_vel + MASS * GRAVITY / 4, data.params.rpm2thrust)
    simulation.data = data.replace(
        controls=data.controls.replace(body_rate=loop),
        states=data.states.replace(pos=data.states.pos + START, rotor_vel=hover),
    )
    return simulation


def zigzag(seconds):
    """Return straight legs of 1.25 s between random points. No vehicle can fly their corners exactly."""
    times = np.arange(1, seconds + 3, 1.25)
    corners = START + np.random.default_rng(0).uniform(-0.5, 0.5, (len(times), 3))
    corners[0] = START
    return ocp_ros.Path(times, corners)


def fly(seconds):
    """Return the pilot, and its distance from the path at each step, in m."""
    simulation = hovering_simulation()
    config = ocp_ros.load_config("cf21_upgrade", {"nominal.mass": MASS, "nominal.max_thrust": MAX_THRUST})
    pilot = ocp_ros.Autopilot(config)
    path = zigzag(seconds)
    radio = deque([[0, 0, 0, MASS * GRAVITY]] * round(DELAY / PERIOD))
    errors = []
    for time in np.arange(0, seconds, PERIOD):
        truth = simulation.data.states
        motion = [np.asarray(part)[0, 0] for part in (truth.pos, truth.vel, truth.quat, truth.ang_vel)]
        state = ocp_ros.State(time, *motion)
        errors.append(np.linalg.norm(state.position - path.position_at(time)))
        command = pilot.step(state, path)
        radio.append([*command.body_rates, command.thrust * MASS])
        simulation.body_rate_control(np.array([[radio.popleft()]], dtype=np.float32))
        simulation.step(round(simulation.freq * PERIOD))
    return pilot, np.array(errors)


def main(seconds=20.0):
    pilot, errors = fly(float(seconds))
    for event in pilot.events:
        print(f"{event.time:5.1f} s  {event.message}")
    for name, half in zip(("first", "second"), np.array_split(errors, 2), strict=True):
        print(f"RMS error in the {name} half: {1000 * np.sqrt(np.mean(half**2)):.1f} mm")


if __name__ == "__main__":
    main(*sys.argv[1:])
