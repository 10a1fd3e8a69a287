"""An inference as the layers that a planner opens."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, totals
from geobn.io.deferred import Deferred
from geobn.io.spool import Spool
from geobn.routes.gaps import Gaps, Status
from geobn.routes.inference import Inference
from geobn.routes.logit import ALTERNATIVES

QUARTER_HOUR_S = 900
STATUS_NAMES = pd.Index([status.name.lower() for status in Status], dtype="str")


@dataclass(frozen=True)
class Choices:
    """Each case's best path, or -1, and its probability."""

    path: IntArray
    probability: FloatArray

    def of(self, gaps: Gaps) -> tuple[IntArray, FloatArray]:
        """The same for each gap, whose directions may be in doubt too."""
        main, count = gaps.legs.main(), len(gaps.status)
        path, probability = np.full(count, -1), np.full(count, np.nan)
        path[main.gap] = self.path[main.case]
        probability[main.gap] = main.share * self.probability[main.case]
        return path, np.where(gaps.status == Status.ROUTED, probability, np.nan)


def path_layer(inference: Inference) -> tuple[Deferred, Choices]:
    """One line for each distinct route between two cameras, whatever the hour or outage."""
    chain, demand, routes = inference.chain, inference.demand, inference.answers.routes
    views, cases, ids = chain.views, demand.cases, inference.cameras.ids
    pair = views.camera[cases.from_view] * len(ids) + views.camera[cases.to_view]
    vehicles, best = demand.vehicles, inference.best_answers
    rows = pd.DataFrame(
        {
            "pair": pair[routes.case],
            "shape": routes.paths.fingerprints(),
            "answer": np.arange(len(routes.case)),
            "vehicles": np.nan_to_num(vehicles[routes.case] * routes.probability),
            "chosen": np.bincount(best[demand.asked], minlength=len(routes.case)) > 0,
        }
    ).groupby(["pair", "shape"], sort=False)
    merged = rows.agg({"answer": "min", "vehicles": "sum", "chosen": "any"}).reset_index()
    merged = merged[merged.chosen | (merged.vehicles > 0)]
    merged = merged.sort_values(["pair", "vehicles", "answer"], ascending=[True, False, True])
    merged["rank"] = merged.groupby("pair").cumcount() + 1
    merged = merged[merged.chosen | (merged["rank"] <= 1 + ALTERNATIVES)]
    path_of_group = np.full(rows.ngroups, -1)
    path_of_group[merged.index] = np.arange(len(merged))

    answer = merged.answer.to_numpy()
    case = routes.case[answer]
    ends = cases.from_view[case], cases.to_view[case]
    of_pair = pd.Series(vehicles).groupby(pair).transform("sum").to_numpy()[case]

    def measured(value: FloatArray) -> FloatArray:
        return (routes.paths.total(value)[answer] - chain.overhang(*ends, value)).round(1)

    table = pd.DataFrame(
        {
            "path_id": np.arange(1, len(merged) + 1),
            "from_camera": ids[views.camera[ends[0]]],
            "to_camera": ids[views.camera[ends[1]]],
            "rank": merged.groupby("pair").cumcount().to_numpy() + 1,
            "probability": (merged.vehicles.where(merged.vehicles > 0) / of_pair)
            .to_numpy()
            .clip(max=1),
            "expected_vehicles": merged.vehicles.to_numpy(),
            "length_m": measured(chain.graph.length_m),
            "free_flow_s": measured(3.6 * chain.graph.length_m / chain.graph.speed_kmh),
        },
    )

    def draw(rows: IntArray) -> Any:
        part = routes.paths.take(answer[rows])
        offsets_m = (views.offset_m[end[rows]] for end in ends)
        return chain.graph.links.join(part.steps, part.counts, *offsets_m)

    path = np.append(path_of_group[rows.ngroup().to_numpy()], -1)[best]
    choices = Choices(path, np.append(routes.probability, np.nan)[best])
    return Deferred(table, draw, chain.graph.segments.crs), choices


