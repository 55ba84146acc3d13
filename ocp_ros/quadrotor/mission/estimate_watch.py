"""The failsafes of the sensing: an estimate that is wrong, that jumps, or whose poses have stopped."""

from __future__ import annotations

import math
import operator

import numpy as np

from ocp_ros.quadrotor.estimation.integrity import causes
from ocp_ros.quadrotor.estimation.integrity.judge import Judge
from ocp_ros.quadrotor.estimation.integrity.layouts import (
    EVIDENCE,
    RECKONED,
    TRUST,
    Aid,
    Footing,
    Positioning,
)
from ocp_ros.quadrotor.estimation.integrity.link import LinkWatch
from ocp_ros.quadrotor.estimation.integrity.poses import PoseWatch
from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.motion import upright_of
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.records import RECORD, Source
from ocp_ros.quadrotor.signals import Command, State

_NEAR_FLOOR = 0.1  # m: the legs' height, and what a height estimate drifts in a flight.
_MOST_STANDING_SPEED = 0.07  # m/s: several times what the noise of a standing body's poses gives.
_JUMP_MEMORY = 2.0  # s over which small jumps add up.
_MOST_JUMPS = 3  # An estimate that jumps more often is given up.
_MOST_ACCELERATION = 10.0  # m/s²: what may have happened unseen in a gap.
_LASTING = 0.5  # s: a flip of the orientation, or an error of the vehicle's own filter, that is no glitch.
_REPORT_ERROR = 0.6  # m between the vehicle's own position and motion capture's, which stalls never cause.
_ONBOARD_REPORT_ERROR = 0.3  # m, likewise, where the vehicle steers by its own position.
_LOWEST_REVIEW = 0.3  # m: lower, a descent may be on the floor, which makes nonsense of the evidence.
_FLIPPED = 0.8  # rad between the reported attitude and the estimated one: twice what a wind has caused.
_DISCREDITED = 0.6  # rad between the reported attitude and the gyro, after which it is never believed again.


