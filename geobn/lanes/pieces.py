"""Pieces of road in each direction, and the distance driven on each."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from geobn.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    best_per_group,
    boundaries,
    members,
    owners,
    totals,
    within_rows,
)
from geobn.errors import InputError
from geobn.lanes.guides import STATION_M
from geobn.lanes.placing import Traffic
from geobn.lanes.sites import Sites
from geobn.network.geometry import Lines, angle_between
from geobn.network.graph import RoadGraph
from geobn.network.snapping import links_near

#: Traffic belongs to a road within this distance and angle. Roads around it are drawn grey.
MATCH_M, MATCH_DEGREES, AROUND_M = 30.0, 45.0, 300.0
_CELL_M, _CELLS_ACROSS, _STRIDE_M = 2.0, 256, 10.0


@dataclass(frozen=True)
class Pieces:
    """Links cut into equal lengths. Link ``2i`` runs along line ``i``, ``2i + 1`` against it."""

    lines: Lines
    segment_ids: IntArray
    crs: Any
    #: For each link; none where it is left out.
    counts: IntArray

    @classmethod
    def cut(
        cls, lines: Lines, segment_ids: IntArray, crs: Any, links: IntArray, piece_m: float
    ) -> "Pieces":
        counts = np.zeros(2 * len(segment_ids), np.int64)
        counts[links] = np.rint(lines.length[links // 2] / piece_m).clip(1)
        return cls(lines, segment_ids, crs, counts)

    def at(self, link: IntArray, offset_m: FloatArray) -> IntArray:
        """The piece at an offset from each link's start."""
        share = offset_m / self.lines.length[link // 2].clip(1e-9)
        share = np.where(link % 2, 1 - share, share)
        number = (share * self.counts[link]).astype(np.int64).clip(0, self.counts[link] - 1)
        return boundaries(self.counts)[:-1][link] + number

    def layer(self) -> gpd.GeoDataFrame:
        """Each piece is drawn, and measured, the way its segment is."""
        link = owners(self.counts)
        line, number = link // 2, within_rows(self.counts)
        from_m, to_m = ((number + n) * self.lines.length[line] / self.counts[link] for n in (0, 1))
        columns = {
            "piece_id": np.arange(1, len(link) + 1),
            "segment_id": self.segment_ids[line],
            "direction": 1 - 2 * (link % 2),
            "from_m": from_m.round(2),
            "to_m": to_m.round(2),
        }
        shapes = self.lines.join(line, np.ones_like(line), from_m, to_m)
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=self.crs)


@dataclass(frozen=True)
class Driving:
    """Short stretches driven, and the attempts, each with its piece or -1."""

    pieces: Pieces
    piece: IntArray
    time_s: FloatArray
    distance_m: FloatArray
    attempt_piece: IntArray
    #: For each piece: most of its traffic had no lane beside it.
    single_lane: BoolArray


