"""Finding where the lines of a vector map meet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group
from geobn.network.draft import Problem
from geobn.network.geometry import Lines

# Points this near differ only by rounding.
SAME_POINT_M = 0.02
# Less than any bridge's clearance.
SAME_HEIGHT_M = 2.5


@dataclass(frozen=True)
class Noded:
    """Vertices in order along their lines. Those with the same node are one point."""

    coordinates: FloatArray
    line_of: IntArray
    node_of: IntArray
    is_cut: BoolArray
    problems: list[Problem]


def node_lines(lines: Lines, level: FloatArray, within_m: float, crossings: bool) -> Noded:
    """Join shared vertices, ends that nearly meet, T-junctions and, if asked, crossings."""
    noder = _Noder(lines, level, max(within_m, SAME_POINT_M))
    noder.join_shared_vertices()
    noder.join_near_ends()
    noder.join_ends_to_lines()
    if crossings:
        noder.join_crossings()
    return noder.finish()


def _components(pairs: IntArray, count: int) -> IntArray:
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _first_at_each_place(xy: FloatArray, node: IntArray) -> BoolArray:
    return ~pd.DataFrame(xy).assign(node=node).duplicated().to_numpy()


class _Noder:
    """Collects pairs of points that are one. A point is a vertex, or a station added to a line."""

    def __init__(self, lines: Lines, level: FloatArray, within_m: float) -> None:
        self.lines, self.level, self.within_m = lines, level, within_m
        self.station, self.line_of, self.coordinates = (
            lines.chainage,
            lines.owner,
            lines.coordinates,
        )
        self.ends = np.concatenate([lines.first, lines.last])
        self.is_end = np.zeros(len(lines.xy), bool)
        self.is_end[self.ends] = True
        self.is_loose = self.is_end.copy()
        self.pairs = np.empty((0, 2), np.int64)
        self.repairs: list[tuple[str, IntArray]] = []

    def nodes(self) -> IntArray:
        return _components(self.pairs, len(self.station))

    def _join(self, a: IntArray, b: IntArray, repair: str | None = None) -> None:
        """Join the pairs that are on one level."""
        level_a, level_b = self.level[self.line_of[a]], self.level[self.line_of[b]]
        # A bridge's end comes down to the ground, but nothing joins its span from below.
        lands_a, lands_b = self.is_end[a] & (level_b == 0), self.is_end[b] & (level_a == 0)
        meets = (level_a == level_b) | (self.is_end[a] & self.is_end[b]) | lands_a | lands_b
        if self.coordinates.shape[1] == 3:
            meets &= ~(np.abs(self.coordinates[a, 2] - self.coordinates[b, 2]) > SAME_HEIGHT_M)
        self.pairs = np.concatenate([self.pairs, np.column_stack([a, b])[meets]])
        if repair:
            self.repairs.append((repair, a[meets]))

    def _points_on(self, line: IntArray, where: FloatArray, reuse_within_m: float) -> IntArray:
        """The points of lines nearest to positions: a vertex if one is near, or else new ones."""
        lines = self.lines
        along_m = shapely.line_locate_point(lines.shapes[line], shapely.points(where))
        station = lines.station(line, along_m)
        after = np.searchsorted(lines.chainage, station).clip(
            lines.first[line] + 1, lines.last[line]
        )
        point = after - (station - lines.chainage[after - 1] < lines.chainage[after] - station)
        new = np.abs(lines.chainage[point] - station) > reuse_within_m
        point[new] = len(self.station) + np.arange(new.sum())
        added = lines.at(station[new], lines.coordinates)
        self.coordinates = np.concatenate([self.coordinates, added])
        self.station = np.concatenate([self.station, station[new]])
        self.line_of = np.concatenate([self.line_of, line[new]])
        self.is_end = np.pad(self.is_end, (0, len(added)))
        self.is_loose = np.pad(self.is_loose, (0, len(added)))
        return point

    def join_shared_vertices(self) -> None:
        self._join(*cKDTree(self.lines.xy).query_pairs(SAME_POINT_M, output_type="ndarray").T)
        self.is_loose[self.pairs.ravel()] = False

    def _short_links(self) -> IntArray:
        """Groups of points that are one, or are linked by lines too short to be a real gap."""
        close = np.flatnonzero(
            (np.diff(self.lines.chainage) <= 2 * self.within_m) & (np.diff(self.lines.owner) == 0)
        )
        steps = np.column_stack([close, close + 1])
        return _components(np.concatenate([self.pairs, steps]), len(self.station))

    def join_near_ends(self) -> None:
        near = cKDTree(self.lines.xy[self.ends]).query_pairs(self.within_m, output_type="ndarray")
        a, b = self.ends[near].T
        group = self._short_links()
        self._join(a[group[a] != group[b]], b[group[a] != group[b]], "ends_joined")

    def join_ends_to_lines(self) -> None:
        lines, node, group = self.lines, self.nodes(), self._short_links()
        ends = self.ends[_first_at_each_place(lines.xy[self.ends], node[self.ends])]
        points = shapely.points(lines.xy[ends])
        end, line = lines.tree.query(points, "dwithin", self.within_m)
        distance = shapely.distance(points[end], lines.shapes[line])
        end = ends[end]
        count = len(lines.counts)
        attached = np.isin(group[end] * count + line, group * count + lines.owner)
        # A junction that is already whole may lie on a flyover, so it must touch to join.
        whole = np.bincount(node, ~self.is_loose)[node[end]] > 0
        touches = distance <= SAME_POINT_M
        chosen = np.flatnonzero(~attached & (touches | ~whole))
        nearest = chosen[best_per_group(node[end[chosen]], distance[chosen])]
        chosen = np.union1d(nearest, chosen[touches[chosen]])
        end, line = end[chosen], line[chosen]
        self._join(end, self._points_on(line, lines.xy[end], self.within_m / 2), "t_junction")

    def join_crossings(self) -> None:
        a, b = self.lines.tree.query(self.lines.shapes, "crosses")
        a, b = a[a < b], b[a < b]
        meeting = shapely.intersection(self.lines.shapes[a], self.lines.shapes[b])
        where, pair = shapely.get_coordinates(meeting, return_index=True)
        # Lines that are already joined there overshoot a T-junction or share a vertex.
        joined = np.unique(self.pairs)
        xy = self.lines.at(self.station[joined], self.lines.xy)
        node = self.nodes()[joined]
        found = cKDTree(xy).query_ball_point(where, self.within_m)
        fresh = np.ones(len(where), bool)
        for i in np.flatnonzero([bool(each) for each in found]):
            near, on = node[found[i]], self.line_of[joined[found[i]]]
            fresh[i] = not np.intersect1d(near[on == a[pair[i]]], near[on == b[pair[i]]]).size
        points = [self._points_on(line[pair[fresh]], where[fresh], SAME_POINT_M) for line in (a, b)]
        self._join(points[0], points[1], "crossing_joined")

    def finish(self) -> Noded:
        # Several ends may have added the same point to one line.
        order = np.argsort(self.station, kind="stable")
        twins = np.flatnonzero(np.diff(self.station[order]) <= SAME_POINT_M)
        self.pairs = np.concatenate([self.pairs, np.column_stack([order[twins], order[twins + 1]])])
        node = self.nodes()
        # Loose ends move; through lines and whole junctions stay where they were drawn.
        anchor = best_per_group(node, self.is_end + 1.0 * self.is_loose)
        coordinates = self.coordinates.copy()
        coordinates[:, :2] = self.coordinates[anchor[node], :2]
        is_node = np.bincount(node, self.is_end) > 0
        new_line = np.diff(self.line_of[order], prepend=-1) != 0
        is_vertex = order < len(self.lines.xy)
        used = is_vertex | (np.bincount(node)[node[order]] > 1)
        order, new_line = order[used], new_line[used]
        order = order[new_line | (np.diff(node[order], prepend=-1) != 0)]
        is_node |= np.bincount(node[order], minlength=len(is_node)) > 1
        numbers = np.cumsum(is_node) - 1
        problems = [
            Problem(kind, _REPAIRS[kind], *self.coordinates[anchor[each], :2])
            for kind, points in self.repairs
            for each in np.unique(node[points])
        ]
        node = node[order]
        return Noded(
            coordinates[order], self.line_of[order], numbers[node], is_node[node], problems
        )


_REPAIRS = {
    "ends_joined": "Ends that nearly met were joined.",
    "t_junction": "An end was joined to the line beside it.",
    "crossing_joined": "Lines that crossed without a vertex were joined.",
}
