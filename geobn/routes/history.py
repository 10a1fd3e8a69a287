"""Known routes, put on the roads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geobn.arrays import FloatArray, IntArray
from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.points import position_columns, read_points
from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.io.times import DATE, TIME_NAMES, read_times
from geobn.jobs import Progress
from geobn.network.graph import RoadGraph
from geobn.network.matching import match_lines
from geobn.routes.conditions import periods
from geobn.routes.options import VEHICLE_NAMES, SurveyOptions
from geobn.routes.paths import Paths

MAX_KM = 500_000
LEAST_ON_ROADS = 0.5
# In a table of GPS points, a longer pause ends a trip.
PAUSE_S = 300.0
TRACK_NAMES = f"trip_id track_id route_id trip track route track_fid {VEHICLE_NAMES} id"


@dataclass(frozen=True)
class History:
    #: Unbroken runs of links. A route that leaves the roads has several.
    runs: Paths
    #: By run: its route, from 0, and its period, or -1 if that is not known.
    route: IntArray
    period: IntArray

    def take(self, rows: IntArray) -> "History":
        return History(self.runs.take(rows), self.route[rows], self.period[rows])


def read_history(
    graph: RoadGraph, options: SurveyOptions, progress: Progress
) -> tuple[History, Table]:
    times = f"start_time departure_time start depart from_time {TIME_NAMES}"
    columns = [
        Column("time", times, "history_time_column", options.history_time_column),
        DATE,
        Column("track", TRACK_NAMES),
        *position_columns(None, None),
    ]
    table = read_table(options.history, "history", columns, encoding=options.encoding, shape="Line")
    shapes = None if table.geometry is None else table.geometry.to_numpy()
    seconds, period = _times(table, graph, options)
    if shapes is not None and (shapely.get_dimensions(shapes) > 0).any():
        lines, route, route_of_row = _from_lines(table, graph, options)
    else:
        lines, route, route_of_row = _from_points(table, graph, options, seconds)

    # Only what lies over the map counts, so that a stray fix at 0, 0 costs nothing.
    box = *(graph.lines.xy.min(axis=0) - 200), *(graph.lines.xy.max(axis=0) + 200)
    lines, part = shapely.get_parts(shapely.clip_by_rect(lines, *box), return_index=True)
    usable = shapely.length(lines) > 0
    lines, route = lines[usable], route[part][usable]
    if shapely.length(lines).sum() > 1000 * MAX_KM:
        raise InputError(f"{table.name}: it holds over {MAX_KM:,} km of routes. Use a sample.")
    runs, owner, on_roads = [], [], []
    for line, found, share in match_lines(graph, lines):
        progress(line / len(lines), "Putting known routes on the roads")
        kept = [run for run in found if len(run) > 1 and share >= LEAST_ON_ROADS]
        on_roads += [route[line]] * (share >= LEAST_ON_ROADS)
        runs += kept
        owner += [route[line]] * len(kept)
    table.reject(~np.isin(route_of_row, on_roads), "follows no roads that may be driven that way")
    table.reject(~np.isin(route_of_row, owner), "too short to pass a junction")
    table.require_some("Check that it covers the same place as the roads, and its CRS.")
    period_of_route = pd.Series(period).groupby(route_of_row).first()
    number = pd.factorize(np.array(owner))[0]
    return History(Paths.of(runs), number, period_of_route[owner].to_numpy()), table


def _times(table: Table, graph: RoadGraph, options: SurveyOptions) -> tuple[FloatArray, IntArray]:
    """A route without a time is still a route."""
    if not table.filled("time").any():
        return np.full(len(table), np.nan), np.full(len(table), -1)
    seconds, clock = read_times(
        replace(table, partial=True, _rejections=[]),
        place=graph.ground.centre,
        timezone=options.timezone,
        date_order=options.date_order,
    )
    period = periods(np.nan_to_num(seconds), clock, options.peak_spans())
    return seconds, np.where(np.isnan(seconds), -1, period)


def _from_lines(
    table: Table, graph: RoadGraph, options: SurveyOptions
) -> tuple[Any, IntArray, IntArray]:
    """Lines in metres, the route of each, and the route of each row."""
    assert table.geometry is not None
    table.reject(shapely.get_dimensions(table.geometry.to_numpy()) != 1, "not a line")
    table.require_some("Known routes are lines, or GPS points with a trip id.")
    placed = with_crs(table.geometry[table.kept], options.crs, table.name).force_2d()
    shapes = placed.to_crs(graph.ground.crs).to_numpy()
    # A route that was put together from its roads has a part for each.
    joined = shapely.get_num_geometries(shapes) > 1
    shapes[joined] = shapely.line_merge(shapes[joined], directed=True)
    lines, part = shapely.get_parts(shapes, return_index=True)
    lines = shapely.transform(lines, lambda xy: np.nan_to_num(xy).clip(-1e9, 1e9))
    return lines, np.flatnonzero(table.kept)[part], np.arange(len(table))


def _from_points(
    table: Table, graph: RoadGraph, options: SurveyOptions, seconds: FloatArray
) -> tuple[Any, IntArray, IntArray]:
    if "track" not in table or (table.geometry is None and {"lon", "x"}.isdisjoint(table.labels)):
        raise InputError(
            f"{table.name}: known routes must be a line layer, or GPS points with trip_id, lon, "
            "lat and time."
        )
    points = read_points(table, options.crs).to_crs(graph.ground.crs)
    table.reject(np.isnan(seconds) & ~np.isnan(seconds).all(), "no readable time")
    track, rows = pd.factorize(table.text("track"), sort=True)[0], np.flatnonzero(table.kept)
    rows = rows[np.lexsort((np.nan_to_num(seconds[rows]), track[rows]))]
    opens = (np.diff(track[rows], prepend=-1) != 0) | (np.diff(seconds[rows], prepend=0) > PAUSE_S)
    route_of_row = np.full(len(table), -1)
    route_of_row[rows] = np.cumsum(opens) - 1
    rows = rows[np.bincount(route_of_row[rows])[route_of_row[rows]] > 1]
    number, route = pd.factorize(route_of_row[rows])
    xy = shapely.get_coordinates(points.to_numpy()[rows]).clip(-1e9, 1e9)
    lines = shapely.linestrings(xy, indices=number) if len(rows) else np.empty(0, object)
    return lines, route, route_of_row
