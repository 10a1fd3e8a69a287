"""Load roads from any source into a routable network."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geobn.errors import InputError
from geobn.io.osm import is_osm, read_osm
from geobn.io.reader import read_table
from geobn.io.sources import Origin, existing_file, is_path, name_of, origin_of, split_layer
from geobn.io.table import rejected_rows
from geobn.jobs import Progress, Source, no_progress
from geobn.network import download, edits, exchange, problems, saved, tags
from geobn.network.draft import Ban, Draft
from geobn.network.from_layer import draft_from_layer, layer_columns
from geobn.network.from_osm import draft_from_osm, highway_classes
from geobn.network.graph import RoadGraph
from geobn.network.options import RoadOptions
from geobn.network.result import Network


def load_network(roads: Source, *, progress: Progress = no_progress, **options: Any) -> Network:
    """Build a routable road network.

    Parameters
    ----------
    roads
        An OSM file, a line layer or GeoDataFrame, a network that geobn made or wrote, an OSMnx
        graph, ``"place:Bath, UK"``, or a box ``(west, south, east, north)``.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn network``, such as ``service_roads=True`` or ``closures=layer``.
    """
    return build_network(roads, RoadOptions(**options), progress)


def build_network(roads: Source, options: RoadOptions, progress: Progress) -> Network:
    name = name_of(roads, "roads")
    progress(0.0, "Reading the roads")
    draft = _read(roads, name, options)
    progress(0.7, "Building the graph")
    graph = RoadGraph(draft.segments, [], name)
    # Bans come first, so that one on a road that is then closed still makes sense.
    if options.turn_bans is not None:
        edits.apply_turn_bans(draft, graph, options)
    if options.closures is not None:
        edits.apply_closures(draft, graph, options)
        graph = RoadGraph(draft.segments, [], name)
    if not graph.is_open.any():
        raise InputError(f"{name}: every road is closed. Check the closures and one-way codes.")
    graph.bans = _bans_that_hold(draft.bans, graph)

    segments = graph.segments
    segments.insert(len(segments.columns) - 1, "length_m", graph.lines.length.round(3))
    segments.insert(len(segments.columns) - 1, "reach", problems.reach(graph))
    layers = {
        "segments": segments,
        "banned_turns": saved.ban_layer(graph.bans, graph),
        "problems": problems.problem_layer(graph, draft.problems),
        "rejected": rejected_rows(draft.tables),
    }
    inputs = {"roads": _origin(roads)} | {
        role: origin_of(source, role) for role, source in options.tables().items()
    }
    return Network(
        layers=layers,
        summary=_summary(layers),
        options=options,
        inputs=inputs,
        notices=draft.notices,
        graph=graph,
    )


def _read(roads: Source, name: str, options: RoadOptions) -> Draft:
    if isinstance(roads, Network):
        table = read_table(roads.segments, name, saved.SAVED_COLUMNS)
        return replace(
            saved.draft_from_saved(table, roads.layers, options.crs), notices=list(roads.notices)
        )
    if hasattr(roads, "is_multigraph"):
        return exchange.draft_from_graph(roads, options)
    if (area := download.area_asked_for(roads)) is not None:
        draft = draft_from_osm(download.download(area, options), str(area))
        return replace(draft, notices=[download.NO_RESTRICTIONS])
    if is_path(roads) and is_osm(split_layer(roads)[0]):
        classes = highway_classes(options.service_roads)
        return draft_from_osm(read_osm(existing_file(roads)[0], classes, tags.KEYS), name)
    columns = [*layer_columns(options), *saved.SAVED_COLUMNS]
    table = read_table(roads, "roads", columns, encoding=options.encoding, shape="Line")
    if not saved.is_saved(table):
        return draft_from_layer(table, options)
    beside = saved.layers_beside(roads)
    if saved.is_intact(table):
        return saved.draft_from_saved(table, beside, options.crs)
    return saved.draft_from_redrawn(table, beside, options)


def _bans_that_hold(bans: list[Ban], graph: RoadGraph) -> list[Ban]:
    """Each ban once, without those on segments that were filtered out."""
    present = set(graph.segments.segment_id.tolist()) if bans else set()
    distinct: dict[Any, Ban] = {}
    for ban in bans:
        if all(segment in present for segment, _ in ban.steps):
            distinct.setdefault(ban.steps, ban)
    return list(distinct.values())


def _origin(roads: Source) -> Origin:
    if isinstance(roads, Network):
        return roads.inputs["roads"]
    area = download.area_asked_for(roads)
    return origin_of(roads, "roads") if area is None else Origin(f"OpenStreetMap: {area}")


def _summary(layers: dict[str, pd.DataFrame]) -> dict[str, Any]:
    segments = layers["segments"]
    is_open = segments.travel != "closed"
    connected = np.average(segments.reach[is_open] == "main", weights=segments.length_m[is_open])
    return {
        "segments": len(segments),
        "length_km": round(float(segments.length_m.sum()) / 1000, 3),
        "one_way_segments": int(segments.travel.isin(["forward", "backward"]).sum()),
        "closed_segments": int((~is_open).sum()),
        "banned_turns": len(layers["banned_turns"]),
        "connected_share": round(float(connected), 4),
        "problems": layers["problems"].kind.value_counts().to_dict(),
        "rejected": len(layers["rejected"]),
    }
