"""The residuals that raise an alarm, each over its limit, and the kernel that computes them.

Each limit is about half as much again as the largest residual of a campaign of flights with no fault.
"""

from __future__ import annotations

import functools
from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.accelerometer import check_accelerometer
from ocp_ros.quadrotor.estimation.integrity.counters import fading_sum
from ocp_ros.quadrotor.estimation.integrity.delay import check_delay, link_is_smooth
from ocp_ros.quadrotor.estimation.integrity.gyro import check_gyro
from ocp_ros.quadrotor.estimation.integrity.layouts import (
    ALARMS,
    EVIDENCE,
    READING,
    TRUST,
    Aid,
    Footing,
    Positioning,
    RateSource,
    in_free_flight,
)
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning, reckon
from ocp_ros.quadrotor.estimation.integrity.repeats import check_repeats
from ocp_ros.quadrotor.estimation.integrity.steps import check_steps

# Limits of the estimate against the gyro, the accelerometer and itself: with poses, and without.
_TILT = (0.15, 0.25)  # rad
_HEADING = 0.4  # rad
_FELT_SIDEWAYS = (0.35, 0.6)  # m/s
_FELT_VERTICAL = (0.15, 0.25)  # m/s
_BUMP = 0.5  # m/s more near the floor: a bump can fall between two samples of the accelerometer,
_TOUCHDOWN = 1.2  # and so can a whole touchdown.
_KINK = 0.15  # m/s sideways, as a drift begins,
_KINK_TIME = 0.2  # within so few s that no error of the tilt explains it.
_UNFELT_MEMORY = 0.7  # s for which the limits allow for a change of the force during a gap.
_CREEP = (0.12, 0.25)  # m/s², which moves a vehicle by half a metre in two or three seconds,
_CREEP_SMOOTHING = 1.0  # smoothed over so many s,
_CREEP_MEMORY = 8.0  # against the mean of so many,
_CREEP_SETTLING = 1.5  # from this many after the lift-off.
_SLIP_SIDEWAYS = (0.1, 0.6)  # m
_SLIP_VERTICAL = (0.1, 0.25)  # m
_SLIP_MEMORY = 2.0  # s over which the slip adds up.
# The reports' slip comes and goes with every lap, so a longer memory shows a slower drift.
_REPORTED_SLIP_SIDEWAYS = 0.6  # m
_REPORTED_SLIP_VERTICAL = 0.4  # m
_REPORTED_SLIP_MEMORY = 6.0  # s
# A Crazyflie's own filter knows nothing of the wind, so its velocity is off by up to this many m/s for each
# m/s² of sideways push. The limits without poses grow by as much.
_WIND_ERROR = 0.25

# Limits against the commands, in m/s. They allow for what the air and the payload can do unannounced.
_MODELLED_SIDEWAYS = 1.3  # A fan that is switched on.
_MODELLED_DOWN = 1.2  # A load that is picked up.
_MODELLED_UP = 2.2  # One that is dropped.
_EXCUSED = 2.0  # Times those limits, where an accelerometer can vouch for the estimate.

_OFFSET_SMOOTHING = 0.2  # s, for the usual error of the reported velocity.
_LONGEST_STEP = 0.5  # s
_SHORTEST_STEP = 1e-4  # s


@functools.cache
def integrity_kernel() -> tuple[Kernel, Layout]:
    """Build one step of the reckoning and its residuals, with its memory's layout. Run only a copy."""
    symbols = {
        "reading": ca.SX.sym("reading", READING.size),
        "trust": ca.SX.sym("trust", TRUST.size),
        "fresh": ca.SX.sym("fresh"),
    }
    reading = READING.split(symbols["reading"])
    trust = TRUST.split(symbols["trust"])
    filters = Filters(ca.fmin(ca.fmax(reading.dt, _SHORTEST_STEP), _LONGEST_STEP), symbols["fresh"])
    report_error = rotations.norm(reading.reported_position - reading.position)
    _choose_aid(reading, trust)
    reckoning = reckon(filters, reading, trust)
    airborne = in_free_flight(reading.footing)
    commanded = trust.follows_rates * airborne * reckoning.rates.measured * link_is_smooth(filters, reading)
    repeats = check_repeats(filters, reading)
    gyro = check_gyro(filters, reading, reckoning, commanded, repeats.gyro_stuck)
    delay = check_delay(filters, reading, trust, reckoning, commanded)
    accelerometer = check_accelerometer(filters, reading, trust, reckoning)

    first_verdict = trust.aid == Aid.ESTIMATE
    alarms = ALARMS.join(
        frozen=(trust.aid != Aid.NONE) * repeats.frozen,
        gyro=first_verdict * airborne * gyro.gyro / reckoning.gyro_doubt,
        step=first_verdict * check_steps(filters, reading, reckoning),
        late=first_verdict * airborne * delay.by_gyro,
        force=first_verdict * accelerometer.force,
        **_check_aid(filters, reading, trust, reckoning),
    )
    evidence = EVIDENCE.join(
        all_frozen=repeats.all_frozen,
        late=airborne * delay.by_both,
        **gyro._asdict(),
        **accelerometer._asdict(),
        **_ask_reports(filters, reading, trust, reckoning),
        report_error=ca.if_else(reckoning.judged, report_error, 0),
    )
    outputs = {
        "reckoned": reckoning.reckoned,
        "level": ca.mmax(alarms),
        "alarms": alarms,
        "evidence": evidence,
        "memory": filters.new,
        "fresh": ca.SX(0),
    }
    return Kernel("integrity", {**symbols, "memory": filters.old}, outputs), filters.layout


