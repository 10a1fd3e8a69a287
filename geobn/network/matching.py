"""The links that lines follow, whether traced from the map, sketched, or logged by GPS.

Each line is cut into steps. One search finds the cheapest legal way to give every step a link,
or to leave it off the map.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from geobn.arrays import FloatArray, IntArray, boundaries, members, owners, ranges, within_rows
from geobn.network.geometry import Lines, angle_between
from geobn.network.graph import RoadGraph

STEP_M = 25.0
# A line's error is taken from how far it strays from any road, within these limits.
ERROR_M = (0.4, 40.0)
REACH_IN_ERRORS = 4.0
# Costs, in units of one step that lies one error from its road.
OFF_MAP_STEP, LEAVING_MAP, WRONG_WAY, U_TURN = 5.0, 15.0, 3.0, 6.0
STEPS_AT_ONCE = 30_000


def match_lines(graph: RoadGraph, lines: Any) -> Iterator[tuple[int, list[IntArray], float]]:
    """For each line in the graph's metres: its position, its runs of links, and its share on them.

    A run ends where the line leaves the roads or breaks their rules.
    """
    turns = graph.turns
    pairs = np.unique(turns.link[turns.tail] * len(graph.length_m) + turns.link[turns.head])
    left, entered = np.divmod(pairs, len(graph.length_m))
    batch = (np.cumsum(shapely.length(lines) / STEP_M + 1) // STEPS_AT_ONCE).astype(np.int64)
    for rows in members(batch):
        for row, found in zip(
            rows.tolist(), _match(graph, left, entered, lines[rows]), strict=True
        ):
            yield row, *found


def _steps(lines: Any, step_m: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Each step's line, start and end."""
    xy = shapely.get_coordinates(lines)
    flat = Lines(xy, xy, shapely.get_num_coordinates(lines).astype(np.int64))
    counts = np.ceil(flat.length / step_m).clip(1).astype(np.int64)
    line, place = owners(counts), within_rows(counts)
    each_m = (flat.length / counts)[line]
    start, end = (flat.at(flat.station(line, (place + i) * each_m), xy) for i in (0, 1))
    return line, start, end


def _error_m(graph: RoadGraph, lines: Any) -> FloatArray:
    line, start, _ = _steps(lines, (shapely.length(lines) / 40).clip(5))
    (point, _), metres = graph.lines.tree.query_nearest(
        shapely.points(start), 3 * ERROR_M[1], return_distance=True, all_matches=False
    )
    strays = pd.Series(metres).groupby(line[point]).quantile(0.85).reindex(range(len(lines)))
    return strays.fillna(0).to_numpy().clip(*ERROR_M)


def _match(
    graph: RoadGraph, left: IntArray, entered: IntArray, lines: Any
) -> Iterator[tuple[list[IntArray], float]]:
    error_m = _error_m(graph, lines)
    # The jitter of a waiting vehicle is no distance driven.
    lines = shapely.simplify(lines, error_m, preserve_topology=False)
    line, start, end = _steps(lines, np.maximum(STEP_M, 1.5 * error_m))
    error_m = error_m[line]
    # A step cuts corners, so even a true line may lie this far from it.
    reach_m = REACH_IN_ERRORS * error_m + STEP_M / 2
    chords = shapely.linestrings(np.stack([start, end], axis=1))
    step, segment = graph.lines.tree.query(chords, "dwithin", reach_m)
    links = len(graph.length_m)
    keys = np.sort(np.append(step * links + 2 * segment, step * links + 2 * segment + 1))
    keys = keys[graph.is_open[keys % links]]
    step, link = np.divmod(keys, links)

    def node(step: IntArray, link: IntArray) -> IntArray:
        wanted = step * links + link
        found = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, -1)[found] == wanted, found, -1)

    # A node is a link during a step. Ending the step there costs by how far off its end is.
    shapes, ends = graph.lines.shapes[link // 2], shapely.points(end)[step]
    along_m = shapely.line_locate_point(shapes, ends)
    off = shapely.distance(shapes, ends) / error_m[step]
    heading = graph.lines.heading(link // 2, along_m - STEP_M / 2, along_m + STEP_M / 2)
    skew = angle_between(heading + np.pi * (link % 2), np.arctan2(*(end - start).T)[step])
    misfit = np.minimum(off**2 / 2, off + 0.5) + WRONG_WAY * (skew / np.pi) ** 2

    fan = np.bincount(left, minlength=links)
    turning, turn = owners(fan[link]), ranges(boundaries(fan)[link], fan[link])
    junction = shapely.points(graph.links.xy[graph.links.last[link]])
    junction_m = shapely.distance(junction, chords[step])
    turned = np.where(
        (junction_m <= reach_m[step])[turning], node(step[turning], entered[turn]), -1
    )
    turning, turn, turned = (each[turned >= 0] for each in (turning, turn, turned))
    turn_cost = (
        0.5 * graph.length_m[entered[turn]] / np.maximum(STEP_M, 1.5 * error_m[step[turning]])
        + 0.3 * graph.turn_angle(left[turn], entered[turn])
        + U_TURN * (left[turn] == entered[turn] ^ 1)
        + 0.3 * (junction_m / (error_m[step] + 2))[turning]
    )

    # After the nodes come one for each step off the map, and one for each line's end.
    nodes, steps = np.arange(len(keys)), np.arange(len(line))
    is_first, is_last = np.diff(line, prepend=-1) > 0, np.diff(line, append=len(lines)) > 0
    away = len(keys) + steps
    finish = len(keys) + len(steps) + np.arange(len(lines))
    away_next = np.where(is_last, finish[line], away + 1)
    stay = np.where(is_last[step], finish[line[step]], node(step + 1, link))
    midway, opening = ~is_last[step], is_first[step]
    joining = np.full(len(keys), LEAVING_MAP)
    joining[opening] = (
        shapely.distance(shapes[opening], shapely.points(start[step[opening]]))
        / error_m[step[opening]]
    )
    edges = [
        (turning, turned, turn_cost),
        (nodes[stay >= 0], stay[stay >= 0], misfit[stay >= 0]),
        (nodes[midway], away_next[step[midway]], misfit[midway] + LEAVING_MAP),
        (away[step], nodes, joining),
        (away, away_next, np.full(len(steps), OFF_MAP_STEP)),
    ]
    tail, head, cost = map(np.concatenate, zip(*edges, strict=True))
    matrix = sparse.csr_array((cost + 1e-6, (tail, head)), (finish[-1] + 1,) * 2)
    before = dijkstra(matrix, indices=away[is_first], min_only=True, return_predecessors=True)[1]
    step_count = np.bincount(line)
    for number, at in enumerate(finish):
        visited = []
        while (at := before[at]) >= 0:
            visited.append(at)
        path = np.array(visited[::-1])
        runs = [
            link[run[run < len(keys)]] for run in np.split(path, np.flatnonzero(path >= len(keys)))
        ]
        share = len(np.unique(step[path[path < len(keys)]])) / step_count[number]
        yield [run[np.diff(run, prepend=-1) != 0] for run in runs if len(run)], float(share)
