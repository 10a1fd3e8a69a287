"""An inference as the layers that a planner opens."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group
from geobn.io.deferred import Deferred
from geobn.routes.gaps import Status, continues_trip
from geobn.routes.inference import Inference
from geobn.routes.logit import ALTERNATIVES

QUARTER_HOUR_S = 900
STATUS_NAMES = pd.Index([status.name.lower() for status in Status], dtype="str")


@dataclass(frozen=True)
class Choices:
    """Each gap's best path, or -1, and the probability that it is the one driven."""

    path: IntArray
    probability: FloatArray


def path_layer(inference: Inference) -> tuple[Deferred, Choices]:
    """One line for each distinct route between two cameras, whatever the hour or outage."""
    chain, gaps, answers = inference.chain, inference.gaps, inference.answers
    views, cases, ids = chain.views, gaps.cases, inference.cameras.ids
    pair = views.camera[cases.from_view] * len(ids) + views.camera[cases.to_view]
    vehicles = gaps.vehicles()
    main = gaps.legs.main()
    chosen = inference.best_answers()[main.case]
    rows = pd.DataFrame(
        {
            "pair": pair[answers.case],
            "shape": _fingerprints(inference),
            "answer": np.arange(len(answers.case)),
            "vehicles": np.nan_to_num(vehicles[answers.case] * answers.probability),
            "chosen": np.bincount(chosen, minlength=len(answers.case)) > 0,
        }
    ).groupby(["pair", "shape"], sort=False)
    merged = rows.agg({"answer": "min", "vehicles": "sum", "chosen": "any"}).reset_index()
    merged = merged[merged.chosen | (merged.vehicles > 0)]
    merged = merged.sort_values(["pair", "vehicles", "answer"], ascending=[True, False, True])
    merged["rank"] = merged.groupby("pair").cumcount() + 1
    merged = merged[merged.chosen | (merged["rank"] <= 1 + ALTERNATIVES)]
    path_of_group = np.full(rows.ngroups, -1)
    path_of_group[merged.index] = np.arange(len(merged))

    paths, case = answers.paths.take(merged.answer.to_numpy()), answers.case[merged.answer]
    ends = cases.from_view[case], cases.to_view[case]
    of_pair = pd.Series(vehicles).groupby(pair).transform("sum").to_numpy()[case]
    free_flow_s = 3.6 * chain.graph.length_m / chain.graph.speed_kmh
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
            "length_m": chain.between(paths, *ends, chain.graph.length_m).round(1),
            "free_flow_s": chain.between(paths, *ends, free_flow_s).round(1),
        },
    )

    def draw(rows: IntArray) -> Any:
        part = paths.take(rows)
        offsets_m = (views.offset_m[end[rows]] for end in ends)
        return chain.graph.links.join(part.steps, part.counts, *offsets_m)

    layer = Deferred(table, draw, chain.graph.segments.crs)
    path, probability = np.full(len(gaps.status), -1), np.full(len(gaps.status), np.nan)
    path[main.gap] = path_of_group[rows.ngroup().to_numpy()][chosen]
    probability[main.gap] = main.share * answers.probability[chosen]
    return layer, Choices(path, np.where(gaps.status == Status.ROUTED, probability, np.nan))


def _fingerprints(inference: Inference) -> IntArray:
    """Equal for paths over the same links."""
    paths = inference.answers.paths
    tokens = np.random.default_rng(0).integers(1 << 62, size=len(inference.chain.graph.length_m))
    return np.add.reduceat(tokens[paths.steps], paths.starts) if len(paths) else paths.counts


