"""Which roads each track drove, and when it passed the place where each is counted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import minimum_filter1d

from geobn.arrays import FloatArray, best_per_group
from geobn.camera.calibration import Calibration
from geobn.camera.tracking.bodies import headings
from geobn.network.geometry import angle_between
from geobn.network.graph import RoadGraph
from geobn.network.snapping import links_near

MOST_SKEW = np.radians(60)
# A right angle counts as much as this distance when choosing between roads.
SKEW_COST_M = 20.0
# Less than this along a road is a turning vehicle brushing past its end.
LEAST_PROGRESS_M = 5.0
ROWS_AT_ONCE = 100_000
STATIONS = 200


@dataclass(frozen=True)
class Passages:
    #: The samples that are on a road, with their link.
    samples: pd.DataFrame
    #: One for each track and link, in driving order: track, link, clock and crossed.
    visits: pd.DataFrame
    #: By link, the offset at which it is counted.
    line_m: pd.Series


def find_passages(
    rows: pd.DataFrame, view: Calibration, graph: RoadGraph, snap_m: float
) -> Passages:
    """``rows`` are one camera's moving vehicles, in order of track and time."""
    rows = rows.reset_index(drop=True)
    link, offset_m = _match(rows, view, graph, snap_m)
    rows = rows.assign(link=link, offset_m=offset_m)
    step = rows.groupby("track")[["link", "offset_m"]].diff()
    # Coming from another road, a vehicle may have stepped right over a short one's line.
    advance_m = step.offset_m.where(step.link == 0, rows.step_m)
    rows = rows.assign(from_m=rows.offset_m - advance_m)[link >= 0]
    by_visit = rows.groupby(["track", "link"])
    progress_m = by_visit.offset_m.transform("max") - by_visit.from_m.transform("min").clip(0)
    rows = rows[progress_m >= np.minimum(LEAST_PROGRESS_M, graph.length_m[rows.link] / 3)]

    spans = rows.groupby(["link", "track"]).agg(low=("from_m", "min"), high=("offset_m", "max"))
    line_m = pd.Series({link: _line_m(each) for link, each in spans.groupby("link")}, dtype=float)
    line = rows.link.map(line_m)
    crossed = (rows.from_m < line) & (line <= rows.offset_m)
    back_s = (rows.step_s * (rows.offset_m - line) / (rows.offset_m - rows.from_m)).where(
        crossed, 0
    )
    # Only the first crossing counts, so a vehicle may wait and rock on the line.
    rank = (rows.offset_m - line).abs().mask(crossed, -1)
    visits = rows[["track", "link", "class"]].assign(
        clock=rows.clock - back_s, crossed=crossed, rank=rank
    )
    visits = visits.sort_values("rank", kind="stable").drop_duplicates(["track", "link"])
    return Passages(rows, visits.drop(columns="rank").sort_values(["track", "clock"]), line_m)


def _match(
    rows: pd.DataFrame, view: Calibration, graph: RoadGraph, snap_m: float
) -> tuple[np.ndarray, FloatArray]:
    """Each sample's link, or -1, and its offset along it."""
    here = rows[["x", "y"]].to_numpy()
    ahead = here + headings(rows.track.to_numpy(), rows[["vx", "vy"]].to_numpy())
    xy, ahead = (
        view.ground.to_crs(each, graph.ground.crs).clip(-1e9, 1e9) for each in (here, ahead)
    )
    heading = np.arctan2(*(ahead - xy).T)
    link, offset_m = np.full(len(rows), -1), np.full(len(rows), np.nan)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        near = links_near(graph, xy[start : start + ROWS_AT_ONCE], snap_m)
        skew = angle_between(heading[start + near.point], near.heading)
        loss = near.distance_m + SKEW_COST_M * skew / (np.pi / 2)
        fitting = np.flatnonzero(skew < MOST_SKEW)
        best = fitting[best_per_group(near.point[fitting], loss[fitting])]
        link[start + near.point[best]] = near.link[best]
        offset_m[start + near.point[best]] = near.offset_m[best]
    return link, offset_m


def _line_m(spans: pd.DataFrame) -> float:
    """Where the camera misses fewest: the middle of the stretch that most tracks run through."""
    low, high = np.sort(spans.low.clip(0)), np.sort(spans.high)
    stations = np.linspace(low[0], high[-1], STATIONS)
    passing = np.searchsorted(low, stations) - np.searchsorted(high, stations)
    # Over a stretch, so that two pieces of one track that overlap do not draw the line to them.
    steady = minimum_filter1d(passing, STATIONS // 10, mode="constant")
    best = stations[steady == steady.max()]
    return float(best[len(best) // 2])
