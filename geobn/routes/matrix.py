"""Vehicles and travel times from camera to camera."""

import numpy as np
import pandas as pd

from geobn.io.spool import Spool
from geobn.routes.gaps import Status
from geobn.routes.inference import Inference

QUANTILES = {"p15_s": 0.15, "median_s": 0.5, "p85_s": 0.85}


def matrices(inference: Inference) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Between successive reads, and between each trip's first and last."""
    ids, steps, trips = inference.cameras.ids, Spool(), Spool()
    for gaps in inference.demand.parts:
        reads, routed = gaps.reads, gaps.status == Status.ROUTED
        _, first, last = gaps.trips()
        for spool, start, end in (
            (steps, reads.before[routed], reads.before[routed]),
            (trips, reads.before[first[routed[first]]], reads.before[last[routed[first]]]),
        ):
            pair = reads.camera[start] * len(ids) + reads.camera[end + 1]
            spool.add(
                pd.DataFrame({"pair": pair, "s": reads.seconds[end + 1] - reads.seconds[start]})
            )
    return _summarised(steps, ids, inference.sightings.days), _summarised(
        trips, ids, inference.sightings.days
    )


def _summarised(spool: Spool, ids: pd.Index, days: int) -> pd.DataFrame:
    parts = []
    for part in spool.grouped("pair"):
        times = part.groupby("pair").s
        vehicles = times.size()
        start, end = np.divmod(vehicles.index.to_numpy(np.int64), len(ids))
        spread = times.quantile(list(QUANTILES.values())).to_numpy().reshape(-1, len(QUANTILES))
        columns = {"from_camera": ids[start], "to_camera": ids[end], "vehicles": vehicles.array}
        columns["vehicles_per_day"] = vehicles.to_numpy() / days
        columns["mean_s"] = times.mean().to_numpy().round(1)
        parts.append(pd.DataFrame(columns | dict(zip(QUANTILES, spread.T.round(1), strict=True))))
    return pd.concat(parts, ignore_index=True)


def with_speeds(matrix: pd.DataFrame, paths: pd.DataFrame) -> pd.DataFrame:
    """Add each pair's best route, and the speed along it that the median time gives."""
    best = paths.loc[paths["rank"] == 1, ["from_camera", "to_camera", "path_id", "length_m"]]
    matrix = matrix.merge(best, "left").astype({"path_id": "Int64"})
    speed = 3.6 * matrix.length_m / matrix.median_s.where(matrix.median_s > 0)
    return matrix.assign(median_kmh=speed.round(1))
