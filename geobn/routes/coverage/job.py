"""Map the blind zones, and propose further cameras."""

from dataclasses import replace
from itertools import chain as chained
from itertools import islice
from typing import Any

import numpy as np

from geobn import cluster
from geobn.arrays import totals
from geobn.io.spool import Spool, in_hand
from geobn.jobs import Progress, Source, no_progress, portion
from geobn.routes.cameras import Views
from geobn.routes.chain import Chain
from geobn.routes.coverage import layers, placing, trips, zones
from geobn.routes.coverage.draws import draw_routes
from geobn.routes.coverage.footprints import camera_source, read_footprints
from geobn.routes.coverage.options import CoverageOptions
from geobn.routes.coverage.result import Coverage
from geobn.routes.gaps import Demand
from geobn.routes.inference import Router, Solved, infer
from geobn.routes.read_rates import HIGHEST_RATE, ReadRates
from geobn.routes.search import likeliest
from geobn.routes.sightings import read_sightings
from geobn.routes.survey import Survey

#: Without sightings, vehicles are counted for this many trips.
PER_TRIPS = 1000
# Fewer known routes than this say too little of where traffic goes.
LEAST_KNOWN = 200
WHOLE_TRIPS = 2000


def assess_coverage(
    roads: Source,
    cameras: Source,
    sightings: Source = None,
    *,
    progress: Progress = no_progress,
    **options: Any,
) -> Coverage:
    """Map and rank the zones that cameras do not see, and propose where to add cameras.

    Parameters
    ----------
    roads
        Anything that `load_network` takes or returns.
    cameras
        A path or (Geo)DataFrame, as for `infer_routes`. It may hold footprints in place of points.
    sightings
        As for `infer_routes`. Without them, trips are simulated.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn coverage``, such as ``add=10`` or ``footprints=polygons``.
    """
    settings = CoverageOptions(sightings=sightings, **options)
    with cluster.connect(settings.scheduler) as workers:
        survey = Survey(roads, camera_source(cameras), settings, portion(progress, 0, 0.1))
        graph, views, reads = survey.graph, survey.cameras.views, None
        footprints = read_footprints(survey, cameras, settings)
        if sightings is not None:
            reading = portion(progress, 0.1, 0.2)
            reads = read_sightings(sightings, survey.cameras, graph, settings, reading)
        chain, solving = (
            survey.chain(workers, portion(progress, 0.2, 0.4)),
            portion(progress, 0.4, 0.7),
        )
        if reads:
            basis, per = "sightings", float(reads.days)
            solved: Solved = infer(survey, chain, reads, "posterior", workers, solving)
        else:
            basis, per, solved = _without_sightings(survey, chain, workers, solving)
        draws = draw_routes(solved, workers, portion(progress, 0.7, 0.85))
    draws = replace(draws, routes=replace(draws.routes, probability=draws.vehicles / per))

    progress(0.85, "Mapping blind zones")
    dead = np.zeros(len(survey.cameras), bool) if reads is None else reads.fired == 0
    working = ~dead[views.camera]
    pieces = zones.unwatched(graph, views.link[working], chain.view_xy[working], footprints)
    blind_zones, blind_roads = layers.zone_layers(
        graph, pieces, draws, solved.answers.plausible, footprints, settings.zone_m
    )
    progress(0.92, "Placing cameras")
    blind_m = np.repeat(totals(pieces.segment, pieces.length_m, len(graph.segments)), 2)
    allowed = graph.is_open & (blind_m > 0) & (chain.on_links(working) == 0)
    rate = min(float(np.nan_to_num(solved.rates.pooled, nan=trips.READ_RATE)), HIGHEST_RATE)
    proposals = list(islice(placing.propose(draws, blind_m, allowed, rate), int(settings.add)))
    wrong_km = float(draws.vehicles @ draws.wrong @ blind_m) / 1000

    status = np.select([~survey.cameras.on_road, dead], ["off_road", "no_reads"], "working")
    placed = {"camera_id": survey.cameras.ids, "status": status}
    results: dict[str, Any] = {
        "blind_zones": blind_zones,
        "blind_roads": blind_roads,
        "proposed_cameras": layers.proposal_layer(
            graph, pieces, draws, proposals, wrong_km, survey.cameras.ids
        ),
        "cameras": graph.layer(placed, survey.cameras.points.to_numpy(), "Point"),
        "rejected": Spool(chained([survey.rejected()], reads.account.parts() if reads else [])),
    }
    if len(footprints):
        seen = {"kind": ["footprint"] * len(footprints)}
        results["footprints"] = graph.layer(seen, layers.in_users_crs(graph, footprints), "Polygon")
    is_open = graph.is_open.reshape(-1, 2).any(axis=1)
    summary = {
        "basis": basis,
        "per": "day" if reads else f"{PER_TRIPS:,} trips",
        "cameras": int((status == "working").sum()),
        "footprints": len(footprints),
        "road_km": round(float(graph.lines.length[is_open].sum()) / 1000, 3),
        "blind_km": round(float(pieces.length_m.sum()) / 1000, 3),
        "blind_zones": len(blind_zones),
        "zones_observed": int(blind_zones.observed.sum()),
        "vehicle_km": round(float(draws.vehicles @ draws.driven @ graph.length_m) / 1000, 3),
        "wrong_km": round(wrong_km, 3),
        "read_rate": round(rate, 4),
        "proposed": len(proposals),
        "gain": round(sum(gain for _, gain in proposals) / 1000, 3),
        "history": survey.model.record,
        "rejected": len(results["rejected"]),
    }
    notices = survey.notices(reads)
    if len(proposals) < settings.add:
        notices.append(
            f"Only {len(proposals):,} of {settings.add:,.0f} cameras are proposed: no other would "
            "remove any doubt about the routes between cameras."
        )
    held, deferred = in_hand(results)
    return Coverage(
        layers=held,
        deferred=deferred,
        summary=summary,
        options=settings,
        inputs=survey.inputs,
        model=survey.model.to_json(graph),
        notices=notices,
        network=survey.network,
    )


def _without_sightings(
    survey: Survey, chain: Chain, workers: cluster.Workers, progress: Progress
) -> tuple[str, float, Solved]:
    """What the traffic is taken from, its thousands of trips, and its routes."""
    model, basis, driven = survey.model, "history", survey.model.routes
    if len(driven) < LEAST_KNOWN or not len(trips.gaps_of(chain, driven)[0]):
        progress(0.0, "Simulating trips")
        basis, driven = "simulated", trips.simulate_trips(chain)
    (cases, vehicles), of_view = trips.gaps_of(chain, driven), trips.READ_RATE
    if not len(cases):
        basis, driven, of_view = "simulated_ends", driven.take(np.arange(WHOLE_TRIPS)), 0
        links, cases = trips.ends_of(driven)
        views, vehicles = Views.on(links, np.zeros(len(links))), np.ones(len(cases))
        chain = Chain(survey.graph, views, survey.conditions, model.costs, model.habits)
    rates = ReadRates(trips.READ_RATE, np.full(len(chain.views), float(of_view)), 0, 0)
    demand = Demand.stated(cases, likeliest(chain, cases, workers=workers), vehicles)
    router = Router(chain, survey.conditions, model, "posterior", rates)
    return basis, len(driven) / PER_TRIPS, router.answer(demand, workers, progress)
