"""Joining the pieces of one vehicle's track, and finding tracks that double another."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geobn.arrays import owners, ranges

# The longest that a moving and a standing vehicle may be out of sight.
HIDDEN_S, WAITING_S = 4.0, 120.0
STANDING_MPS = 1.5
# Two vehicles' centres are never this close, along and across the way that they face.
ALONG_M, ACROSS_M = 3.0, 1.0


def joined(rows: pd.DataFrame) -> pd.Series:
    """Each row's track, once a track that starts where another was heading carries that on."""
    by_track = rows.groupby("track")
    state = ["seconds", "x", "y", "vx", "vy"]
    first, last = by_track[state].first().sort_values("seconds"), by_track[state].last()
    starts, ends = first.to_numpy(), last.to_numpy()
    wait_s = np.where(np.hypot(*ends[:, 3:].T) < STANDING_MPS, WAITING_S, HIDDEN_S)
    low, high = (np.searchsorted(starts[:, 0], ends[:, 0] + s, "right") for s in (0, wait_s))
    before, after = owners(high - low), ranges(low, high - low)
    end, start = ends[before], starts[after]
    gap_s = (start[:, 0] - end[:, 0]).clip(max=HIDDEN_S)
    velocity = (end[:, 3:] + start[:, 3:]) / 2
    speed = np.hypot(*velocity.T)
    miss = (start[:, 1:3] - end[:, 1:3] - velocity * gap_s[:, None]) @ [1, 1j]
    miss *= np.exp(-1j * np.angle(velocity @ [1, 1j]))
    cost = np.hypot(miss.real / (3 + 0.15 * speed * gap_s), miss.imag / (1.8 + 0.2 * gap_s))
    change = np.hypot(*(start[:, 3:] - end[:, 3:]).T) / (3 + 0.15 * speed + 1.5 * gap_s)
    follows: dict[int, int] = {}
    continued = set()
    fitting = np.flatnonzero((cost < 1) & (change < 1))
    for pair in fitting[np.argsort((cost + change + gap_s / HIDDEN_S)[fitting])]:
        earlier, later = last.index[before[pair]], first.index[after[pair]]
        if earlier not in continued and later not in follows:
            follows[later] = earlier
            continued.add(earlier)
    root: dict[int, int] = {}
    for track in first.index:
        root[track] = root[follows[track]] if track in follows else track
    return rows.track.map(root)


def doubles(rows: pd.DataFrame) -> pd.Series:
    """The rows of tracks that mostly lie on a longer one, as when a van is a car and a truck."""
    moment = np.unique(rows.seconds, return_inverse=True)[1]
    xy, track = rows[["x", "y"]].to_numpy(), rows.track.to_numpy()
    tree = KDTree(np.column_stack([xy, 2 * ALONG_M * moment]))
    a, b = tree.query_pairs(ALONG_M, output_type="ndarray").T
    samples = rows.groupby("track").x.transform("size").to_numpy()
    longer = (samples[a] > samples[b]) | ((samples[a] == samples[b]) & (track[a] < track[b]))
    a, b = np.where(longer, a, b), np.where(longer, b, a)
    velocity = rows[["vx", "vy"]].to_numpy()[a] @ [1, 1j]
    apart = (xy[b] - xy[a]) @ [1, 1j] * np.exp(-1j * np.angle(velocity))
    # A bicycle is shorter than a car, and a parked vehicle may face any way.
    along_m = np.fmin(0.7 * rows.length_m.to_numpy()[a], ALONG_M)
    along_m = np.where(np.abs(velocity) > STANDING_MPS, along_m, ACROSS_M)
    covered = np.zeros(len(rows))
    covered[b[(np.abs(apart.real) < along_m) & (np.abs(apart.imag) < ACROSS_M)]] = 1
    return pd.Series(covered, rows.index).groupby(track).transform("mean") > 0.6
