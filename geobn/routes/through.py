"""The trips that pass through chosen roads: how many, from where, to where, and by which way.

A gap passes through unless it takes one of the routes that avoid those roads, and the weight of
those routes is one more solution of the same system.
"""

from dataclasses import dataclass, replace
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, totals
from geobn.cluster import Workers
from geobn.errors import InputError
from geobn.io.table import Table
from geobn.jobs import Progress, portion
from geobn.network import edits, lookup
from geobn.network.graph import RoadGraph
from geobn.routes import logit
from geobn.routes.gaps import Status
from geobn.routes.inference import Inference
from geobn.routes.options import RouteOptions
from geobn.routes.outages import passing_near
from geobn.routes.posterior import Weighed
from geobn.routes.search import Search

LEAST_VEHICLES = 0.0005
STEP = "Following the traffic through"


@dataclass(frozen=True)
class Through:
    layers: dict[str, pd.DataFrame]
    summary: dict[str, object]


def chosen_links(graph: RoadGraph, options: RouteOptions) -> tuple[IntArray | None, Table | None]:
    """The links that the options name, if they name any."""
    links, table = [], None
    if options.through is not None:
        found, table = edits.links_chosen(options.through, "through", "choice", graph, options)
        links.append(found)
    if options.through_segment is not None:
        text = str(options.through_segment).replace(";", ",")
        keys = pd.Series([each.strip() for each in text.split(",")], dtype="str")
        named = lookup.segments_named(graph.segments, keys, "segment_id", "source_id", "name")
        for key in keys.drop(named.row):
            raise InputError(
                f'--through-segment: no road has the id or name "{key}". The flows layer, or '
                "`geobn network`, shows them."
            )
        links += [2 * named.segment.to_numpy(), 2 * named.segment.to_numpy() + 1]
    return (np.unique(np.concatenate(links)) if links else None), table