def gap_table(inference: Inference, choices: Choices) -> Spool:
    """Vehicles whose ids were not kept get a number for each trip, and rounded times."""
    ids, clock = inference.cameras.ids, inference.sightings.clock
    unsorted = Spool(_gap_rows(gaps, choices, len(ids)) for gaps in inference.demand.parts)
    table, trips = Spool(), 0
    for rows in unsorted.grouped("start_s"):
        # By time, not by plate, so that neighbouring rows and numbers say nothing of each other.
        rows = rows.take(np.lexsort((rows.first_pair, rows.start_s)))
        serial = trips + np.cumsum(rows.opens.to_numpy())
        trips, shown = serial[-1], (rows.id != "").to_numpy()
        from_s, to_s = (
            np.where(shown, seconds, np.round(seconds / QUARTER_HOUR_S) * QUARTER_HOUR_S)
            for seconds in (rows.from_s.to_numpy(), rows.to_s.to_numpy())
        )
        numbers = pd.Index(pc.cast(pa.array(serial), pa.string()).to_pandas())
        path = rows.path.to_numpy(np.int64)
        columns = {
            "vehicle_id": ("trip " + numbers).where(~shown, rows.id.array),
            "from_camera": ids[rows.pair.to_numpy() // len(ids)],
            "to_camera": ids[rows.pair.to_numpy() % len(ids)],
            "from_time": clock.restore(from_s),
            "to_time": clock.restore(to_s),
            "status": STATUS_NAMES[rows.status.to_numpy()],
            "path_id": pd.arrays.IntegerArray(path + 1, path < 0),
            "probability": rows.probability.to_numpy(),
        }
        table.add(pd.DataFrame(columns))
    return table


def _gap_rows(gaps: Gaps, choices: Choices, cameras: int) -> pd.DataFrame:
    reads, (trip, first, _), (path, probability) = gaps.reads, gaps.trips(), choices.of(gaps)
    before = reads.before
    pair = reads.camera[before] * cameras + reads.camera[before + 1]
    return pd.DataFrame(
        {
            "id": reads.ids[reads.vehicle[before]],
            "start_s": reads.seconds[before[first]][trip],
            "first_pair": pair[first][trip],
            "opens": ~gaps.continues_trip(),
            "pair": pair,
            "from_s": reads.seconds[before],
            "to_s": reads.seconds[before + 1],
            "status": gaps.status.astype(np.int8),
            "path": path.astype(np.int32),
            "probability": probability,
        }
    )


def observed_links(inference: Inference) -> BoolArray:
    """Those that some pair of cameras speaks for."""
    return inference.answers.plausible | (inference.answers.entries + _starts(inference) >= 0.5)


def _starts(inference: Inference) -> FloatArray:
    """Gaps count the links that they enter, which leaves each trip's first."""
    chain, demand = inference.chain, inference.demand
    opening = (demand.vehicles - demand.onward).clip(0)
    return totals(chain.views.link[demand.cases.from_view], opening, len(chain.graph.length_m))


def flow_layer(inference: Inference) -> gpd.GeoDataFrame:
    """Every open link. Those that no pair of cameras speaks for have no number."""
    graph, answers, starts = inference.chain.graph, inference.answers, _starts(inference)
    driven = np.flatnonzero(inference.demand.vehicles)
    best = answers.routes.paths.take(inference.best_answers[driven])
    on_best = best.without(1).load(inference.demand.vehicles[driven], len(starts)) + starts
    expected, observed = answers.entries + starts, observed_links(inference)
    expected, on_best = (np.where(observed, each, np.nan) for each in (expected, on_best))

    shown = np.flatnonzero(graph.is_open)
    segments = graph.segments.iloc[shown // 2]
    columns = graph.identify(shown) | {
        "source_id": segments.source_id.array,
        "name": segments.name.array,
        "observed": observed[shown],
        "expected_vehicles": expected[shown],
        "vehicles_per_day": expected[shown] / inference.sightings.days,
        "best_route_vehicles": on_best[shown],
    }
    return graph.layer(columns, segments.geometry.to_numpy(), "LineString")


def camera_layer(inference: Inference, checked: pd.DataFrame) -> gpd.GeoDataFrame:
    cameras, demand, read_count = inference.cameras, inference.demand, inference.sightings.reads
    views, count, outages = cameras.views, len(cameras), inference.outages
    matched = np.zeros(count)
    for gaps in demand.parts:
        in_gap = np.zeros(len(gaps.reads.camera), bool)
        routed = gaps.reads.before[gaps.status == Status.ROUTED]
        in_gap[routed] = in_gap[routed + 1] = True
        matched += totals(gaps.reads.camera, in_gap, count)

    main = np.zeros(count, np.int64)
    main[cameras.on_road] = best_per_group(views.camera, -demand.view_use(len(views)))
    off = ~cameras.on_road
    where = inference.chain.graph.identify(views.link[main])
    down_h = np.bincount(outages.camera, (outages.end_s - outages.start_s) / 3600, count)
    dead = inference.sightings.fired == 0
    columns = {
        "camera_id": cameras.ids,
        **{name: pd.arrays.IntegerArray(values, off.copy()) for name, values in where.items()},
        "direction_inferred": views.of_camera[:, 1] >= 0,
        "snap_m": np.where(off, np.nan, views.snap_m[main].round(2)),
        "reads": read_count,
        "matched_share": matched / np.where(read_count, read_count, np.nan),
        "read_rate": np.where(off, np.nan, inference.rates.of_view[main]),
        "outage_hours": down_h.round(2).astype(float),
        "status": np.select([off, dead, down_h > 0], ["off_road", "no_reads", "outage"], "working"),
        **{name: values.to_numpy(float) for name, values in checked.items()},
    }
    return inference.chain.graph.layer(columns, cameras.points.to_numpy(), "Point")


def outage_table(inference: Inference) -> pd.DataFrame:
    outages, clock = inference.outages, inference.sightings.clock
    # Each end is the time of some vehicle's read.
    start, end = (
        np.round(s / QUARTER_HOUR_S) * QUARTER_HOUR_S for s in (outages.start_s, outages.end_s)
    )
    return pd.DataFrame(
        {
            "camera_id": inference.cameras.ids[outages.camera],
            "from_time": clock.restore(start),
            "to_time": clock.restore(end),
        }
    )
