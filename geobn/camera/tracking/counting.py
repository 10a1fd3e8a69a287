"""Flow, speed, density and congestion on each road, in each interval."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from geobn import traffic
from geobn.arrays import FloatArray
from geobn.camera.tracking.bodies import MOVING_MPS
from geobn.camera.tracking.passages import Passages
from geobn.network.graph import RoadGraph

NOT_MOTORS = ("bicycle", "person")
# A vehicle that stands longer than this is parked, and no sign of congestion.
PARKED_S = 180.0
# A stub of an interval at either end joins its neighbour: its flow would be wild.
STUB_SHARE = 0.1


def count_traffic(
    passages: Passages, recorded: FloatArray, graph: RoadGraph, interval_s: float
) -> pd.DataFrame:
    """``recorded`` holds the start and end of each of the camera's clips."""
    edges, observed_s = _intervals(recorded, interval_s)

    def by_cell(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(interval=np.searchsorted(edges[1:-1], rows.clock, "right"))

    # An empty road may be hidden by a house, but not if its other direction was seen.
    seen = passages.line_m.index.to_numpy(np.int64)
    links = np.unique([seen, seen ^ 1])
    cells = pd.MultiIndex.from_product([links[graph.is_open[links]], np.flatnonzero(observed_s)])
    crossings = by_cell(passages.visits[passages.visits.crossed])
    crossings = crossings.assign(
        vehicles=~crossings["class"].isin(NOT_MOTORS), bicycles=crossings["class"] == "bicycle"
    )
    counts = crossings.groupby(["link", "interval"])[["vehicles", "bicycles"]].sum()
    counts = counts.reindex(cells, fill_value=0)
    driving = by_cell(_driving(passages.samples))
    sums = driving.groupby(["link", "interval"])[["step_m", "step_s"]].sum().reindex(cells)

    link, interval = (cells.get_level_values(n).to_numpy(np.int64) for n in (0, 1))
    vehicles, hours = counts.vehicles.to_numpy(np.int64), observed_s[interval] / 3600
    # Eq. 2 of the route paper: all the distance driven, over all the time that it took.
    speed_kmh = (3.6 * sums.step_m / sums.step_s).to_numpy(float)
    density = traffic.density_per_km(vehicles / hours, np.where(speed_kmh > 0, speed_kmh, np.nan))
    return pd.DataFrame(
        {
            "link": link,
            "time": edges[interval],
            "to_time": edges[interval + 1],
            "observed_s": observed_s[interval].round(2),
            "vehicles": vehicles,
            "bicycles": counts.bicycles.to_numpy(np.int64),
            "flow": (vehicles / hours).round(1),
            "flow_low": (np.nan_to_num(gammaincinv(vehicles, 0.025)) / hours).round(1),
            "flow_high": (gammaincinv(vehicles + 1, 0.975) / hours).round(1),
            "speed_kmh": speed_kmh.round(2),
            # Vehicles that stand without passing the line are not an empty road.
            "density": np.where(vehicles > 0, density, np.where(speed_kmh >= 0, np.nan, 0)).round(
                2
            ),
            "congestion_index": (
                10 * (1 - traffic.smoothness(speed_kmh, graph.speed_kmh[link]))
            ).round(2),
        }
    )


def _intervals(recorded: FloatArray, interval_s: float) -> tuple[FloatArray, FloatArray]:
    """Edges on the clock's round numbers, and how much video lies between each pair."""
    start, end = recorded.min(), recorded.max()
    inner = np.unique(
        np.concatenate([np.arange(a // interval_s, b // interval_s + 2) for a, b in recorded])
    )
    inner, stub_s = inner * interval_s, STUB_SHARE * interval_s
    edges = np.array([start, *inner[(inner > start + stub_s) & (inner < end - stub_s)], end])
    return edges, np.diff(edges.clip(recorded[:, :1], recorded[:, 1:])).sum(axis=0)


def _driving(samples: pd.DataFrame) -> pd.DataFrame:
    standing = samples.step_m < MOVING_MPS * samples.step_s
    spell = ((standing != standing.shift()) | (samples.track != samples.track.shift())).cumsum()
    parked = standing & (samples.step_s.groupby(spell).transform("sum") > PARKED_S)
    return samples[~parked & ~samples["class"].isin(NOT_MOTORS)]
