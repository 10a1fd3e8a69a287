"""Lanes, as the ridges that traffic wears along each guide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, members, owners, totals
from geobn.lanes.guides import STATION_M, STEP_M, Guides

#: Ridges that are closer are one lane, and those further apart are not side by side.
NARROWEST_M, WIDEST_M = 2.4, 5.0
_BIN_M, _SPAN_M = 0.1, 400.0
# A lane may bend this far from one station to the next, and go unseen for this many.
_BEND_M, _UNSEEN = 1.2, 6
_LEAST_STATIONS = 5
#: Traffic that keeps a lane stays this near its centre.
_KEEPING_M = 1.0
_LEAST_TRACKS, _LEAST_SHARE = 0.15, 0.01
#: The slope at which a step counts half: a vehicle that is changing lanes marks none.
_CROSSING_SLOPE = 0.03


@dataclass(frozen=True)
class Layout:
    """A place is one lane at one station. Places are in order of station, then right to left."""

    station: IntArray
    lane: IntArray
    centre_m: FloatArray
    #: Metres to the left for each metre along.
    slope: FloatArray

    @cached_property
    def _key(self) -> FloatArray:
        return self.station * _SPAN_M + self.centre_m

    @cached_property
    def by_lane(self) -> IntArray:
        return np.argsort(self.lane, kind="stable")

    @cached_property
    def _extent(self) -> tuple[IntArray, IntArray, IntArray]:
        counts = np.bincount(self.lane)
        offset = boundaries(counts)[:-1]
        return offset, self.station[self.by_lane[offset]], counts

    @cached_property
    def _spacing_m(self) -> FloatArray:
        gap = np.diff(self._key, prepend=-np.inf, append=np.inf)
        return np.where(gap <= WIDEST_M, gap, np.nan)

    def spacing_m(self, place: IntArray, left: BoolArray | bool) -> FloatArray:
        """The distance to the lane beside each place; NaN where there is none."""
        return self._spacing_m[place + left]

    def place(self, lane: IntArray, s: FloatArray) -> tuple[IntArray, BoolArray]:
        """Each lane's place nearest to a distance along, and whether the lane runs there."""
        offset, first, counts = (each[lane] for each in self._extent)
        number = np.rint(s / STATION_M).astype(np.int64) - first
        return self.by_lane[offset + number.clip(0, counts - 1)], (number >= 0) & (number < counts)

    def centre(self, place: IntArray, s: FloatArray) -> FloatArray:
        beyond_m = (s - self.station[place] * STATION_M).clip(-STATION_M, STATION_M)
        return self.centre_m[place] + self.slope[place] * beyond_m

    def nearest(self, s: FloatArray, d: FloatArray) -> IntArray:
        """The place that each position lies in, or -1."""
        key = np.rint(s / STATION_M) * _SPAN_M + d
        place = np.searchsorted((self._key[1:] + self._key[:-1]) / 2, key)
        return np.where(abs(key - self._key[place]) <= WIDEST_M / 2, place, -1)


def find_lanes(
    guides: Guides, track: IntArray, s: FloatArray, d: FloatArray, slope: FloatArray
) -> Layout | None:
    """From steps along the guides."""
    station, lanes = np.rint(s / STATION_M).astype(np.int64), []
    weight = STEP_M / STATION_M / (1 + (slope / _CROSSING_SLOPE) ** 2)
    ends = (np.diff(track, prepend=-1) != 0) | (np.diff(track, append=-1) != 0)
    for own in members(guides.guide[station]):
        first, last = guides.first[station[own[0]]], guides.last[station[own[0]]]
        wear, blurred, low_m = _wear(
            station[own] - first, d[own], weight[own], ends[own], last - first + 1
        )
        ridges = _linked(
            [low_m + _BIN_M * _centres(*rows) for rows in zip(wear, blurred, strict=True)]
        )
        lanes += [(first + stations, centres) for stations, centres in ridges]
    if not lanes:
        return None
    station, centre_m = (np.concatenate(each) for each in zip(*lanes, strict=True))
    slopes = np.concatenate([np.gradient(centres, STATION_M) for _, centres in lanes])
    lane = owners(np.array([len(each) for each, _ in lanes]))
    order = np.lexsort((centre_m, station))
    return Layout(station[order], lane[order], centre_m[order], slopes[order])


