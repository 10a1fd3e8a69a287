"""Joining the pieces of one vehicle's track, and finding tracks that double another."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geobn.arrays import BoolArray, FloatArray, owners, ranges
from geobn.camera.tracking.boxes import EDGES, area

# The longest that a moving and a standing vehicle may be out of sight.
HIDDEN_S, WAITING_S = 4.0, 120.0
STANDING_MPS = 1.5
# A vehicle is lost in a queue and found again at under this speed, and within this distance.
QUEUE_MPS, QUEUE_M = 7.0, 35.0
# Two vehicles' centres are never this close, along and across the way that they face.
ALONG_M, ACROSS_M = 3.0, 1.0
SCRAP_M = 3.0


def parted(rows: pd.DataFrame) -> pd.Series:
    """Each row's track, cut where it comes back from hiding as no vehicle could have."""
    gap_s = rows.seconds.diff()
    place, velocity = rows.x + 1j * rows.y, rows.vx + 1j * rows.vy
    before = velocity.shift()
    turned = ((velocity * np.conj(before)).to_numpy().real < 0) & (
        np.minimum(abs(velocity), abs(before)) > 2
    )
    leapt = abs(place.diff() - gap_s * (velocity + before) / 2) > 4 + 2 * gap_s**2
    return ((rows.track.diff() != 0) | (turned & (gap_s > 0.3)) | leapt).cumsum()


def joined(rows: pd.DataFrame) -> pd.Series:
    """Each row's track, once a track that starts where another was heading carries that on."""
    by_track = rows.groupby("track")
    state = ["seconds", "x", "y", "vx", "vy"]
    first, last = by_track[state].first().sort_values("seconds"), by_track[state].last()
    starts, ends = first.to_numpy(), last.to_numpy()
    wait_s = np.where(np.hypot(*ends[:, 3:].T) < QUEUE_MPS, WAITING_S, HIDDEN_S)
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
    fitting = np.flatnonzero((cost < 1) & (change < 1) & (start[:, 0] - end[:, 0] <= HIDDEN_S))
    queued = np.flatnonzero(_queued(end, start))
    # The best fits first. Then, in a queue, the first in is the first out.
    for pair in (
        *fitting[np.argsort((cost + change + gap_s / HIDDEN_S)[fitting])],
        *queued[np.lexsort((start[queued, 0], end[queued, 0]))],
    ):
        earlier, later = last.index[before[pair]], first.index[after[pair]]
        if earlier not in continued and later not in follows:
            follows[later] = earlier
            continued.add(earlier)
    root: dict[int, int] = {}
    for track in first.index:
        root[track] = root[follows[track]] if track in follows else track
    return rows.track.map(root)


def _queued(end: FloatArray, start: FloatArray) -> BoolArray:
    """Whether a slow track starts in the same lane as another ended, at or just ahead of it."""
    moved = (start[:, 1:3] - end[:, 1:3]) @ [1, 1j]
    going, coming = end[:, 3:] @ [1, 1j], start[:, 3:] @ [1, 1j]
    ahead = moved * np.exp(-1j * np.angle(going + coming))
    in_lane = (np.abs(ahead.imag) < 1.8) & (ahead.real > 0) & (ahead.real < QUEUE_M)
    waited = np.abs(moved) < 0.5 * np.abs(going + coming) * (start[:, 0] - end[:, 0])
    same_way = np.abs(going + coming) > 0.9 * (np.abs(going) + np.abs(coming))
    stood = (
        (np.abs(moved) < 2) & (np.abs(going) < STANDING_MPS) & (np.abs(coming) < 2 * STANDING_MPS)
    )
    return (stood | (in_lane & waited & same_way)) & (np.abs(coming) < QUEUE_MPS)


