"""Tracks as movement along and across the road."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries
from geobn.errors import InputError
from geobn.lanes.guides import STATION_M, Guides, across, along, resample, trace_guides
from geobn.lanes.layout import Layout, find_lanes
from geobn.lanes.survey import Survey
from geobn.lanes.tracks import MAX_SPEED_MPS

_BLOCK = 1 << 16
# A lane id is believed within this distance of where that id usually is, over this much road.
_ID_REACH_M, _ID_STRETCH_M = 2.3, 20.0


@dataclass(frozen=True)
class Traffic:
    """Samples in order of run, then time. A run is a track's passage along one guide."""

    guides: Guides
    layout: Layout
    run: IntArray
    time_s: FloatArray
    #: The vehicle's centre, in metres along the guides and to their left.
    s: FloatArray
    d: FloatArray
    speed_mps: FloatArray
    leftward_mps: FloatArray
    #: Where across the road the sample's lane id lies, if there are ids.
    id_d: FloatArray | None
    #: One row for each run.
    vehicles: pd.DataFrame
    noise_m: float

    @cached_property
    def bounds(self) -> IntArray:
        return boundaries(np.bincount(self.run))

    @cached_property
    def length_m(self) -> FloatArray:
        return self.vehicles.length_m.to_numpy()

    @cached_property
    def _clock(self) -> FloatArray:
        """Seconds through all runs laid end to end."""
        began, ended = self.time_s[self.bounds[:-1]], self.time_s[self.bounds[1:] - 1]
        offset = np.cumsum(np.ceil(ended - began) + 1)
        return self.time_s - began[self.run] + np.append(0, offset[:-1])[self.run]

    def at(self, run: IntArray, time_s: FloatArray, *series: FloatArray) -> list[FloatArray]:
        """Values of runs at any time; NaN where a run was not in view."""
        first, last = self.bounds[:-1][run], self.bounds[1:][run] - 1
        clock = self._clock[first] + (time_s - self.time_s[first])
        seen = (run >= 0) & (time_s >= self.time_s[first]) & (time_s <= self.time_s[last])
        return [np.where(seen, np.interp(clock, self._clock, each), np.nan) for each in series]


def place_tracks(survey: Survey) -> Traffic:
    """Samples that lie on no carriageway are rejected."""
    tracks, vehicles = survey.tracks, survey.vehicles
    steps = resample(tracks)
    in_lanes = vehicles.keeps_lanes.to_numpy()[steps.track]
    guides = trace_guides(steps, in_lanes)
    if guides is None:
        raise _no_road(survey)
    near = guides.station_near(steps)
    placed = np.flatnonzero(near[steps.of_sample] >= 0)
    survey.reject(near[steps.of_sample] < 0, "not on a stretch of road that traffic follows")

    station = near[steps.of_sample[placed]]
    s, d, speed_mps, leftward_mps = np.empty((4, len(placed)))
    for start in range(0, len(placed), _BLOCK):
        block = slice(start, start + _BLOCK)
        s[block], d[block], tangent = guides.project(tracks.xy[placed[block]], station[block])
        velocity = tracks.velocity[placed[block]]
        speed_mps[block] = along(velocity, tangent).clip(0)
        leftward_mps[block] = across(velocity, tangent)

    marking = np.flatnonzero((near >= 0) & in_lanes & steps.direction.any(axis=1))
    step_s, step_d, tangent = guides.project(steps.xy[marking], near[marking])
    slope, id_d = across(steps.direction[marking], tangent), None
    if survey.lane_id is not None:
        id_d = _where_ids_lie(s, d, survey.lane_id[placed])
    layout = find_lanes(guides, steps.track[marking], step_s, step_d, slope)
    if layout is None:
        raise _no_road(survey)

    track, time_s = tracks.track[placed], tracks.time_s[placed]
    starts: BoolArray = (np.diff(track) != 0) | (np.diff(placed) != 1)
    starts |= (np.diff(guides.guide[station]) != 0) | (
        abs(np.diff(s)) > 30 + MAX_SPEED_MPS * np.diff(time_s)
    )
    starts = np.append(True, starts)
    if survey.at_front:
        s -= vehicles.length_m.to_numpy()[track] / 2
        np.maximum(s, guides.first[station] * STATION_M, out=s)
    of_run = vehicles.iloc[track[starts]].reset_index(drop=True)
    # What is left of the noise, on one axis, after smoothing.
    step = float(np.median(np.diff(time_s)[~starts[1:]])) if not starts.all() else 1.0
    noise_m = tracks.noise_m * min(1.0, np.sqrt(0.6 * step / tracks.smoothing_s))
    run = np.cumsum(starts) - 1
    return Traffic(
        guides, layout, run, time_s, s, d, speed_mps, leftward_mps, id_d, of_run, noise_m
    )


def _where_ids_lie(s: FloatArray, d: FloatArray, lane_id: IntArray) -> FloatArray:
    """Ids are matched to the road stretch by stretch, so that renumbering changes nothing."""
    cell = (s // _ID_STRETCH_M).astype(np.int64) * (lane_id.max() + 2) + lane_id + 1
    usual = pd.Series(d).groupby(cell).transform("median").to_numpy()
    return np.where((lane_id >= 0) & (abs(usual - d) < _ID_REACH_M), usual, np.nan)


def _no_road(survey: Survey) -> InputError:
    return InputError(
        f"{survey.table.name}: no vehicle drives 30 m along a road. Positions must be on the "
        "ground, not in pixels; check them, their CRS and the times."
    )
