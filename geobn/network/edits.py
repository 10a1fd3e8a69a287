"""A planner's own closures and turn bans.

One that matches no road is an error, since dropping it would quietly change every route.
"""

import re
from collections import defaultdict
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geobn.arrays import IntArray, best_per_group
from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.points import position_columns, read_points
from geobn.io.reader import read_table
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.network import lookup
from geobn.network.draft import Ban, Draft, travel_of
from geobn.network.geometry import angle_between
from geobn.network.graph import RoadGraph
from geobn.network.options import RoadOptions
from geobn.network.snapping import links_near

# How far from its road a drawn closure or ban may lie.
DRAWN_WITHIN_M = 15.0
MAX_VIA_SEGMENTS = 6
_BAN_COLUMNS = [
    Column("from", "from_segment from_segment_id from_id from_link from_way from"),
    Column("to", "to_segment to_segment_id to_id to_link to_way to"),
    Column("via", "via via_segment via_segments"),
]


def apply_closures(draft: Draft, graph: RoadGraph, options: RoadOptions) -> None:
    link, table = links_chosen(options.closures, "closures", "closure", graph, options)
    is_open = graph.is_open.copy()
    is_open[link] = False
    draft.segments = draft.segments.assign(travel=travel_of(is_open[::2], is_open[1::2]))
    draft.tables.append(table)


def links_chosen(
    source: Source, role: str, noun: str, graph: RoadGraph, options: RoadOptions
) -> tuple[IntArray, Table]:
    """The links under points, lines or polygons, or that a table names."""
    columns = [*lookup.road_columns(), *position_columns(None, None)]
    table = read_table(source, role, columns, encoding=options.encoding)
    if table.geometry is None and ("lon" in table or "x" in table):
        table.geometry = read_points(table, options.crs)
    if (shapes := _shapes(table, graph, options)) is not None:
        under = [_segments_under(shape, graph) for shape in shapes]
        row = np.repeat(np.arange(len(table)), [len(each) for each in under])
        row, link = lookup.directed(table, row, np.concatenate(under))
    elif {"segment_id", "source_id", "name"}.isdisjoint(table.labels):
        raise lookup.SEGMENT.missing(table.name, [])
    else:
        row, link = lookup.links_of_rows(table, graph.segments)
    if (unmatched := np.setdiff1d(np.flatnonzero(table.kept), row)).size:
        raise InputError(
            f"{table.name}, row {table.rows[unmatched[0]]}: this {noun} matches no road. Check "
            f"its id or name, or draw it within {DRAWN_WITHIN_M:g} m of the road."
        )
    return link[table.kept[row]], table


def _shapes(table: Table, graph: RoadGraph, options: RoadOptions) -> Any:
    if table.geometry is None or table.geometry.isna().all():
        return None
    placed = with_crs(table.geometry, options.crs, table.name)
    return placed.to_crs(graph.ground.crs).force_2d().to_numpy()


def _segments_under(shape: Any, graph: RoadGraph) -> IntArray:
    lines, found = graph.lines, [np.empty(0, np.int64)]
    for part in shapely.get_parts(shape):
        if shapely.get_dimensions(part) == 0:
            found.append(lines.tree.query_nearest(part, DRAWN_WITHIN_M, all_matches=False))
        elif shapely.get_dimensions(part) == 1:
            followed = _segments_followed(part, graph)
            found.append(followed if followed.size else lines.tree.query(part, "intersects"))
        else:
            area = shapely.make_valid(part)
            touched = lines.tree.query(area, "intersects")
            found.append(touched[~shapely.touches(lines.shapes[touched], area)])
    return np.concatenate(found)