def doubles(rows: pd.DataFrame) -> pd.Series:
    """The rows of tracks that mostly lie on a longer one, as when a van is a car and a truck."""
    if rows.empty:
        return rows.clear
    # Gaps are filled first, since two tracks may take turns on one vehicle.
    moments, moment = np.unique(rows.seconds, return_inverse=True)
    key = pd.factorize(rows.track)[0] * len(moments) + moment
    spans = pd.Series(key).groupby(rows.track.to_numpy(), sort=False).agg(["min", "max", "size"])
    counts = (spans["max"] - spans["min"] + 1).to_numpy()
    wanted, owner = ranges(spans["min"].to_numpy(), counts), owners(counts)
    filled = pd.DataFrame(
        {name: np.interp(wanted, key, rows[name]) for name in ("x", "y", "vx", "vy", "length_m")}
    ).assign(track=spans.index[owner], seconds=moments[wanted % len(moments)])
    covered = pd.Series(_covered(filled, spans["size"].to_numpy()[owner]))
    return rows.track.map(covered.groupby(filled.track).mean()) > 0.6


def phantoms(rows: pd.DataFrame) -> BoolArray:
    """Rows that were only inferred within a blob, where a better seen track already is."""
    clear = rows.clear.astype(float)
    return (
        _covered(rows, (clear + clear.groupby(rows.track).transform("mean")).to_numpy())
        & ~rows.clear.to_numpy()
    )


def _covered(rows: pd.DataFrame, merit: FloatArray) -> BoolArray:
    """The rows that are in the same place at the same time as one of more merit."""
    moment = np.unique(rows.seconds, return_inverse=True)[1]
    xy, track = rows[["x", "y"]].to_numpy(), rows.track.to_numpy()
    tree = KDTree(np.column_stack([xy, 2 * ALONG_M * moment]))
    a, b = tree.query_pairs(ALONG_M, output_type="ndarray").T
    better = (merit[a] > merit[b]) | ((merit[a] == merit[b]) & (track[a] < track[b]))
    a, b = np.where(better, a, b), np.where(better, b, a)
    velocity = rows[["vx", "vy"]].to_numpy()[a] @ [1, 1j]
    apart = (xy[b] - xy[a]) @ [1, 1j] * np.exp(-1j * np.angle(velocity))
    # A bicycle is shorter than a car, and a parked vehicle may face any way.
    along_m = np.fmin(0.7 * rows.length_m.to_numpy()[a], ALONG_M)
    along_m = np.where(np.abs(velocity) > STANDING_MPS, along_m, ACROSS_M)
    covered = np.zeros(len(rows), bool)
    covered[b[(np.abs(apart.real) < along_m) & (np.abs(apart.imag) < ACROSS_M)]] = True
    return covered


def scraps(rows: pd.DataFrame) -> pd.Series:
    """The rows of small blobs that lie within a larger one, or touch it and keep its pace."""
    columns = ["seconds", "track", "samples", *EDGES, "vx", "vy"]
    rows = rows.assign(samples=rows.groupby("track").x.transform("size"))
    small = rows.loc[rows.length_m < SCRAP_M, columns].reset_index(names="position")
    pairs = small.merge(rows[columns], on="seconds", suffixes=("", "_other"))
    mine, theirs = (pairs[[edge + end for edge in EDGES]].to_numpy() for end in ("", "_other"))
    apart = np.maximum(mine[:, :2] - theirs[:, 2:], theirs[:, :2] - mine[:, 2:]).max(axis=1)
    larger = (area(theirs) > area(mine)) | (pairs.samples_other > 2 * pairs.samples)
    touching = (
        (apart < 0.1 * np.sqrt(area(theirs))) & larger & (pairs.samples < 2 * pairs.samples_other)
    )
    common = np.hstack([np.maximum(mine, theirs)[:, :2], np.minimum(mine, theirs)[:, 2:]])
    within = pairs.position[(area(common) > 0.8 * area(mine)) & (area(theirs) > area(mine))]
    pairs = pairs[touching]
    mean = pairs.groupby(["track", "track_other"])[["vx", "vy", "vx_other", "vy_other"]].transform(
        "mean"
    )
    drift = np.hypot(mean.vx - mean.vx_other, mean.vy - mean.vy_other)
    keeps_pace = drift < 0.3 + 0.15 * np.hypot(mean.vx_other, mean.vy_other)
    attached, inside = (
        pd.Series(rows.index.isin(each), rows.index).groupby(rows.track).transform("mean")
        for each in (pairs.position[keeps_pace], within)
    )
    return (attached > 0.9) | (inside > 0.6)
