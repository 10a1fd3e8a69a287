"""Measuring in metres, and positions along lines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geobn.arrays import FloatArray, IntArray, boundaries, owners, ranges
from geobn.errors import InputError

# One flat map holds lengths to about 1% this far from its centre.
MAX_REACH_KM = 1_000


class Ground:
    """Flat metres around a set of roads, with north up at their centre."""

    def __init__(self, geometry: gpd.GeoSeries, name: str) -> None:
        self.user_crs = geometry.crs
        corners = geometry.bounds.to_numpy()
        to_degrees = pyproj.Transformer.from_crs(geometry.crs, 4326, always_xy=True)
        lon, lat = to_degrees.transform(corners[:, ::2].ravel(), corners[:, 1::2].ravel())
        if not (np.isfinite(lon) & (np.abs(lat) <= 90)).all():
            raise InputError(f"{name}: some coordinates do not fit its CRS. Check the CRS.")
        # A mean of directions, so that roads may straddle the 180th meridian.
        middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
        self.centre = (round(float(middle), 2), round(float(np.median(lat)), 2))
        east = ((lon - middle + 180) % 360 - 180) * np.cos(np.radians(lat))
        if np.hypot(east, lat - self.centre[1]).max() * 111.2 > MAX_REACH_KM:
            raise InputError(
                f"{name}: some roads are over {MAX_REACH_KM:,} km from the rest. Clip it to one "
                "region, delete stray lines, or check its CRS."
            )
        self.crs = pyproj.CRS.from_dict(
            {"proj": "tmerc", "lon_0": self.centre[0], "lat_0": self.centre[1], "datum": "WGS84"}
        )
        self._to_metres = pyproj.Transformer.from_crs(self.user_crs, self.crs, always_xy=True)

    def metres(self, coordinates: FloatArray) -> FloatArray:
        return np.column_stack(self._to_metres.transform(coordinates[:, 0], coordinates[:, 1]))

    def to_crs(self, xy: FloatArray, crs: Any) -> FloatArray:
        """From these metres to any CRS."""
        outward = pyproj.Transformer.from_crs(self.crs, crs, always_xy=True)
        return np.column_stack(outward.transform(xy[:, 0], xy[:, 1]))


@dataclass(frozen=True)
class Lines:
    """Many lines as flat arrays of vertices, in the user's CRS and in metres."""

    coordinates: FloatArray
    xy: FloatArray
    counts: IntArray

    @classmethod
    def of(cls, geometry: gpd.GeoSeries, ground: Ground, *, heights: bool = False) -> "Lines":
        coordinates = shapely.get_coordinates(geometry.to_numpy(), include_z=heights)
        counts = shapely.get_num_coordinates(geometry.to_numpy()).astype(np.int64)
        return cls(coordinates, ground.metres(coordinates), counts)

    @cached_property
    def owner(self) -> IntArray:
        return owners(self.counts)

    @cached_property
    def first(self) -> IntArray:
        return boundaries(self.counts)[:-1]

    @cached_property
    def last(self) -> IntArray:
        return self.first + self.counts - 1

    @cached_property
    def chainage(self) -> FloatArray:
        """Metres along all the lines laid end to end, with a metre between them."""
        step = np.hypot(*np.diff(self.xy, axis=0, prepend=self.xy[:1]).T)
        step[self.first] = 1
        return np.cumsum(step)

    @cached_property
    def length(self) -> FloatArray:
        return self.chainage[self.last] - self.chainage[self.first]

    @cached_property
    def shapes(self) -> Any:
        return shapely.linestrings(self.xy, indices=self.owner)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def station(self, line: IntArray, along_m: FloatArray) -> FloatArray:
        """The chainage of a position on a line."""
        return self.chainage[self.first[line]] + np.clip(along_m, 0, self.length[line])

    def at(self, station: FloatArray, vertices: FloatArray) -> FloatArray:
        """Interpolate ``xy`` or ``coordinates`` at chainages."""
        after = np.searchsorted(self.chainage, station).clip(1, len(self.chainage) - 1)
        low, high = self.chainage[after - 1], self.chainage[after]
        share = ((station - low) / (high - low).clip(1e-12))[:, None]
        between = vertices[after - 1] + share * (vertices[after] - vertices[after - 1])
        return np.where(share > 1 - 1e-9, vertices[after], between)

    def heading(self, line: IntArray, from_m: FloatArray, to_m: FloatArray) -> FloatArray:
        """Radians clockwise from north, between two positions on a line."""
        start, end = (self.at(self.station(line, each), self.xy) for each in (from_m, to_m))
        return np.arctan2(*(end - start).T)

    def and_reversed(self) -> "Lines":
        """Each line, followed by itself the other way round."""
        counts = np.repeat(self.counts, 2)
        starts = np.column_stack([self.first, -self.last]).ravel()
        vertex = np.abs(ranges(starts, counts))
        return Lines(self.coordinates[vertex], self.xy[vertex], counts)

    def join(self, line: IntArray, counts: IntArray, from_m: FloatArray, to_m: FloatArray) -> Any:
        """Linestrings in the user's CRS over runs of lines that meet end to start.

        Each runs from a position on its first line to a position on its last.
        """
        if not len(counts):
            return np.empty(0, object)
        bounds = boundaries(counts)
        opening, closing = bounds[:-1], bounds[1:] - 1
        start, end = self.station(line[opening], from_m), self.station(line[closing], to_m)
        low, high = self.first[line] + 1, self.last[line]
        # The vertices just outside a run's two ends stand in for them, and are then replaced.
        before = np.searchsorted(self.chainage, start + 1e-6) - 1
        low[opening] = before.clip(low[opening] - 1, high[opening] - 1)
        after = np.searchsorted(self.chainage, end - 1e-6)
        high[closing] = np.maximum(after, low[closing] + (counts == 1))
        out = self.coordinates.take(ranges(low, high - low + 1), axis=0)
        offsets = boundaries(high - low + 1)[bounds]
        out[offsets[:-1]] = self.at(start, self.coordinates)
        out[offsets[1:] - 1] = self.at(end, self.coordinates)
        return shapely.from_ragged_array(shapely.GeometryType.LINESTRING, out, (offsets,))


def angle_between(first: FloatArray, second: FloatArray) -> FloatArray:
    """Radians between headings, from 0 to pi."""
    return np.abs((second - first + np.pi) % (2 * np.pi) - np.pi)