def _wear(
    station: IntArray, d: FloatArray, weight: FloatArray, ends: BoolArray, stations: int
) -> tuple[FloatArray, FloatArray, float]:
    """Tracks by station and distance to the left, sharp and blurred, and where they begin."""
    low_m = float(d.min()) - 3
    column, share = np.divmod((d - low_m) / _BIN_M, 1)
    columns = int(column.max()) + 30
    cell, size = station * columns + column.astype(np.int64), stations * columns
    passing = np.bincount(station)
    tracks = np.median(passing[passing > 0]) * STEP_M / STATION_M
    # The fewer the tracks, the longer the stretch and the wider the band that must speak at once.
    along_m, across_m = np.clip(800 / tracks, 6, 80), np.clip(1.1 * tracks**-0.25, 0.3, 0.6)
    # In a thin survey, a lane may show only in where one vehicle came from or went to.
    weight = weight + ends * np.sqrt(2 * np.pi / tracks) * along_m / STATION_M
    wear = totals(cell, weight * (1 - share), size) + totals(cell + 1, weight * share, size)
    wear = gaussian_filter1d(wear.reshape(stations, -1), along_m / STATION_M, 0, mode="constant")
    blurred = gaussian_filter1d(wear, across_m / _BIN_M, 1, mode="constant")
    return wear, blurred * np.sqrt(2 * np.pi) * across_m / _BIN_M, low_m


def _centres(wear: FloatArray, blurred: FloatArray) -> FloatArray:
    """The middle columns of the highest ridges that are at least a lane apart."""
    here = blurred[1:-1]
    least = max(_LEAST_TRACKS, _LEAST_SHARE * blurred.max())
    top = 1 + np.flatnonzero((here > blurred[:-2]) & (here >= blurred[2:]) & (here > least))
    centres = top[np.argsort(-blurred[top], kind="stable")].astype(float)
    # Drivers who wander wear a lane most at its two sides, so the top is not yet its middle.
    edges = np.arange(len(wear) + 1) - 0.5
    below = np.append(0, np.cumsum(wear + 0.05 * blurred + 1e-9))
    for _ in range(3):
        ends = np.interp(centres + np.array([[-1], [1]]) * _KEEPING_M / _BIN_M, edges, below)
        centres = np.interp(ends.mean(axis=0), below, edges)
    kept: list[float] = []
    for column in centres.tolist():
        if all(abs(column - other) >= NARROWEST_M / _BIN_M for other in kept):
            kept.append(column)
    return np.array(kept)


def _linked(peaks: list[FloatArray]) -> list[tuple[IntArray, FloatArray]]:
    """Each ridge's stations and centres, with short gaps bridged."""
    ridges: list[list[tuple[int, float]]] = []
    running: list[list[tuple[int, float]]] = []
    for station, centres in enumerate(peaks):
        running = [each for each in running if station - each[-1][0] <= _UNSEEN]
        for centre in centres.tolist():
            near = [r for r in running if r[-1][0] < station and abs(r[-1][1] - centre) < _BEND_M]
            if near:
                max(near, key=lambda ridge: ridge[-1][0]).append((station, centre))
            else:
                ridges.append([(station, centre)])
                running.append(ridges[-1])
    lanes = []
    for seen, centres in (np.array(each).T for each in ridges if len(each) >= _LEAST_STATIONS):
        stations = np.arange(int(seen[0]), int(seen[-1]) + 1)
        lanes.append((stations, np.interp(stations, seen, centres)))
    return lanes
