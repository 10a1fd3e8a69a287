"""Lines that follow each carriageway's flow, and positions along and across them.

Maps' centre lines are metres off and jog at junctions, so the tracks give the direction instead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries, owners, within_rows
from geobn.lanes.tracks import Tracks

STEP_M = 4.0
STATION_M = 5.0
#: Stations beyond each end of a guide.
MARGIN = 4
MOVING_MPS = 0.5
LEAST_STATIONS = 5
# Traffic belongs to one carriageway while it leaves no wider strip empty and turns no further.
_MEDIAN_STRIP_M, _ALIGNED = 6.0, np.cos(np.radians(25))
_SWERVE_STEPS, _SWERVE = 12, 0.03
_CELL_M, _STEPS_PER_CELL = 10.0, 40
# Metres that a unit of direction weighs: opposite traffic is then out of reach.
_DIRECTION_M, _REACH_M = 8.0, 12.0


@dataclass(frozen=True)
class Steps:
    """Tracks resampled by distance, so that a queue counts no more than free flow."""

    track: IntArray
    xy: FloatArray
    #: A unit vector, or zero for a vehicle that never moves.
    direction: FloatArray
    #: How far it differs from the mean of those well before and after, which a bend does not.
    swerve: FloatArray
    #: The step nearest to each sample.
    of_sample: IntArray


@dataclass(frozen=True)
class Guides:
    """All guides laid end to end, with a vertex at every station."""

    guide: IntArray
    xy: FloatArray
    #: The extent of the traffic, in metres to the left. NaN in the margins.
    low_m: FloatArray
    high_m: FloatArray

    @cached_property
    def tangent(self) -> FloatArray:
        step = np.gradient(self.xy, axis=0)
        ends = np.flatnonzero(np.diff(self.guide))
        step[ends], step[ends + 1] = step[ends - 1], step[ends + 2]
        return step / np.hypot(*step.T)[:, None]

    @cached_property
    def first(self) -> IntArray:
        """The first station of each station's guide."""
        return np.searchsorted(self.guide, self.guide)

    @cached_property
    def last(self) -> IntArray:
        return np.searchsorted(self.guide, self.guide, side="right") - 1

    def frame(self, s: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The point and the tangent at distances along the guides."""
        station = (s / STATION_M).astype(np.int64).clip(0, len(self.xy) - 2)
        share = (s / STATION_M - station)[:, None]
        point, tangent = (
            each.take(station, axis=0) * (1 - share) + each.take(station + 1, axis=0) * share
            for each in (self.xy, self.tangent)
        )
        return point, tangent

    def point(self, s: FloatArray, d: FloatArray) -> FloatArray:
        point, tangent = self.frame(s)
        return point + d[:, None] * left_of(tangent)

    def beside(self, station: IntArray, d: FloatArray) -> FloatArray:
        return self.xy[station] + d[:, None] * left_of(self.tangent[station])

    def project(self, xy: FloatArray, near: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Metres along and to the left, and the tangent, starting from a station nearby."""
        low, high = self.first[near] * STATION_M, self.last[near] * STATION_M - 1e-6
        s, point, tangent = near.astype(float) * STATION_M, self.xy[near], self.tangent[near]
        for _ in range(2):
            s = np.clip(s + along(xy - point, tangent), low, high)
            point, tangent = self.frame(s)
        away = xy - point
        return np.clip(s + along(away, tangent), low, high), across(away, tangent), tangent

    def station_near(self, steps: Steps) -> IntArray:
        """A station of the guide that each step drives along, or -1."""
        inner = np.flatnonzero(~np.isnan(self.low_m))
        counts = ((self.high_m - self.low_m)[inner] // 2).astype(np.int64) + 2
        station = np.repeat(inner, counts)
        d = self.low_m[station] + 2.0 * within_rows(counts) - 0.5
        surface = [self.beside(station, d), _DIRECTION_M * self.tangent[station]]
        found = KDTree(np.hstack(surface)).query(
            np.hstack([steps.xy, _DIRECTION_M * steps.direction]),
            distance_upper_bound=_REACH_M,
            workers=-1,
        )[1]
        return np.append(station, -1)[found]


def left_of(direction: FloatArray) -> FloatArray:
    return direction[..., ::-1] * [-1, 1]


def along(vectors: FloatArray, direction: FloatArray) -> FloatArray:
    return vectors[..., 0] * direction[..., 0] + vectors[..., 1] * direction[..., 1]


def across(vectors: FloatArray, direction: FloatArray) -> FloatArray:
    return vectors[..., 1] * direction[..., 0] - vectors[..., 0] * direction[..., 1]


def resample(tracks: Tracks) -> Steps:
    first, last = tracks.bounds[:-1], tracks.bounds[1:] - 1
    moved_m = np.hypot(*np.diff(tracks.xy, axis=0, prepend=tracks.xy[:1]).T)
    moved_m *= np.hypot(*tracks.velocity.T) > MOVING_MPS
    moved_m[first] = 1
    odometer = np.cumsum(moved_m)
    counts = ((odometer[last] - odometer[first]) // STEP_M).astype(np.int64) + 1
    track, opening = owners(counts), boundaries(counts)[:-1]
    marks = odometer[first][track] + STEP_M * within_rows(counts)
    xy = np.column_stack([np.interp(marks, odometer, each) for each in tracks.xy.T])
    number = np.arange(len(track))
    behind, ahead = number - opening[track], (opening + counts - 1)[track] - number
    chord = xy[number + (ahead > 0)] - xy[number - (behind > 0)]
    length_m = np.hypot(*chord.T)
    # The jitter of a parked car adds up to steps that lead nowhere.
    direction = chord / np.where(length_m > 0.6 * STEP_M, length_m, np.inf)[:, None]
    reach = np.minimum(np.minimum(behind, ahead), _SWERVE_STEPS)
    swerve = across(direction, direction[number - reach] + direction[number + reach]) / 2
    nearest = np.rint((odometer - odometer[first][tracks.track]) / STEP_M).astype(np.int64)
    of_sample = opening[tracks.track] + np.minimum(nearest, counts[tracks.track] - 1)
    return Steps(track, xy, direction, swerve, of_sample)


def trace_guides(steps: Steps, usable: BoolArray) -> Guides | None:
    """Follow the median heading from the busiest place both ways, until all traffic has a guide."""
    chosen, crowd = _thinned(steps, np.flatnonzero(usable & steps.direction.any(axis=1)))
    # Those who keep their lanes show where the road runs, even where most do not.
    weight = np.maximum(crowd / _STEPS_PER_CELL, 1) / (1 + (steps.swerve[chosen] / _SWERVE) ** 4)
    tracer = _Tracer(steps.xy[chosen], steps.direction[chosen], weight)
    lines = []
    for seed in np.argsort(-crowd, kind="stable").tolist():
        if tracer.free[seed] and len(line := tracer.trace(seed)) >= LEAST_STATIONS:
            lines.append(_with_margins(line))
    if not lines:
        return None
    whole = np.concatenate(lines)
    return Guides(owners(np.array([len(each) for each in lines])), whole[:, :2], *whole[:, 2:].T)


def _thinned(steps: Steps, usable: IntArray) -> tuple[IntArray, IntArray]:
    """A few steps from each patch of road, and how many the patch had."""
    x, y = (steps.xy[usable] // _CELL_M).astype(np.int64).T
    sector = np.rint(np.arctan2(*steps.direction[usable].T) * 2 / np.pi).astype(np.int64) % 4
    cell = ((x << 24) + y) * 4 + sector
    # The same tracks win in every patch, so that the median heading does not jump between them.
    order = np.lexsort((steps.track[usable] * 0.6180339887 % 1, cell))
    _, counts = np.unique(cell[order], return_counts=True)
    kept = within_rows(counts) < _STEPS_PER_CELL
    return usable[order[kept]], np.repeat(counts, counts)[kept]


class _Tracer:
    def __init__(self, xy: FloatArray, direction: FloatArray, weight: FloatArray) -> None:
        self.xy, self.direction, self.weight, self.tree = xy, direction, weight, KDTree(xy)
        self.free = np.ones(len(xy), bool)
        #: For the guide being traced: the station at which it last met each step.
        self.met_at = np.full(len(xy), np.nan)

    def trace(self, seed: int) -> FloatArray:
        """Rows of x, y and the traffic's right and left edge."""
        met = [np.array([seed])]
        ahead, behind = self._walk(seed, 1, met), self._walk(seed, -1, met)
        self.free[np.concatenate(met)] = False
        return np.array([*behind[:0:-1], *ahead]).reshape(-1, 4)

    def _walk(self, seed: int, sign: int, met: list[IntArray]) -> list[tuple[float, ...]]:
        point, heading, low, high = self.xy[seed], self.direction[seed], 0.0, 0.0
        rows: list[tuple[float, ...]] = []
        while True:
            middle, number = point + sign * STATION_M / 2 * heading, sign * len(rows)
            group, d = self._abreast(middle, heading, low, high)
            # A ring road meets itself.
            if 2 * (abs(self.met_at[group] - number) > 8).sum() >= len(group):
                return rows
            met.append(group)
            self.met_at[group], low, high = number, d.min(), d.max()
            turns = across(self.direction[group], heading)
            turn = np.quantile(turns, 0.5, weights=self.weight[group], method="inverted_cdf")
            heading = np.sqrt(1 - turn**2) * heading + turn * left_of(heading)
            rows.append((*point, low, high))
            point = point + sign * STATION_M * heading

    def _abreast(
        self, point: FloatArray, heading: FloatArray, low: float, high: float
    ) -> tuple[IntArray, FloatArray]:
        """The steps side by side here that carry on from those between ``low`` and ``high``."""
        centre = point + (low + high) / 2 * left_of(heading)
        near = np.array(self.tree.query_ball_point(centre, 30), np.int64)
        near = near[self.free[near] & (along(self.direction[near], heading) > _ALIGNED)]
        near = near[abs(along(self.xy[near] - point, heading)) < STATION_M]
        d = across(self.xy[near] - point, heading)
        near, d = near[order := np.argsort(d, kind="stable")], d[order]
        strip = np.cumsum(np.diff(d, prepend=d[:1]) > _MEDIAN_STRIP_M)
        carried = np.bincount(strip, (d > low - 2) & (d < high + 2), minlength=1)
        chosen = (strip == carried.argmax()) & carried.any()
        return near[chosen], d[chosen]


def _with_margins(line: FloatArray) -> FloatArray:
    """Smoothed a little, and carried straight on at both ends."""
    steps = np.pad(np.diff(line[:, :2], axis=0), ((MARGIN, MARGIN), (0, 0)), "edge")
    steps = gaussian_filter1d(steps, 1.0, axis=0, mode="nearest")
    xy = np.vstack([np.zeros(2), steps.cumsum(axis=0)])
    xy += (line[:, :2] - xy[MARGIN:-MARGIN]).mean(axis=0)
    return np.hstack([xy, np.pad(line[:, 2:], ((MARGIN, MARGIN), (0, 0)), constant_values=np.nan)])
