"""Fly `Autopilot` in RotorPy, an independent simulator, against published M-GAPS.

    pip install rotorpy
    python examples/rotorpy_flight.py [detuned|payload|wind] [SECONDS]

The vehicle is RotorPy's own Crazyflie. RotorPy has no radio, and runs its rate loop once a step, so this
steps it at 2 ms, holds each command for 10 ms, delays it by 20 ms, and adds noise to the state.
"""

import sys
from collections import deque

import numpy as np
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

import ocp_ros

TICK = 0.002  # s: RotorPy's step, and so its rate loop's period.
PERIOD = 0.01  # s between states and between commands.
DELAY = 0.02  # s from a state to the command that answers it.
RAMP = 4.0  # s in which the figure-8 speeds up, before errors count.
GRAVITY = 9.81  # m/s²
LOST = 3.0  # m of error, at which a flight is given up.

# What a user would know from the data sheet. Delay, motor lag and the rate loop are left to be identified.
NOMINAL = {
    "nominal.mass": quad_params["mass"],
    "nominal.max_thrust": 4 * quad_params["k_eta"] * quad_params["rotor_speed_max"] ** 2,
}
PUBLISHED_MGAPS = {"tuner.method": "mgaps", "estimator.method": "none"}
EXPERIMENTS = {
    "detuned": {"gain_scale": 0.5},
    "payload": {"payload": 0.38 * quad_params["mass"], "lap": 6.0},  # The same share as 15 g on 39 g.
    "wind": {"wind": 5.0},
}


def figure_eight(time, lap):
    """Return the thesis's figure-8 as a Reference. Its phase speeds up smoothly from rest."""
    ramped = min(time / RAMP, 1.0)
    speed = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6]) * 2 * np.pi / lap
    phase = RAMP * speed.integ()(ramped) + speed(1) * max(time - RAMP, 0)
    turns = np.array([1, 2, 2])
    rate, rate_dot, rate_ddot = (turns * speed.deriv(n)(ramped) / RAMP**n for n in range(3))
    size = np.array([-0.75, 0.375, -0.375])
    sin = size * np.sin(turns * phase)
    cos = size * np.cos(turns * phase)
    return ocp_ros.Reference(
        position=sin,
        velocity=cos * rate,
        acceleration=cos * rate_dot - sin * rate**2,
        jerk=cos * (rate_ddot - rate**3) - 3 * sin * rate * rate_dot,
    )


def measure(time, truth, random):
    """Return RotorPy's state with the white noise of a good motion-capture system."""
    attitude = Rotation.from_quat(truth["q"]) * Rotation.from_rotvec(random.normal(0, 0.001, 3))
    return ocp_ros.State(
        time=time,
        position=truth["x"] + random.normal(0, 0.0005, 3),
        velocity=truth["v"] + random.normal(0, 0.005, 3),
        quaternion_xyzw=attitude.as_quat(),
        body_rates=truth["w"] + random.normal(0, 0.006, 3),
    )


def fly(settings, seconds=40.0, gain_scale=1.0, payload=0.0, wind=0.0, lap=4.0, seed=0):
    """Return the position error at each step after the ramp, in m. The flight ends early if it is lost."""
    config = ocp_ros.load_config("cf21_upgrade", {**NOMINAL, **settings, "controller.gain_scale": gain_scale})
    pilot = ocp_ros.Autopilot(config)
    mass = quad_params["mass"] + payload
    random = np.random.default_rng(seed)
    one_step = {"method": "RK23", "first_step": TICK}  # As accurate as its default here, and quicker.
    vehicle = Multirotor(
        {**quad_params, "mass": mass}, control_abstraction="cmd_ctbr", integrator_kwargs=one_step
    )
    hover = np.full(4, np.sqrt(mass * GRAVITY / 4 / quad_params["k_eta"]))
    truth = {name: np.zeros(3) for name in ("x", "v", "w", "wind")}
    truth |= {"q": np.array([0.0, 0.0, 0.0, 1.0]), "rotor_speeds": hover}
    radio = deque([{"cmd_thrust": mass * GRAVITY, "cmd_w": np.zeros(3)}] * round(DELAY / PERIOD))
    errors = []
    for time in np.arange(round((RAMP + seconds) / PERIOD)) * PERIOD:
        reference = figure_eight(time, lap)
        command = pilot.step(measure(time, truth, random), reference)
        radio.append(
            {"cmd_thrust": command.thrust * config["nominal.mass"], "cmd_w": np.array(command.body_rates)}
        )
        error = np.linalg.norm(truth["x"] - reference.position)
        if time >= RAMP:
            errors.append(error)
        if error > LOST:
            break
        control = radio.popleft()
        truth["wind"] = np.array([0, wind * (time // 12 % 2), 0])  # Toggled every 12 s.
        for _ in range(round(PERIOD / TICK)):
            truth = vehicle.step(truth, control, TICK)
    return np.array(errors)


def main(experiment="detuned", seconds=40.0):
    for name, settings in (("Published M-GAPS", PUBLISHED_MGAPS), ("Default", {})):
        errors = fly(settings, float(seconds), **EXPERIMENTS[experiment])
        flown = len(errors) * PERIOD
        lost = f", lost after {flown:.0f} s" if flown < float(seconds) - PERIOD else ""
        print(f"{name:17} {100 * np.sqrt(np.mean(errors**2)):5.2f} cm RMS{lost}")


if __name__ == "__main__":
    main(*sys.argv[1:])
