"""Infer the routes that vehicles took between cameras."""

from itertools import chain as chained
from typing import Any

import numpy as np
import pandas as pd

from geobn import cluster
from geobn.io.sources import origin_of
from geobn.io.spool import Spool, in_hand
from geobn.jobs import Progress, Source, no_progress, portion
from geobn.routes import check, layers, matrix, report, through, windows
from geobn.routes.inference import Inference, infer
from geobn.routes.journey import journey_layer
from geobn.routes.options import RouteOptions
from geobn.routes.result import Routes
from geobn.routes.sightings import read_sightings
from geobn.routes.survey import Survey
from geobn.routes.turns import turn_table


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
        A path or DataFrame: vehicle_id, camera_id and time. Or a folder of CSV or Parquet files.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn routes``, such as ``history=lines`` or ``windows="1h"``.
    """
    settings = RouteOptions(**options)
    with cluster.connect(settings.scheduler) as workers:
        survey = Survey(roads, cameras, settings, portion(progress, 0, 0.1))
        chosen, choice_table = through.chosen_links(survey.graph, settings)
        survey.tables += [choice_table] if choice_table else []
        reads = read_sightings(
            sightings,
            survey.cameras,
            survey.graph,
            settings,
            portion(progress, 0.1, 0.2),
            keep_ids=settings.keep_ids,
            vehicle=settings.vehicle,
        )
        learned_at = 0.2 if settings.history is None else 0.5
        chain = survey.chain(workers, portion(progress, 0.2, learned_at))
        solving = portion(progress, learned_at, 0.75)
        inference = infer(survey, chain, reads, settings.method, workers, solving)

        checked = check.no_check(len(survey.cameras))
        if not settings.skip_check:
            checked = check.hide_each_camera(inference, workers, portion(progress, 0.75, 0.82))
        asked: dict[str, Any] = {}
        more: dict[str, Any] = {"check": checked.summary, "history": survey.model.record}
        observed = layers.observed_links(inference)
        if settings.windows is not None:
            spans, step = settings.window_spans(), portion(progress, 0.82, 0.87)
            asked["window_flows"], totals = windows.window_flows(
                inference, spans, observed, workers, step
            )
            more["windows"] = totals.round(2).to_dict("records")
        if chosen is not None:
            step = portion(progress, 0.87, 0.92)
            passing = through.traffic_through(inference, chosen, observed, workers, step)
            asked, more["through"] = asked | passing.layers, passing.summary

    progress(0.92, "Drawing routes")
    paths, choices = layers.path_layer(inference)
    steps, trips = matrix.matrices(inference)
    results = {
        "flows": layers.flow_layer(inference),
        "paths": paths,
        "cameras": layers.camera_layer(inference, checked.cameras),
        "gaps": layers.gap_table(inference, choices),
        "matrix": matrix.with_speeds(steps, paths.table),
        "trip_matrix": trips,
        "outages": layers.outage_table(inference),
        "turns": turn_table(inference.chain, inference.rates.silence_cost),
        "rejected": Spool(chained([survey.rejected()], reads.account.parts())),
        **asked,
    }
    if settings.vehicle is not None:
        results["journey"] = journey_layer(inference, paths, choices)
    summary = _summary(inference, results, choices) | more
    held, deferred = in_hand(results)
    model = {"method": settings.method, "read_rate": summary["read_rate"]}
    return Routes(
        layers=held,
        deferred=deferred,
        summary=summary,
        options=settings,
        inputs=survey.inputs | {"sightings": origin_of(sightings, "sightings")},
        model=model | survey.model.to_json(survey.graph),
        notices=[*survey.notices(reads), *report.notices(summary)],
        network=survey.network,
        inference=inference,
    )


def _summary(
    inference: Inference, results: dict[str, Any], choices: layers.Choices
) -> dict[str, Any]:
    sightings, cameras, counts = inference.sightings, results["cameras"], inference.demand.statuses
    reads, clock = int(sightings.reads.sum()), sightings.clock
    # Outwards to the quarter hour, since each end is some vehicle's read.
    start = np.floor(sightings.moments[0] / layers.QUARTER_HOUR_S) * layers.QUARTER_HOUR_S
    end = np.ceil(sightings.moments[-1] / layers.QUARTER_HOUR_S) * layers.QUARTER_HOUR_S
    stated, bands = 0.0, np.zeros(len(report.BANDS) - 1, np.int64)
    for gaps in inference.demand.parts:
        probability = pd.Series(choices.of(gaps)[1]).dropna().clip(upper=1)
        stated, bands = (
            stated + probability.sum(),
            bands + np.histogram(probability, report.BANDS)[0],
        )
    return {
        "method": inference.router.method,
        "sightings": sightings.account.rows,
        "reads": reads,
        "vehicles": reads - int(counts.sum()),
        "gaps": int(counts.sum()),
        "status": dict(zip(layers.STATUS_NAMES, counts.tolist(), strict=True)),
        "camera_pairs": int((results["paths"].table["rank"] == 1).sum()),
        "mean_probability": _rounded(stated / (bands.sum() or np.nan)),
        "probability_bands": bands.tolist(),
        "matched_share": _rounded((cameras.matched_share * cameras.reads).sum() / reads),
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
            "days": sightings.days,
            "busiest_day_share": _rounded(sightings.by_day.max() / sightings.by_day.sum()),
        },
        "rejected": len(results["rejected"]),
    }


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
