"""Putting points on links."""

from dataclasses import dataclass

import numpy as np
import shapely

from geobn.arrays import FloatArray, IntArray
from geobn.network.graph import HEADING_OVER_M, RoadGraph


@dataclass(frozen=True)
class Nearby:
    """Every pairing of a point with a link within reach of it."""

    point: IntArray
    link: IntArray
    distance_m: FloatArray
    #: From the link's start.
    offset_m: FloatArray
    #: The direction of travel there, in radians clockwise from north.
    heading: FloatArray


def links_near(graph: RoadGraph, xy: FloatArray, within_m: float) -> Nearby:
    """The open links within a distance of points, which are in the graph's metres."""
    points = shapely.points(xy)
    point, segment = graph.lines.tree.query(points, "dwithin", within_m)
    order = np.lexsort((segment, point))
    point, segment = point[order], segment[order]
    shapes = graph.lines.shapes[segment]
    along_m = shapely.line_locate_point(shapes, points[point])
    link = np.column_stack([2 * segment, 2 * segment + 1]).ravel()
    offset_m = np.column_stack([along_m, graph.lines.length[segment] - along_m]).ravel().clip(0)
    distance_m = np.repeat(shapely.distance(shapes, points[point]), 2)
    heading = graph.links.heading(
        link, offset_m - HEADING_OVER_M / 2, offset_m + HEADING_OVER_M / 2
    )
    usable = graph.is_open[link]
    return Nearby(
        *(each[usable] for each in (np.repeat(point, 2), link, distance_m, offset_m, heading))
    )
