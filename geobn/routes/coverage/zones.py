"""The stretches of road that no camera sees, gathered into zones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy import sparse, spatial
from scipy.sparse.csgraph import connected_components, dijkstra

from geobn.arrays import FloatArray, IntArray, best_per_group, members
from geobn.network.graph import RoadGraph
from geobn.routes.journey import IN_VIEW_M

SLIVER_M = 0.5
MARGIN_M = 12.0


@dataclass(frozen=True)
class Pieces:
    segment: IntArray
    #: In metres.
    shapes: Any
    #: The nodes at their two ends. An end that a camera cuts off has a node of its own.
    nodes: IntArray

    @property
    def length_m(self) -> FloatArray:
        return shapely.length(self.shapes)

    @property
    def middles(self) -> Any:
        return shapely.line_interpolate_point(self.shapes, 0.5, normalized=True)


def unwatched(graph: RoadGraph, link: IntArray, xy: FloatArray, footprints: Any) -> Pieces:
    """Open roads less the footprints, and less a little around each camera outside those."""
    lines, spots = graph.lines, shapely.points(xy)
    bare = np.ones(len(link), bool)
    bare[shapely.STRtree(footprints).query(spots, "intersects")[0]] = False
    covering, covered = lines.tree.query(footprints, "intersects")
    seen = np.append(footprints[covering], shapely.buffer(spots[bare], IN_VIEW_M))
    covered, shapes = np.append(covered, link[bare] // 2), lines.shapes.copy()
    for rows in members(covered):
        shapes[covered[rows[0]]] -= shapely.union_all(seen[rows])
    segment = np.flatnonzero(graph.is_open.reshape(-1, 2).any(axis=1))
    shapes, part = shapely.get_parts(shapes[segment], return_index=True)
    segment, length_m = segment[part], shapely.length(shapes)
    real = length_m >= np.minimum(SLIVER_M, 0.99 * lines.length[segment]).clip(1e-9)
    segment, shapes = segment[real], shapes[real]

    nodes = graph.tail_node.max() + 1 + np.arange(2 * len(segment)).reshape(2, -1)
    for end in (0, -1):
        at = shapely.get_coordinates(shapely.get_point(shapes, end))
        for vertex, node in ((lines.first, graph.tail_node), (lines.last, graph.head_node)):
            there = np.hypot(*(at - lines.xy[vertex[segment]]).T) < 1e-6
            nodes[end, there] = node[2 * segment[there]]
    return Pieces(segment, shapes, nodes)


def zones_of(pieces: Pieces, doubt: FloatArray, width_m: float) -> IntArray:
    """Each piece's zone: that of the nearest centre by road. Centres go where doubt is highest."""
    count = len(pieces.segment)
    if not count:
        return np.empty(0, np.int64)
    places = np.tile(np.arange(count), 2), count + pieces.nodes.ravel()
    size = places[1].max() + 1
    joins = sparse.csr_array((np.tile(pieces.length_m / 2, 2), places), (size, size))
    component = connected_components(joins, directed=False)[1][:count]
    xy = shapely.get_coordinates(pieces.middles)
    cells = pd.DataFrame(xy // (width_m / 3)).assign(component=component)
    centres = best_per_group(cells.groupby(list(cells)).ngroup().to_numpy(), -doubt)
    centres = centres[np.argsort(-doubt[centres], kind="stable")]
    # Lifting each component far above the last keeps its centres clear of the others'.
    apart = np.column_stack([xy[centres], 2 * width_m * component[centres]])
    tree, free, chosen = spatial.KDTree(apart), np.ones(len(centres), bool), []
    for place, centre in enumerate(centres):
        if free[place]:
            chosen.append(centre)
            free[tree.query_ball_point(apart[place], 0.8 * width_m)] = False
    nearest = dijkstra(joins, False, chosen, min_only=True, return_predecessors=True)[2]
    return pd.factorize(nearest[:count])[0]


def outlines(pieces: Pieces, zone: IntArray, footprints: Any) -> Any:
    """A polygon round each zone's roads, without the footprints."""
    if not len(zone):
        return np.empty(0, object)
    order = np.argsort(zone, kind="stable")
    roads = shapely.multilinestrings(pieces.shapes[order], indices=zone[order])
    spaced = shapely.segmentize(shapely.simplify(roads, MARGIN_M / 4), 5 * MARGIN_M)
    shapes = shapely.buffer(shapely.concave_hull(spaced, 0.4), MARGIN_M, quad_segs=2)
    zones, covering = shapely.STRtree(footprints).query(shapes, "intersects")
    for rows in members(zones):
        shapes[zones[rows[0]]] -= shapely.union_all(footprints[covering[rows]])
    parts, owner = shapely.get_parts(shapes, return_index=True)
    return shapely.multipolygons(parts, indices=owner)
