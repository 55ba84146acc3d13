"""The full-state setpoint of a law that runs on board, allowing for the radio's delay and its gaps."""

from __future__ import annotations

from typing import NamedTuple

import casadi as ca

from ocp_ros.quadrotor.laws.context import StepContext

_GAP_PERIODS = 3.5  # A step of more periods is a gap of the radio, and not a lost packet or two.
_CATCH_UP = 0.15  # s: slower than any attitude loop, and over before the tuner counts records again.


class FullState(NamedTuple):
    """A setpoint, or a difference of two. The rates are in the body frame, and the rest in the world's."""

    position: ca.SX
    velocity: ca.SX
    acceleration: ca.SX
    body_rates: ca.SX


def ahead(step: StepContext, lead: ca.SX, reference_rates: ca.SX, extra_acceleration: ca.SX) -> FullState:
    """Return the reference as it will be in `lead` seconds."""
    sample = step.sample
    mean_velocity = sample.target_velocity + lead / 2 * sample.target_acceleration
    mean_acceleration = sample.target_acceleration + lead / 2 * sample.target_jerk
    return FullState(
        position=sample.target_position + lead * mean_velocity,
        velocity=sample.target_velocity + lead * mean_acceleration,
        acceleration=sample.target_acceleration + lead * sample.target_jerk + extra_acceleration,
        body_rates=reference_rates + lead * step.filters.slope("turning", reference_rates, step.period),
    )


def without_jumps(step: StepContext, wanted: FullState) -> tuple[FullState, FullState]:
    """Return the setpoint to send, and what it differs by from the one that is `wanted`.

    After a gap of the radio it goes on from the one that the vehicle has held, and catches up smoothly.
    A jump would saturate a stiff attitude loop, whose swing slow motors cannot stop.
    """
    filters = step.filters
    setpoint = ca.horzcat(*wanted)
    last_sent = filters.recall("sent", setpoint)
    behind = filters.recall("behind", ca.DM.zeros(setpoint.shape)) * ca.exp(-filters.dt / _CATCH_UP)
    after_gap = step.airborne * (filters.dt > _GAP_PERIODS * step.period)
    behind = filters.store("behind", ca.if_else(after_gap, last_sent - setpoint, behind))
    sent = filters.store("sent", setpoint + behind)
    return FullState(*ca.horzsplit(sent)), FullState(*ca.horzsplit(behind))
