"""A network's own layers: writing its banned turns, and reading it all back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import boundaries
from geobn.errors import InputError
from geobn.io import layers
from geobn.io.geopackage import FORMAT_VERSION, RUN_TABLE
from geobn.io.sources import is_path, split_layer
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.network.draft import SEGMENT_TYPES, TRAVEL, Ban, Draft, Problem, finish_segments
from geobn.network.from_layer import draft_from_layer
from geobn.network.graph import RoadGraph
from geobn.network.options import RoadOptions
from geobn.network.problems import CONNECTIVITY_KINDS

SAVED_COLUMNS = [Column(f"saved {name}", name) for name in SEGMENT_TYPES]
# How much of the first and last segment a banned turn's line shows.
STUB_M = 15.0


def ban_layer(bans: list[Ban], graph: RoadGraph) -> gpd.GeoDataFrame:
    """Banned turns as lines that follow the turn."""
    steps = np.array([step for ban in bans for step in ban.steps], np.int64).reshape(-1, 2)
    counts = np.array([len(ban.steps) for ban in bans], np.int64)
    first, last = boundaries(counts)[:-1], boundaries(counts)[1:] - 1
    links = graph.link_of(steps[:, 0], steps[:, 1])
    length = graph.length_m[links]
    geometry = graph.links.join(links, counts, length[first] - STUB_M, np.full(len(bans), STUB_M))
    via = [" ".join(f"{id_}{'+-'[way < 0]}" for id_, way in ban.steps[1:-1]) for ban in bans]
    return graph.layer(
        {
            "from_segment": steps[first, 0],
            "from_direction": steps[first, 1],
            "via": pd.array(via, "str"),
            "to_segment": steps[last, 0],
            "to_direction": steps[last, 1],
            "source": pd.array([ban.source for ban in bans], "str"),
        },
        geometry,
        "LineString",
    )


def is_saved(table: Table) -> bool:
    return table.geometry is not None and all(column.role in table for column in SAVED_COLUMNS)


def draft_from_saved(table: Table, beside: Mapping[str, pd.DataFrame], crs: str | None) -> Draft:
    """Read a ``segments`` layer as it stands, with the layers that were saved beside it."""
    if RUN_TABLE in beside and beside[RUN_TABLE].format_version.max() > FORMAT_VERSION:
        raise InputError(f"{table.name}: a later geobn wrote it. Upgrade geobn to read it.")
    draft = Draft(_saved_segments(table, crs), tables=[table])
    if "banned_turns" in beside:
        draft.bans = _saved_bans(beside["banned_turns"], table.name)
    if "problems" in beside:
        repairs = beside["problems"][~beside["problems"].kind.isin(CONNECTIVITY_KINDS)]
        draft.problems = [
            Problem(row.kind, row.detail, row.geometry.x, row.geometry.y)
            for row in repairs.itertuples()
            if row.geometry is not None
        ]
    return draft


def draft_from_redrawn(
    table: Table, beside: Mapping[str, pd.DataFrame], options: RoadOptions
) -> Draft:
    """Find the junctions anew, and move each ban onto the pieces that its segments became."""
    draft = draft_from_layer(table, replace(options, service_roads=True))
    segments = draft.segments
    pieces = segments.groupby("source_id").segment_id.agg(list).to_dict()

    def driven(segment: int, direction: int) -> list[tuple[int, int]]:
        return [(piece, direction) for piece in pieces.get(str(segment), [])[::direction]]

    for ban in _saved_bans(beside["banned_turns"], table.name) if "banned_turns" in beside else []:
        first, *via, last = stages = [driven(*step) for step in ban.steps]
        if all(stages):
            draft.bans.append(Ban((first[-1], *chain(*via), last[0]), ban.source))
    sources = dict(zip(table.text("id"), table.text("saved source_id"), strict=True))
    segments["source_id"] = segments.source_id.map(sources)
    return draft


def is_intact(table: Table) -> bool:
    """Whether the lines still meet where their nodes say, or have been redrawn since."""
    assert table.geometry is not None
    lines = table.geometry.to_numpy()
    ids, tails, heads = (
        table.numbers(f"saved {n}") for n in ("segment_id", "from_node", "to_node")
    )
    if (shapely.get_type_id(lines) != 1).any() or shapely.is_empty(lines).any():
        return False
    if np.isnan(ids + tails + heads).any() or len(np.unique(ids)) < len(ids):
        return False
    ends = shapely.get_coordinates(np.concatenate([shapely.get_point(lines, i) for i in (0, -1)]))
    places = pd.DataFrame(ends).groupby(np.concatenate([tails, heads]))
    return bool((places.max() == places.min()).all(axis=None))


def _saved_segments(table: Table, crs: str | None) -> gpd.GeoDataFrame:
    assert table.geometry is not None
    table.refuse(
        ~table.text("saved travel").isin(TRAVEL).to_numpy(),
        "saved travel",
        f"is not one of: {', '.join(TRAVEL)}.",
    )
    for role in ("saved speed_kmh", "saved back_speed_kmh"):
        table.refuse(~(table.numbers(role) > 0), role, "is not a speed above zero.")
    columns = {
        name: table.text(f"saved {name}") if kind == "str" else table.numbers(f"saved {name}")
        for name, kind in SEGMENT_TYPES.items()
    }
    geometry = layers.with_crs(table.geometry, crs, table.name)
    segments = gpd.GeoDataFrame(columns, geometry=geometry)
    return finish_segments(segments, table.name, segments.segment_id.to_numpy())


def layers_beside(source: Source) -> dict[str, pd.DataFrame]:
    if not is_path(source) or (path := split_layer(source)[0]).suffix.lower() != ".gpkg":
        return {}
    names = {"banned_turns", "problems", RUN_TABLE} & set(layers.list_layers(path))
    return {name: layers.read_layer(path, name) for name in names}


def _saved_bans(layer: pd.DataFrame, name: str) -> list[Ban]:
    ends = ["from_segment", "from_direction", "to_segment", "to_direction"]
    if not {*ends, "via", "source"} <= set(layer) or layer[ends].isna().any(axis=None):
        raise InputError(
            f"{name}: its banned_turns layer has rows without segments and directions. Fill them "
            "in, or give your own bans with --turn-bans."
        )
    bans = []
    for row in layer.fillna({"via": "", "source": ""}).itertuples():
        via = [(int(id_), int(f"{sign}1")) for id_, sign in re.findall(r"(\d+)([+-])", row.via)]
        first = (int(row.from_segment), int(row.from_direction))
        last = (int(row.to_segment), int(row.to_direction))
        bans.append(Ban((first, *via, last), row.source))
    return bans
