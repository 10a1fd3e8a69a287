"""Infer the routes that vehicles took between cameras."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from geobn.io.sources import origin_of
from geobn.io.table import rejected_rows
from geobn.jobs import Progress, Source, no_progress, portion
from geobn.network.job import build_network
from geobn.routes import layers, paper, report
from geobn.routes.cameras import read_cameras
from geobn.routes.conditions import read_conditions
from geobn.routes.inference import Inference, infer
from geobn.routes.journey import journey_layer
from geobn.routes.options import RouteOptions
from geobn.routes.result import Routes
from geobn.routes.sightings import read_sightings


def infer_routes(
    roads: Source,
    cameras: Source,
    sightings: Source,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> Routes:
    """Infer the routes that vehicles took between cameras, and add them up into flows.

    Parameters
    ----------
    roads
        Anything that `load_network` takes or returns.
    cameras
        A path or (Geo)DataFrame: camera_id, a position, and if known the traffic's bearing.
    sightings
        A path or DataFrame: vehicle_id, camera_id and time.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn routes``, such as ``method="paper"`` or ``keep_ids=True``.
    """
    settings = RouteOptions(**options)
    network = build_network(roads, settings, portion(progress, 0, 0.15))
    progress(0.15, "Reading cameras and sightings")
    placed = read_cameras(cameras, network.graph, settings)
    reads = read_sightings(sightings, placed, network.graph, settings)
    conditions = read_conditions(network.graph, settings)
    traced = None if settings.vehicle is None else reads.find(settings.vehicle)

    solving = portion(progress, 0.3, 0.9)
    inference = infer(network.graph, placed, reads, conditions, settings, solving)

    progress(0.9, "Drawing routes")
    paths, choices = layers.path_layer(inference)
    named = (np.arange(len(reads.ids)) == traced) | settings.keep_ids
    tables = [table for table in (placed.table, reads.table, conditions.table) if table]
    results = {
        "flows": layers.flow_layer(inference),
        "paths": paths.table,
        "cameras": layers.camera_layer(inference),
        "gaps": layers.gap_table(inference, choices, named),
        "outages": layers.outage_table(inference),
        "rejected": pd.concat([network.rejected, rejected_rows(tables)], ignore_index=True),
    }
    if traced is not None:
        results["journey"] = journey_layer(inference, traced, paths, choices)
    summary = _summary(inference, results, settings.method)
    sources = {"cameras": cameras, "sightings": sightings}
    return Routes(
        layers=results,
        deferred={"paths": paths},
        summary=summary,
        options=settings,
        inputs=network.inputs | {role: origin_of(each, role) for role, each in sources.items()},
        model=_model(inference, settings.method),
        notices=[*network.notices, *report.notices(summary, tables)],
        network=network,
        inference=inference,
    )


def _summary(inference: Inference, results: dict[str, pd.DataFrame], method: str) -> dict[str, Any]:
    reads, gaps, cameras = inference.reads, results["gaps"], results["cameras"]
    times, clock = reads.triggers[1], reads.clock
    counts = np.bincount(inference.gaps.status, minlength=len(layers.STATUS_NAMES))
    # Outwards to the quarter hour, since each end is some vehicle's read.
    start = np.floor(times.min() / layers.QUARTER_HOUR_S) * layers.QUARTER_HOUR_S
    end = np.ceil(times.max() / layers.QUARTER_HOUR_S) * layers.QUARTER_HOUR_S
    return {
        "method": method,
        "sightings": len(reads.table),
        "reads": len(reads.camera),
        "vehicles": len(reads.camera) - len(gaps),
        "gaps": len(gaps),
        "status": dict(zip(layers.STATUS_NAMES, counts.tolist(), strict=True)),
        "camera_pairs": int((results["paths"]["rank"] == 1).sum()),
        "mean_probability": _rounded(gaps.probability.mean()),
        "matched_share": _rounded(
            (cameras.matched_share * cameras.reads).sum() / len(reads.camera)
        ),
        "read_rate": _rounded(inference.rates.pooled),
        "read_rate_passes": round(inference.rates.passes),
        "cameras": len(cameras),
        "cameras_with_reads": int((cameras.reads > 0).sum()),
        "camera_status": cameras.status.value_counts().to_dict(),
        "period": {
            "from": clock.describe(start),
            "to": clock.describe(end),
            "timezone": clock.zone.key if clock.zone else None,
            "hours": float(end - start) / 3600,
            "days": reads.days,
            "busiest_day_share": _rounded(reads.by_day.max() / reads.by_day.sum()),
        },
        "rejected": len(results["rejected"]),
    }


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)


def _model(inference: Inference, method: str) -> dict[str, Any]:
    if method == "posterior":
        rate = _rounded(inference.rates.pooled)
        return {"method": method, "costs": asdict(inference.chain.costs), "read_rate": rate}
    weights = paper.WEIGHTS if method == "paper" else np.ones_like(paper.WEIGHTS)
    return {"method": method, "off_peak": weights[0].tolist(), "peak": weights[1].tolist()}