def traffic_through(
    inference: Inference,
    chosen: IntArray,
    observed: BoolArray,
    workers: Workers,
    progress: Progress,
) -> Through:
    chain, demand, ids = inference.chain, inference.demand, inference.cameras.ids
    graph, cases, answers = chain.graph, demand.cases, inference.answers
    is_chosen = np.zeros(len(graph.length_m), bool)
    is_chosen[chosen] = True
    first_link, fixed = chain.views.link[cases.from_view], answers.fixed
    passes = fixed.paths.total(is_chosen.astype(float)) > 0
    chance = totals(fixed.case, fixed.probability * passes, len(cases))
    excess = inference.bound - np.nan_to_num(demand.likeliest.cost) + logit.SLACK
    [near] = passing_near(chain, demand, [np.flatnonzero(is_chosen[chain.link])], excess)
    for rows, avoids in inference.weigh_again(
        np.flatnonzero(near),
        partial(_avoids, chosen),
        chance,
        workers,
        portion(progress, 0, 0.5),
        STEP,
    ):
        chance[rows] += answers.spread[rows] * (1 - avoids)
    chance = np.where(is_chosen[first_link], 1, chance.clip(0, 1))

    # By case: vehicles that pass whichever route they take here, and those that do only by it.
    anyway, only_here, opening = np.zeros((3, len(cases)))
    trips = []
    for gaps in demand.parts:
        legs, (trip, first, last), reads = gaps.driven(), gaps.trips(), gaps.reads
        own = totals(legs.gap, legs.share * chance[legs.case], len(trip))
        log_missed = np.log((1 - own).clip(1e-15))
        of_trip = totals(trip, log_missed, len(first))
        elsewhere = -np.expm1(of_trip[trip] - log_missed)[legs.gap]
        elsewhere = np.where(is_chosen[first_link[legs.case]], 1, elsewhere.clip(0, 1))
        anyway += totals(legs.case, legs.share * elsewhere, len(cases))
        only_here += totals(legs.case, legs.share * (1 - elsewhere), len(cases))
        touches = (elsewhere + (1 - elsewhere) * chance[legs.case]) * legs.share
        opening += totals(legs.case, touches * ~gaps.continues_trip()[legs.gap], len(cases))
        ends = reads.camera[reads.before[first]], reads.camera[reads.before[last] + 1]
        found = pd.DataFrame({"start": ends[0], "end": ends[1], "vehicles": -np.expm1(of_trip)})
        found = found[(gaps.status[first] == Status.ROUTED) & (found.vehicles > 1e-9)]
        trips.append(found.groupby(["start", "end"]).vehicles.sum())

    flows = totals(first_link, opening, len(is_chosen))
    taking = fixed.probability * (anyway[fixed.case] + only_here[fixed.case] * passes)
    flows += replace(fixed, probability=taking).entries(len(cases), len(is_chosen)).sum(axis=0)
    given = np.column_stack([anyway, only_here * (chance > 0)]) * answers.spread[:, None]
    for _, (link, entries) in inference.weigh_again(
        np.flatnonzero(given.sum(axis=1) > 1e-9),
        partial(_entries, chosen),
        given,
        workers,
        portion(progress, 0.5, 1),
        STEP,
    ):
        np.add.at(flows, link, entries)

    pairs, days = pd.concat(trips).groupby(["start", "end"]).sum(), inference.sightings.days
    total, known = float(pairs.sum()), bool(observed[chosen].any())
    layers = {
        "through_flows": _flow_layer(graph, flows, is_chosen, observed, total, days),
        "through_cameras": _camera_layer(inference, pairs, total),
        "through_trips": _trip_table(ids, pairs, total),
    }
    summary = {
        "segments": len(np.unique(chosen // 2)),
        "vehicles": round(total, 2) if known else None,
        "vehicles_per_day": round(total / days, 2) if known else None,
    }
    return Through(layers, dict(summary))


def _avoids(chosen: IntArray, search: Search, _: FloatArray) -> FloatArray:
    weighed = Weighed.of(search)
    whole, origins = weighed.solution, weighed.solution.corridor.origins
    if not (barred := np.isin(weighed.link, chosen)).any():
        return np.ones(len(origins))
    return whole.avoiding(barred).weight[origins] / whole.weight[origins]


def _entries(chosen: IntArray, search: Search, given: FloatArray) -> tuple[IntArray, FloatArray]:
    weighed = Weighed.of(search)
    whole, origins = weighed.solution, weighed.solution.corridor.origins
    entries = weighed.entries(given.sum(axis=1))
    if given[:, 1].any():
        part = whole.avoiding(np.isin(weighed.link, chosen))
        avoiding = given[:, 1] * part.weight[origins] / whole.weight[origins]
        entries -= replace(weighed, solution=part).entries(avoiding)
    return weighed.link, entries


def _flow_layer(
    graph: RoadGraph,
    flows: FloatArray,
    chosen: BoolArray,
    observed: BoolArray,
    total: float,
    days: int,
) -> gpd.GeoDataFrame:
    links = np.flatnonzero((flows >= LEAST_VEHICLES) | (chosen & graph.is_open))
    vehicles = np.where(~observed & (flows < LEAST_VEHICLES), np.nan, flows.clip(0))[links]
    columns = graph.identify(links) | {
        "name": graph.segments.name.array[links // 2],
        "chosen": chosen[links],
        "expected_vehicles": vehicles,
        "vehicles_per_day": vehicles / days,
        "share": vehicles / (total or np.nan),
    }
    return graph.layer(columns, graph.segments.geometry.to_numpy()[links // 2], "LineString")


def _camera_layer(inference: Inference, pairs: pd.Series, total: float) -> gpd.GeoDataFrame:
    ends = {end: pairs.groupby(level=end).sum() for end in ("start", "end")}
    both = pd.DataFrame(ends).fillna(0).sort_values("start", ascending=False, kind="stable")
    both = both[both.max(axis=1) >= LEAST_VEHICLES]
    cameras, at = inference.cameras, both.index.to_numpy(np.int64)
    columns = {
        "camera_id": cameras.ids[at],
        "first_seen": both.start.to_numpy(),
        "last_seen": both.end.to_numpy(),
        "origin_share": both.start.to_numpy() / (total or np.nan),
    }
    return inference.chain.graph.layer(columns, cameras.points.to_numpy()[at], "Point")


def _trip_table(ids: pd.Index, pairs: pd.Series, total: float) -> pd.DataFrame:
    top = pairs[pairs >= LEAST_VEHICLES].sort_values(ascending=False, kind="stable").reset_index()
    columns = {"from_camera": ids[top.start], "to_camera": ids[top.end]}
    return pd.DataFrame(
        columns | {"expected_vehicles": top.vehicles, "share": top.vehicles / (total or np.nan)}
    )