def gap_table(inference: Inference, choices: Choices, named: BoolArray) -> pd.DataFrame:
    """Vehicles that are not ``named`` get a number for each trip, and rounded times."""
    reads, status, ids = inference.reads, inference.gaps.status, inference.cameras.ids
    before = reads.before
    vehicle = reads.vehicle[before]
    opens = ~continues_trip(reads, status)
    trip = np.cumsum(opens) - 1
    # By time, not by plate, so that neighbouring rows and numbers say nothing of each other.
    firsts = before[opens]
    by_time = np.lexsort((reads.camera[firsts + 1], reads.camera[firsts], reads.seconds[firsts]))
    serial = np.argsort(by_time)[trip]
    order = np.argsort(serial, kind="stable")
    before, vehicle, serial = before[order], vehicle[order], serial[order]

    labels = reads.ids
    if not named.all():
        labels = labels.append("trip " + pd.Index(np.arange(1, len(firsts) + 1)).astype("str"))
    shown = named[vehicle]
    from_s, to_s = (
        np.where(shown, seconds, np.round(seconds / QUARTER_HOUR_S) * QUARTER_HOUR_S)
        for seconds in (reads.seconds[before], reads.seconds[before + 1])
    )
    path = choices.path[order]
    return pd.DataFrame(
        {
            "vehicle_id": labels[np.where(shown, vehicle, len(reads.ids) + serial)],
            "from_camera": ids[reads.camera[before]],
            "to_camera": ids[reads.camera[before + 1]],
            "from_time": reads.clock.restore(from_s),
            "to_time": reads.clock.restore(to_s),
            "status": STATUS_NAMES[status[order]],
            "path_id": pd.arrays.IntegerArray(path + 1, path < 0),
            "probability": choices.probability[order],
        }
    )


def flow_layer(inference: Inference) -> gpd.GeoDataFrame:
    """Every open link. Those that no pair of cameras speaks for have no number."""
    chain, gaps, answers = inference.chain, inference.gaps, inference.answers
    graph, links = chain.graph, len(chain.graph.length_m)
    legs = gaps.driven()
    # Gaps count the links that they enter, which leaves each trip's first.
    opening = legs.take(~continues_trip(inference.reads, gaps.status)[legs.gap])
    starts = np.bincount(chain.views.link[gaps.cases.from_view[opening.case]], opening.share, links)
    best = answers.paths.take(inference.best_answers())
    on_best = best.without(1).load(gaps.vehicles(), links) + starts
    expected = answers.entries + starts
    observed = answers.plausible | (expected >= 0.5)
    expected, on_best = (np.where(observed, each, np.nan) for each in (expected, on_best))

    shown = np.flatnonzero(graph.is_open)
    segments = graph.segments.iloc[shown // 2]
    columns = graph.identify(shown) | {
        "source_id": segments.source_id.array,
        "name": segments.name.array,
        "observed": observed[shown],
        "expected_vehicles": expected[shown],
        "vehicles_per_day": expected[shown] / inference.reads.days,
        "best_route_vehicles": on_best[shown],
    }
    return graph.layer(columns, segments.geometry.to_numpy(), "LineString")


def camera_layer(inference: Inference) -> gpd.GeoDataFrame:
    cameras, reads, gaps = inference.cameras, inference.reads, inference.gaps
    views, count, outages = cameras.views, len(cameras), inference.outages
    matched = np.zeros(len(reads.camera), bool)
    routed = reads.before[gaps.status == Status.ROUTED]
    matched[routed] = matched[routed + 1] = True
    read_count = np.bincount(reads.camera, minlength=count)

    main = np.zeros(count, np.int64)
    main[cameras.on_road] = best_per_group(views.camera, -gaps.view_use(len(views)))
    off = ~cameras.on_road
    where = inference.chain.graph.identify(views.link[main])
    down_h = np.bincount(outages.camera, (outages.end_s - outages.start_s) / 3600, count)
    dead = np.bincount(reads.triggers[0], minlength=count) == 0
    columns = {
        "camera_id": cameras.ids,
        **{name: pd.arrays.IntegerArray(values, off.copy()) for name, values in where.items()},
        "direction_inferred": views.of_camera[:, 1] >= 0,
        "snap_m": np.where(off, np.nan, views.snap_m[main].round(2)),
        "reads": read_count,
        "matched_share": np.bincount(reads.camera, matched, count)
        / np.where(read_count, read_count, np.nan),
        "read_rate": np.where(off, np.nan, inference.rates.of_view[main]),
        "outage_hours": down_h.round(2).astype(float),
        "status": np.select([off, dead, down_h > 0], ["off_road", "no_reads", "outage"], "working"),
    }
    return inference.chain.graph.layer(columns, cameras.points.to_numpy(), "Point")


def outage_table(inference: Inference) -> pd.DataFrame:
    outages, clock = inference.outages, inference.reads.clock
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