def _choose_aid(reading: Any, trust: Any) -> None:
    """Put the reports in the estimate's place, if they are the aid. A missing estimate stays missing.

    A step with no usable report, such as a flight's first, keeps its estimate.
    """
    attitude = reading.reported_quaternion_xyzw / ca.norm_2(reading.reported_quaternion_xyzw)
    usable = timing.in_range(ca.vertcat(reading.reported_position, reading.reported_velocity, attitude))
    by_reports = (trust.aid == Aid.REPORTS) * timing.in_range(reading.position) * usable
    reading.position = ca.if_else(by_reports, reading.reported_position, reading.position)
    reading.velocity = ca.if_else(by_reports, reading.reported_velocity, reading.velocity)
    reading.quaternion_xyzw = ca.if_else(by_reports, attitude, reading.quaternion_xyzw)
    reading.positioning = ca.if_else(by_reports, Positioning.REPORTS, reading.positioning)


def _check_aid(filters: Filters, reading: Any, trust: Any, reckoning: Reckoning) -> dict[str, ca.SX]:
    """Return the alarms that hold the estimate, or the reports in its place, against the reckoning."""
    clear_of_floor = reading.footing != Footing.NEAR_FLOOR
    airborne = in_free_flight(reading.footing)
    with_poses = reading.positioning != Positioning.REPORTS
    with_heading = reading.positioning == Positioning.BODY
    judged = reckoning.judged * (trust.aid != Aid.NONE)
    vouched = reckoning.has_force * trust.accelerometer
    by_gyro = trust.rate_source == RateSource.GYRO

    wind_slip, reported_wind_slip = _slips_by_wind(filters, ca.logic_not(with_poses) * reckoning.push[:2])
    bump = ca.if_else(clear_of_floor, _BUMP * (reading.footing != Footing.FLYING), _TOUCHDOWN)
    unfelt = fading_sum(filters, "unfelt", reckoning.unfelt, _UNFELT_MEMORY)
    # A missed bump makes the estimate rise against the accelerometer. A frozen height does the opposite.
    felt = _level(
        reckoning.felt_error,
        sideways=ca.if_else(with_heading, *_FELT_SIDEWAYS) * reckoning.gyro_doubt
        + unfelt
        + bump
        + wind_slip / _SLIP_MEMORY,
        vertical=ca.if_else(with_poses, *_FELT_VERTICAL) + unfelt + bump * (reckoning.felt_error[2] > 0),
    )
    rises = reckoning.modelled_error[2] > 0
    modelled = _level(
        reckoning.modelled_error, _MODELLED_SIDEWAYS, ca.if_else(rises, _MODELLED_UP, _MODELLED_DOWN)
    )

    # A jump of the reports is dealt with as such. One of the poses is no more likely than a slow slip.
    same_source = reading.positioning == filters.previous("positioning", reading.positioning)
    steady = reckoning.judged * same_source * ca.logic_not(reading.jumped * ca.logic_not(with_poses))
    # The estimator may leave a height behind that it takes for wrong, so the reported one is the test.
    height = ca.if_else(with_poses, reading.position[2], reading.reported_position[2])
    slip = _slip(
        filters, "slip", ca.vertcat(reading.position[:2], height), reading.velocity, steady, _SLIP_MEMORY
    )
    reported_slip = _slip(
        filters,
        "reported_slip",
        reading.reported_position,
        reading.reported_velocity,
        steady * ca.logic_not(with_poses),
        _REPORTED_SLIP_MEMORY,
    )
    kink = rotations.norm(filters.high_pass("kink", reckoning.felt_error[:2], _KINK_TIME))
    levels = {
        "tilt": airborne
        * by_gyro
        * rotations.norm(reckoning.attitude_error[:2])
        / (ca.if_else(with_heading, *_TILT) * reckoning.gyro_doubt),
        "heading": clear_of_floor * by_gyro * ca.fabs(reckoning.attitude_error[2]) / _HEADING,
        "felt": vouched * felt,
        "kink": vouched * with_heading * (reading.footing == Footing.FLYING) * kink / (_KINK + unfelt),
        "creep": vouched * airborne * _creep(filters, reckoning, airborne) / ca.if_else(with_poses, *_CREEP),
        "modelled": clear_of_floor * modelled / ca.if_else(vouched, _EXCUSED, 1),
        "slip": _level(
            slip, ca.if_else(with_poses, *_SLIP_SIDEWAYS) + wind_slip, ca.if_else(with_poses, *_SLIP_VERTICAL)
        ),
        "reported_slip": _level(
            reported_slip, _REPORTED_SLIP_SIDEWAYS + reported_wind_slip, _REPORTED_SLIP_VERTICAL
        ),
    }
    return {name: judged * level for name, level in levels.items()}


