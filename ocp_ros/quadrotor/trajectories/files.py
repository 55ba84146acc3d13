"""Reads a trajectory file of any kind, which is told by its columns."""

from __future__ import annotations

from ocp_ros.quadrotor.trajectories import crazyswarm, waypoint_files
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.sketch import Sketch
from ocp_ros.quadrotor.trajectories.spline import HEADING, XYZ
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints, timed
from ocp_ros.settings import Config
from ocp_ros.settings.errors import about
from ocp_ros.settings.tables import Table, read_table

MAX_BYTES = 20_000_000  # Takes about a second to read.
_MOST_WAYPOINT_COLUMNS = 8  # TUM's. A wider file with no header holds polynomials.


def read_sketch(config: Config, envelope: Envelope, loop: bool) -> Sketch:
    """Return the path in the file that `trajectory.name` names, scaled as the other settings say."""
    file = config["trajectory.name"]
    table = read_table(file, MAX_BYTES, names=crazyswarm.COLUMNS)
    polynomial = crazyswarm.COLUMNS[1] in table if table.has_header else table.width > _MOST_WAYPOINT_COLUMNS
    if not polynomial:
        return _through_waypoints(table, config, envelope, loop)
    pieces = crazyswarm.read_pieces(table).scaled(config["trajectory.time_scale"], config["trajectory.size"])
    path, notes = crazyswarm.mended(pieces, table, blend_corners=config["trajectory.corners"] == "blend")
    return Sketch(file, path, notes=notes)


def _through_waypoints(table: Table, config: Config, envelope: Envelope, loop: bool) -> Sketch:
    file = config["trajectory.name"]
    assumed: list[str] = []
    if not table.has_header:
        numbered = [f"column {number + 1}" for number in range(_MOST_WAYPOINT_COLUMNS)]
        names, assumed = waypoint_files.name_columns(read_table(file, MAX_BYTES, names=numbered))
        table = read_table(file, MAX_BYTES, names=names)
    times, points, notes = waypoint_files.read_points(table)
    points[:, XYZ] *= config["trajectory.size"]
    with about(file):
        if times is None:
            waypoints = timed(points, config["trajectory.speed"], envelope, loop)
        else:
            waypoints = Waypoints(times, points[:, XYZ], points[:, HEADING])
    curve = waypoints.curve(loop).scaled(config["trajectory.time_scale"])
    return Sketch(file, curve, through_knots=True, notes=assumed + notes)
