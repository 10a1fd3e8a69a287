"""From rows of vehicle, time and position to clean, smooth tracks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, boundaries
from geobn.io.table import Table
from geobn.traffic.smoothing import smooth_tracks

#: A vehicle that is lost for longer starts a new track, as does an id that is used again.
MAX_GAP_S = 2.5
# No vehicle is this fast; the allowance is for noise and for simulators that jump between lanes.
MAX_SPEED_MPS, JUMP_ALLOWANCE_M = 75.0, 5.0
SPIKE_M = 1.0
#: The noise that smoothing aims to leave.
TARGET_NOISE_M = 0.05


@dataclass(frozen=True)
class Tracks:
    """Samples in order of track, then time."""

    track: IntArray
    #: Each sample's position in the table that it came from.
    row: IntArray
    time_s: FloatArray
    xy: FloatArray
    velocity: FloatArray
    smoothing_s: float
    #: Of the positions as they came.
    noise_m: float

    @cached_property
    def bounds(self) -> IntArray:
        return boundaries(np.bincount(self.track))


def build_tracks(
    table: Table, vehicle: IntArray, time_s: FloatArray, xy: FloatArray, smoothing_s: float | None
) -> Tracks:
    """Rows that cannot be part of a track are rejected."""

    def without(row: IntArray, bad: BoolArray, reason: str) -> IntArray:
        rejected = np.zeros(len(table), bool)
        rejected[row[bad]] = True
        table.reject(rejected, reason)
        return row[~bad]

    row = np.flatnonzero(table.kept)
    row = row[np.lexsort((time_s[row], vehicle[row]))]
    repeat = np.append(False, (np.diff(vehicle[row]) == 0) & (np.diff(time_s[row]) < 1e-6))
    if repeat.any():
        # Which of two rows stays must not depend on their order in the file.
        moment, tied = np.cumsum(~repeat), np.flatnonzero(repeat | np.roll(repeat, -1))
        row[tied] = row[tied[np.lexsort((*xy[row[tied]].T, moment[tied]))]]
        row = without(row, repeat, "repeats a vehicle and time")

    miss_m, step_s = _misses(vehicle[row], time_s[row], xy[row])
    # Each miss has 1.5 times the variance of a sample on each of two axes.
    noise_m = float(np.median(miss_m[miss_m >= 0])) / 1.44 if (miss_m >= 0).any() else 0.0
    peak = (miss_m >= np.roll(miss_m, 1)) & (miss_m > np.roll(miss_m, -1))
    # A spike makes its neighbours miss by half as much. A real swerve does not.
    lone = np.maximum(np.roll(miss_m, 1), np.roll(miss_m, -1)) < 0.75 * miss_m
    wild = peak & lone & (miss_m > SPIKE_M + 8 * noise_m + 4 * step_s**2)
    row = without(row, wild, "a position far off its track")

    lapse_s, step_m = np.diff(time_s[row]), np.hypot(*np.diff(xy[row], axis=0).T)
    starts = np.diff(vehicle[row]) != 0
    starts |= lapse_s > max(MAX_GAP_S, 2.5 * step_s)
    starts |= step_m > MAX_SPEED_MPS * lapse_s + JUMP_ALLOWANCE_M
    starts = np.append(True, starts)
    alone = starts & np.append(starts[1:], True)
    row, track = without(row, alone, "a track of one point"), np.cumsum(starts[~alone]) - 1
    table.require_some("Check the vehicle and time columns, and the unit of the positions.")

    if smoothing_s is None:
        needed_s = 0.6 * step_s * (noise_m / TARGET_NOISE_M) ** 2
        smoothing_s = float(np.clip(round(4 * needed_s) / 4, 0.5, 1.0))
    position, velocity = smooth_tracks(track, time_s[row], xy[row], smoothing_s)
    return Tracks(track, row, time_s[row], position, velocity, smoothing_s, noise_m)


def _misses(vehicle: IntArray, time_s: FloatArray, xy: FloatArray) -> tuple[FloatArray, float]:
    """How far each sample lies from between its neighbours (-1 if unknown), and the usual step."""
    same, lapse_s = np.diff(vehicle) == 0, np.diff(time_s)
    step_s = float(np.median(lapse_s[same])) if same.any() else 1.0
    near = same & (lapse_s < 2.5 * step_s)
    inner = near[1:] & near[:-1]
    share = lapse_s[:-1] / np.where(inner, lapse_s[:-1] + lapse_s[1:], 1)
    x, y = (each[:-2] + share * (each[2:] - each[:-2]) - each[1:-1] for each in xy.T)
    miss_m = np.full(len(vehicle), -1.0)
    miss_m[1:-1] = np.where(inner, np.hypot(x, y), -1)
    return miss_m, step_s


def per_track(tracks: Tracks, values: FloatArray, default: float) -> FloatArray:
    """A vehicle's own measure, such as its length, from the first sample that has one."""
    known = pd.Series(np.where(values[tracks.row] > 0, values[tracks.row], np.nan))
    return known.groupby(tracks.track).first().fillna(default).to_numpy()