class EstimateWatch:
    """Runs the pilot's navigator, and turns what it finds into faults."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._status = pilot.status
        self._judge = Judge(pilot.navigator)
        self._onboard = pilot.config["onboard.controller"] != "none"
        self._timeout = pilot.config["safety.timeout"]
        self.poses = PoseWatch()
        self.reset()

    def reset(self) -> None:
        """Begin a flight."""
        pilot = self._pilot
        pilot.navigator.reset()
        # The states may stop before the flight's first, and a descent then starts from where it stands.
        pilot.navigator.step(
            pilot.motion.dt, pilot.motion.state, None, Command(0.0), self._vehicle(), Footing.STANDING
        )
        self._judge.reset()
        self._link = LinkWatch(1 / self._pilot.config["nominal.rate"])
        self._small_jumps = np.zeros(3)
        self._jumped_at = -math.inf
        self._jumps = 0
        self._reports_wrong_for = 0.0
        self._flipped_for = 0.0
        self._attitude_discredited = False

    @property
    def trusted(self) -> bool:
        """Whether the estimate is still believed."""
        return self._pilot.navigator.trust.item(TRUST.aid) == Aid.ESTIMATE

    def objection(self) -> str | None:
        """Return what is wrong with a standing vehicle's motion capture, if anything is."""
        if self.poses.missing_for > self._timeout:
            return "motion capture does not see the vehicle: check its markers and its name"
        if self.poses.speed > _MOST_STANDING_SPEED:
            return (
                f"motion capture's body moves at {self.poses.speed:.2f} m/s: check that it is this vehicle's"
            )
        return None

    def step(self, report: State, age: float, command: Command) -> Fault | None:
        """Take the state behind the pilot's new estimate, and the command that led to it."""
        pilot = self._pilot
        motion = pilot.motion
        record = pilot.controller.record
        with_poses = record.item(RECORD.source) == Source.POSES
        jumped = record.item(RECORD.jumped)
        positioning = self.poses.positioning if with_poses else Positioning.REPORTS
        level = pilot.navigator.step(
            motion.dt,
            motion.state,
            report,
            command,
            self._vehicle(),
            self._footing(),
            positioning,
            jumped,
            age,
            self.poses.position if with_poses else None,
        )
        self._link.observe(motion.dt, age)
        if pilot.navigator.evidence.item(EVIDENCE.gyro_attitude) > _DISCREDITED:
            self._attitude_discredited = True
        if motion.upright < 0 and upright_of(report.quaternion_xyzw) < 0 and not self._attitude_discredited:
            return Fault(
                "tilt", f"The vehicle turned over, to {math.degrees(motion.tilt):.0f}°.", Response.CUT
            )
        if pilot.navigator.trust.item(TRUST.aid) == Aid.NONE:
            height = pilot.navigator.reckoned[RECKONED.position][2] - self._status.floor
            self._judge.review(clear_of_floor=height > _LOWEST_REVIEW, link_is_poor=self._link.level >= 1)
            return None
        if (
            self.trusted
            and jumped
            and not self._judge.doubts_accelerometer
            and (fault := self._check_jump(with_poses))
        ):
            return fault
        alarm = level >= self._judge.alarm_level
        if self.trusted and (self._link.level >= 1 or (alarm and self._link.suspect)):
            self._judge.blame_link()
            return Fault("stale", self._link.cause, Response.DESCEND)
        if alarm or (jumped and self._judge.doubts_accelerometer):
            return Fault("estimate", self._judge.convict(pilot.hover_thrust), Response.DESCEND)
        if pilot.ramp and pilot.ramp.rose_unseen:
            return self.give_up("estimate", causes.stands_still(with_poses))
        if self.poses.expected:
            return self._check_motion_capture(with_poses, motion.dt)
        return self._check_reported_attitude(report)

    def coast(self, seconds: float, report: State | None, command: Command) -> None:
        """Reckon on with no estimate. `report` is a fresh state that the controller refused, if one came."""
        self._pilot.navigator.coast(seconds, report, command, self._vehicle())

    def give_up(self, kind: str, message: str) -> Fault:
        """Stop trusting the estimate, and return the fault that descends without it."""
        self._judge.give_up(self._pilot.hover_thrust)
        return Fault(kind, message, Response.DESCEND)

    def check_poses(self) -> Fault | None:
        """Return the fault, if no believable pose has come for too long."""
        poses = self.poses
        if poses.missing_for <= self._timeout:
            return None
        if poses.arriving:
            what = "Motion capture's poses are frozen, jump about or are not finite"
        else:
            what = f"Motion capture was lost for {poses.missing_for:.1f} s"
        return self.give_up(
            "mocap", f"{what}: check that the cameras see all the markers, everywhere in the fence."
        )

    def _vehicle(self) -> tuple[float, float, float]:
        record = self._pilot.controller.record
        return self._pilot.hover_thrust, record.item(RECORD.drag), record.item(RECORD.thrust_bend)

    def _height(self) -> float:
        return self._pilot.height if self.trusted or not self._pilot.descent else self._pilot.descent.height

    def _footing(self) -> Footing:
        status = self._status
        if not status.lifted:
            return Footing.STANDING
        if self._height() < _NEAR_FLOOR and self._pilot.navigator.trust.item(TRUST.aid) != Aid.NONE:
            return Footing.LEAVING if status.phase is Phase.TAKE_OFF else Footing.NEAR_FLOOR
        return Footing.LANDING if status.phase in (Phase.LANDING, Phase.BLIND_DESCENT) else Footing.FLYING

    def _check_jump(self, with_poses: bool) -> Fault | None:
        """Add up the recent jumps. If they are too far, move the fence with them: the room has not moved."""
        status = self._status
        motion = self._pilot.motion
        kept = math.exp((self._jumped_at - status.time) / _JUMP_MEMORY)
        jump = kept * self._small_jumps + motion.unexplained_move
        self._small_jumps = jump
        self._jumped_at = status.time
        distance = math.hypot(*jump)
        if distance <= self._pilot.config["safety.max_jump"] + _MOST_ACCELERATION * motion.dt**2 / 4:
            return None
        self._small_jumps = np.zeros(3)
        self._jumps += 1
        message = f"The position estimate jumped by {distance:.2f} m"
        if with_poses:  # Cameras do not jump: they have taken other markers for the vehicle's.
            return self.give_up(
                "estimate", f"{message}: check that motion capture follows this body and no other."
            )
        message += ": check that the positioning deck has a clear view."
        self._judge.suspect()
        turned_too = self._pilot.navigator.evidence.item(EVIDENCE.attitude_jumped)
        steerable = status.lifted and status.response < Response.DESCEND and not self._onboard
        if self._jumps > _MOST_JUMPS or turned_too or not steerable:
            return self.give_up("estimate", message)
        status.floor += jump[2]
        status.fence = status.fence.shifted(jump)
        self._pilot.navigator.shift(jump)
        return Fault("jump", message, Response.RECOVER)

    def _check_reported_attitude(self, report: State) -> Fault | None:
        """The estimate rides through a flip of the reported attitude on the gyro, which drifts in the end."""
        motion = self._pilot.motion
        reported = report.quaternion_xyzw
        alignment = abs(sum(map(operator.mul, motion.state.quaternion_xyzw, reported))) / math.hypot(
            *reported
        )
        flipped = alignment < math.cos(_FLIPPED / 2)
        self._flipped_for = self._flipped_for + motion.dt if flipped else 0.0
        if self._flipped_for <= _LASTING:
            return None
        message = (
            "The reported attitude flipped in a way that the gyro did not feel: "
            "check what gives the vehicle its orientation."
        )
        return Fault("attitude", message, Response.LAND)

    def _check_motion_capture(self, with_poses: bool, dt: float) -> Fault | None:
        if fault := self.check_poses():
            return fault
        compared = with_poses and not self.poses.arriving  # Poses that are refused are the likelier fault.
        error = compared * self._pilot.navigator.evidence.item(EVIDENCE.report_error)
        self._reports_wrong_for = self._reports_wrong_for + dt if error > _REPORT_ERROR else 0.0
        if self._reports_wrong_for > _LASTING or (self._onboard and error > _ONBOARD_REPORT_ERROR):
            message = (
                f"The vehicle's own position is {error:.2g} m from motion capture's: "
                "check that the poses reach it, and reset its estimator."
            )
            return Fault("reports", message, Response.DESCEND if self._onboard else Response.LAND)
        if self.poses.flipped_for > _LASTING:
            message = "The tracked orientation flipped: give the body an uneven pattern of markers."
            return Fault("mocap", message, Response.LAND)
        return None