def _slips_by_wind(filters: Filters, push: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return how much of the estimate's slip, and of the reports', a sideways push explains, in m.

    In time the vehicle's filter takes a steady wind for a tilt. So it slips again when that wind stops.
    """
    moved = filters.dt * _WIND_ERROR * push
    recent = fading_sum(filters, "wind_slip", moved, _SLIP_MEMORY)
    lasting = fading_sum(filters, "long_wind_slip", moved, _REPORTED_SLIP_MEMORY)
    by_change = recent * _REPORTED_SLIP_MEMORY / _SLIP_MEMORY - lasting  # Zero in a steady wind.
    return rotations.norm(recent), ca.fmax(rotations.norm(lasting), rotations.norm(by_change))


def _creep(filters: Filters, reckoning: Reckoning, airborne: ca.SX) -> ca.SX:
    """Return how far the accelerometer's vertical offset seems to have changed, in m/s².

    A frozen height lets the vehicle rise ever faster, too gently for the velocity's own residual.
    """
    aloft = filters.store("aloft", airborne * (filters.recall("aloft", 0) + filters.dt))
    # Vibration gives the offset another value in flight, so it is learned anew after the take-off.
    memory = ca.fmin(ca.fmax(aloft - _CREEP_SETTLING, 0), _CREEP_MEMORY)
    offset = filters.low_pass("vertical_offset", reckoning.felt_offset[2], _CREEP_SMOOTHING)
    return ca.fabs(filters.high_pass("creep", offset, memory))


def _ask_reports(filters: Filters, reading: Any, trust: Any, reckoning: Reckoning) -> dict[str, ca.SX]:
    """Return how far the reported velocity is from each witness, beyond its error before the fault."""
    present = timing.in_range(reading.reported_velocity)
    offset = filters.recall("reported_offset", ca.DM.zeros(3))
    learning = present * reckoning.judged * (trust.aid != Aid.NONE)
    change = ca.if_else(learning, reading.reported_velocity - reading.velocity - offset, 0)
    offset = filters.store("reported_offset", offset + change * filters.dt / (filters.dt + _OFFSET_SMOOTHING))
    reported = ca.if_else(present, reading.reported_velocity - offset, reckoning.felt_velocity)
    # The commands know the height's acceleration less well than the sideways one, so the witnesses are
    # heard only where the accelerometer disagrees more with the reports: sideways, or vertically.
    felt = reported - reckoning.felt_velocity
    sideways = rotations.norm(felt[:2]) > ca.fabs(felt[2])
    disputed = ca.vertcat(sideways, sideways, 1 - sideways)
    return {
        "felt": rotations.norm(disputed * felt),
        "modelled": rotations.norm(disputed * (reported - reckoning.modelled_velocity)),
        "witnesses": rotations.norm(disputed * (reckoning.felt_velocity - reckoning.modelled_velocity)),
    }


def _level(residual: ca.SX, sideways: Any, vertical: Any) -> ca.SX:
    """Return a residual in the world frame over its limits."""
    return ca.fmax(rotations.norm(residual[:2]) / sideways, ca.fabs(residual[2]) / vertical)


def _slip(
    filters: Filters, name: str, position: ca.SX, velocity: ca.SX, counts: ca.SX, memory: float
) -> ca.SX:
    """Return how far a position has lately moved beyond what its velocity says."""
    moved = position - filters.previous(f"{name}_position", position)
    expected = filters.dt * (velocity + filters.previous(f"{name}_velocity", velocity)) / 2
    counts *= timing.in_range(moved - expected)
    return fading_sum(filters, name, ca.if_else(counts, moved - expected, 0), memory)