def locate(
    traffic: Traffic, sample: IntArray, sites: Sites, graph: RoadGraph | None, piece_m: float
) -> Driving:
    """Put the traffic, and the samples at which attempts happened, on pieces."""
    start = np.flatnonzero(np.diff(traffic.run) == 0)
    step_m = traffic.s[start + 1] - traffic.s[start]
    # A long step is shared among the pieces that it passes. Noise backwards cancels noise forwards.
    parts = (abs(step_m) // _STRIDE_M).astype(np.int64) + 1
    start, step_m = np.repeat(start, parts), np.repeat(step_m / parts, parts)
    s = traffic.s[start] + step_m * (within_rows(parts) + 0.5)
    s, d = np.append(s, traffic.s[sample]), traffic.d[np.append(start, sample)]

    across = (d // _CELL_M + _CELLS_ACROSS // 2).clip(0, _CELLS_ACROSS - 1)
    cell, cells = pd.factorize((s // _CELL_M * _CELLS_ACROSS + across).astype(np.int64))
    s, d = (_CELL_M * (each + 0.5) for each in np.divmod(cells, _CELLS_ACROSS))
    d -= _CELLS_ACROSS // 2 * _CELL_M
    if graph is None:
        pieces, piece = _on_centre_lines(traffic, sites, s, piece_m)
    else:
        pieces, piece = _on_roads(traffic, sites, graph, s, d, piece_m)
    place = traffic.layout.nearest(s, d)
    beside = ~np.isnan(np.fmax(*(traffic.layout.spacing_m(place, left) for left in (False, True))))
    votes = np.where(beside & (place >= 0), -1.0, 1.0) * np.bincount(cell).astype(float)
    single = totals(piece[piece >= 0], votes[piece >= 0], pieces.counts.sum()) > 0
    driven, attempted = np.split(piece[cell], [len(start)])
    return Driving(pieces, driven, traffic.time_s[start], step_m, attempted, single)


def _on_centre_lines(
    traffic: Traffic, sites: Sites, s: FloatArray, piece_m: float
) -> tuple[Pieces, IntArray]:
    guides, parts = traffic.guides, []
    station = np.flatnonzero(~np.isnan(guides.low_m))
    for own in (station[each] for each in members(guides.guide[station])):
        own = np.append(own, own[-1] + 1)
        middle = (guides.low_m + guides.high_m)[own[:-1]] / 2
        # A ramp widens the traffic only briefly.
        middle = gaussian_filter1d(np.append(middle, middle[-1]), 20, mode="nearest")
        parts.append((own, guides.beside(own, middle)))
    station, xy = (np.concatenate(each) for each in zip(*parts, strict=True))
    lines = Lines(sites.restore(xy), xy, np.array([len(own) for own, _ in parts]))
    ids = np.arange(len(parts))
    pieces = Pieces.cut(lines, ids + 1, sites.crs, 2 * ids, piece_m)
    line = guides.guide.take((s // STATION_M).astype(np.int64), mode="clip")
    offset_m = np.interp(s, station * STATION_M, lines.chainage) - lines.chainage[lines.first[line]]
    return pieces, pieces.at(2 * line, offset_m)


def _on_roads(
    traffic: Traffic, sites: Sites, graph: RoadGraph, s: FloatArray, d: FloatArray, piece_m: float
) -> tuple[Pieces, IntArray]:
    xy, ahead = (
        graph.ground.metres(sites.restore(traffic.guides.point(each, d), graph.segments.crs))
        for each in (s, s + 1)
    )
    known = np.flatnonzero(np.isfinite(xy + ahead).all(axis=1))
    near = links_near(graph, xy[known], MATCH_M)
    cell = known[near.point]
    turn = angle_between(np.arctan2(*(ahead - xy)[cell].T), near.heading)
    lanes = graph.segments.lanes.to_numpy(float, na_value=np.nan)[near.link // 2]
    # The outer lane of a wide road can be nearer to a ramp's centre line than to its own.
    outside_m = (near.distance_m - 1.75 * np.nan_to_num(lanes, nan=1)).clip(0)
    cost = outside_m + 0.3 * near.distance_m + 10 * turn
    fits = np.flatnonzero(turn < np.radians(MATCH_DEGREES))
    best = fits[best_per_group(cell[fits], cost[fits])]
    if not len(best):
        raise InputError(
            f"No trajectory runs within {MATCH_M:g} m of a road in its direction. Check that both "
            "have the right CRS and cover one place, or leave out --roads."
        )
    area = shapely.box(
        *xy[cell[best]].min(axis=0) - AROUND_M, *xy[cell[best]].max(axis=0) + AROUND_M
    )
    links = (2 * graph.lines.tree.query(area, "intersects")[:, None] + [0, 1]).ravel()
    pieces = cut_roads(graph, links[graph.is_open[links]], piece_m, sites.crs is not None)
    piece = np.full(len(s), -1)
    piece[cell[best]] = pieces.at(near.link[best], near.offset_m[best])
    return pieces, piece


def cut_roads(graph: RoadGraph, links: IntArray, piece_m: float, has_crs: bool = True) -> Pieces:
    crs = graph.segments.crs if has_crs else None
    return Pieces.cut(graph.lines, graph.segments.segment_id.to_numpy(), crs, links, piece_m)