def _segments_followed(line: Any, graph: RoadGraph) -> IntArray:
    """The segments that a line runs along, and not the side streets that it passes."""
    xy = shapely.get_coordinates(shapely.segmentize(shapely.remove_repeated_points(line), 2.0))
    step = np.diff(xy, axis=0)
    near = links_near(graph, xy[:-1] + step / 2, DRAWN_WITHIN_M)
    skew = angle_between(2 * near.heading, 2 * np.arctan2(*step.T)[near.point]) / 2
    parallel = np.flatnonzero(skew < np.radians(30))
    nearest = parallel[best_per_group(near.point[parallel], near.distance_m[parallel])]
    segments, which = np.unique(near.link[nearest] // 2, return_inverse=True)
    metres = np.bincount(which, np.hypot(*step.T)[near.point[nearest]])
    # A line that overshoots a junction by a little does not close the next block.
    enough = np.minimum(np.minimum(graph.lines.length[segments], line.length) / 2, DRAWN_WITHIN_M)
    return segments[metres >= enough]


def apply_turn_bans(draft: Draft, graph: RoadGraph, options: RoadOptions) -> None:
    table = read_table(
        options.turn_bans, "turn_bans", _BAN_COLUMNS, encoding=options.encoding, shape="Line"
    )
    exits = defaultdict(list)
    for link in np.flatnonzero(graph.is_open).tolist():
        exits[graph.tail_node[link]].append(link)
    if (shapes := _shapes(table, graph, options)) is not None:
        turns = [_drawn_turn(shape, graph, exits) for shape in shapes]
    elif absent := [column for column in _BAN_COLUMNS[:2] if column.role not in table]:
        raise Column(f"{absent[0].role}_segment", "").missing(table.name, [])
    else:
        turns = [_listed_turns(ids, graph, exits) for ids in _listed_segments(table, graph)]
    for row, found in compress(zip(table.rows, turns, strict=True), table.kept):
        if not found:
            raise InputError(
                f"{table.name}, row {row}: this is not a turn that can be driven. Check that its "
                "roads meet, and that it runs in the direction of travel."
            )
        for links in found:
            named = graph.identify(np.array(links))
            steps = zip(named["segment_id"].tolist(), named["direction"].tolist(), strict=True)
            draft.bans.append(Ban(tuple(steps), f"{table.name}, row {row}"))
    draft.tables.append(table)


def _listed_segments(table: Table, graph: RoadGraph) -> list[list[set[int]]]:
    """For each row, the segments that each of its ids stands for."""
    ids = [
        [start, *re.findall(r"[^\s,;]+", via), end]
        for start, via, end in zip(*map(table.text, ("from", "via", "to")), strict=True)
    ]
    keys = pd.Series([each for row in ids for each in row], dtype="str")
    found = lookup.segments_named(graph.segments, keys, "segment_id", "source_id")
    segments = found.groupby("row").segment.agg(set).to_dict()
    position = iter(range(len(keys)))
    return [[segments.get(next(position), set()) for _ in row] for row in ids]


def _listed_turns(
    stages: list[set[int]], graph: RoadGraph, exits: dict[int, list[int]]
) -> list[tuple[int, ...]]:
    routes: list[tuple[int, ...]] = [
        (link,) for i in sorted(stages[0]) for link in (2 * i, 2 * i + 1) if graph.is_open[link]
    ]
    for stage in stages[1:]:
        routes = [
            (*route, link)
            for route in routes
            for link in exits[graph.head_node[route[-1]]]
            if link // 2 in stage
        ]
    # The same road twice means its U-turns, not carrying on along it.
    return [r for r in routes if len(stages) > 2 or stages[0] != stages[1] or r[0] == r[1] ^ 1]


def _drawn_turn(shape: Any, graph: RoadGraph, exits: dict[int, list[int]]) -> list[tuple[int, ...]]:
    """The short run of links, from the line's start to its end, that lies closest to it."""
    if shape is None or shapely.get_dimensions(shape) != 1 or shape.length == 0:
        return []
    xy = shapely.get_coordinates(shapely.remove_repeated_points(shape))
    near = links_near(graph, xy[[0, -1]], DRAWN_WITHIN_M)
    drawn = np.arctan2(*np.diff(xy, axis=0)[[0, -1]].T)
    agrees = angle_between(near.heading, drawn[near.point]) < np.radians(80)
    starts, ends = (
        dict(zip(near.link[chosen].tolist(), near.offset_m[chosen], strict=True))
        for chosen in (agrees & (near.point == 0), agrees & (near.point == 1))
    )
    routes: list[tuple[int, ...]] = [(link,) for link in starts]
    fits = {}
    for _ in range(MAX_VIA_SEGMENTS + 1):
        routes = [
            (*route, link)
            for route in routes
            if graph.length_m[list(route[1:])].sum() <= 2 * shape.length
            for link in exits[graph.head_node[route[-1]]]
            if link not in route
        ]
        for route in routes:
            if route[-1] in ends:
                offsets = np.array([starts[route[0]]]), np.array([ends[route[-1]]])
                line = graph.links.join(np.array(route), np.array([len(route)]), *offsets)[0]
                driven = shapely.transform(line, graph.ground.metres)
                fits[route] = shapely.frechet_distance(driven, shape, densify=0.1)
    return [min(fits, key=fits.__getitem__)] if fits else []
