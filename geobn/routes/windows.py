"""Flows by the time of day, or by date."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.cluster import Workers
from geobn.errors import InputError
from geobn.io.deferred import Deferred
from geobn.io.times import DAY_S
from geobn.jobs import Progress
from geobn.routes.inference import Inference
from geobn.routes.layers import QUARTER_HOUR_S
from geobn.routes.posterior import Weighed
from geobn.routes.search import Search

MAX_CELLS = 100_000_000
# Rows that would round to nothing are left out.
LEAST_VEHICLES = 0.0005


def window_flows(
    inference: Inference,
    spans: list[tuple[float, float]],
    observed: BoolArray,
    workers: Workers,
    progress: Progress,
) -> tuple[Deferred, pd.DataFrame]:
    """The flows in each span of hours, or with none on each date; and each window's totals."""
    chain, demand, sightings = inference.chain, inference.demand, inference.sightings
    if spans:
        windows, covers = _hours(spans, sightings.days)
    else:
        dates = np.unique(sightings.clock.local(sightings.moments) // DAY_S)
        windows, covers = _dates(dates, inference), sparse.eye_array(len(dates), format="csr")
    shown = np.flatnonzero(observed)
    if len(shown) * len(windows) > MAX_CELLS:
        raise InputError(
            f"--windows: {len(windows):,} windows on {len(shown):,} roads are too many. Choose "
            "longer or fewer windows."
        )

    shape = len(demand.cases), covers.shape[0]
    vehicles, opening = sparse.csr_array(shape), sparse.csr_array(shape)
    for gaps in demand.parts:
        legs = gaps.driven()
        local = sightings.clock.local(gaps.reads.midway_s[legs.gap])
        if spans:
            slot = (local % DAY_S // QUARTER_HOUR_S).astype(np.int64)
        else:
            slot = np.searchsorted(dates, local // DAY_S).clip(max=len(dates) - 1)
        opens = ~gaps.continues_trip()[legs.gap]
        vehicles += sparse.csr_array((legs.share, (legs.case, slot)), shape)
        opening += sparse.csr_array((legs.share * opens, (legs.case, slot)), shape)
    vehicles, opening = vehicles @ covers, opening @ covers

    # Links that were not observed share the last row.
    row_of = np.full(len(observed), -1)
    row_of[shown] = np.arange(len(shown))
    flows = np.zeros((len(shown) + 1, len(windows)))
    fixed = inference.answers.fixed.entries(len(demand.cases), len(observed))
    flows[:-1] = (fixed[:, shown].T @ vehicles).toarray()
    starts = opening.tocoo()
    np.add.at(
        flows,
        (row_of[chain.views.link[demand.cases.from_view[starts.row]]], starts.col),
        starts.data,
    )
    spread = sparse.csr_array(vehicles * inference.answers.spread[:, None])
    for _, (link, used, entries) in inference.weigh_again(
        np.flatnonzero(spread.sum(axis=1)), _entries, spread, workers, progress, "Flows by window"
    ):
        np.add.at(flows, (row_of[link, None], used), entries)

    window, row = np.nonzero(flows[:-1].T >= LEAST_VEHICLES)
    link, expected = shown[row], flows[row, window]
    graph = chain.graph
    table = pd.DataFrame(
        {
            **graph.identify(link),
            **{name: windows[name].array.take(window) for name in ("window", "from_s", "to_s")},
            "expected_vehicles": expected,
            "vehicles_per_hour": expected / windows.hours.to_numpy()[window],
        }
    )
    shapes = graph.segments.geometry.to_numpy()
    totals = windows[["window", "hours"]].assign(
        gaps=vehicles.sum(axis=0).round(), vehicle_km=graph.length_m[shown] @ flows[:-1] / 1000
    )
    return Deferred(table, lambda rows: shapes[link[rows] // 2], graph.segments.crs), totals


def _entries(search: Search, vehicles: Any) -> tuple[IntArray, IntArray, FloatArray]:
    weighed, used = Weighed.of(search), np.unique(vehicles.indices)
    return weighed.link, used, weighed.entries(vehicles[:, used].toarray())


def _hours(spans: list[tuple[float, float]], days: int) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The windows, and which of the day's quarter hours each covers."""
    start, end = np.array(spans).T
    end = np.where(end > start, end, end + 24)
    quarter = np.arange(0, 24, 0.25)[:, None]
    labels = [
        "-".join(f"{int(hour):02}:{round(hour % 1 * 60):02}" for hour in span) for span in spans
    ]
    windows = {"window": labels, "from_s": 3600 * start, "to_s": 3600 * end}
    covers = sparse.csr_array(((quarter - start) % 24 < end - start).astype(float))
    return pd.DataFrame(windows | {"hours": (end - start) * days}), covers


def _dates(dates: FloatArray, inference: Inference) -> pd.DataFrame:
    labels = pd.to_datetime(dates * DAY_S, unit="s").strftime("%Y-%m-%d")
    if inference.sightings.clock.form in ("seconds", "time_of_day"):
        labels = pd.Index([f"day {each + 1:.0f}" for each in dates])
    windows = {"window": labels, "from_s": dates * DAY_S, "to_s": (dates + 1) * DAY_S}
    return pd.DataFrame(windows | {"hours": 24.0})
