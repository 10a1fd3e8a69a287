"""Ways, barriers and turn restrictions from OSM files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import osmium
import pandas as pd
from osmium.filter import KeyFilter, TagFilter

from geobn.arrays import FloatArray, IntArray
from geobn.errors import InputError

SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2", ".o5m")
MAX_BYTES = 1 << 30
_UNITS_PER_DEGREE = 1e7


@dataclass(frozen=True)
class Restriction:
    id: int
    tags: dict[str, str]
    from_ways: list[int]
    via_nodes: list[int]
    via_ways: list[int]
    to_ways: list[int]


@dataclass(frozen=True)
class OsmRoads:
    """Ways as a table of tags indexed by way id, and their nodes one way after another."""

    tags: pd.DataFrame
    node_counts: IntArray
    node_ids: IntArray
    #: NaN for nodes that the extract lacks.
    lon_lat: FloatArray
    barriers: dict[int, dict[str, str]] = field(default_factory=dict)
    restrictions: list[Restriction] = field(default_factory=list)


def is_osm(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_osm(path: Path, highways: Collection[str], keys: Sequence[str]) -> OsmRoads:
    """Read the ways of the given highway classes, with the given tags."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name}: it is over 1 GiB. Cut out the region that you study.")
    suffix = next(each for each in SUFFIXES if path.name.lower().endswith(each))
    try:
        return _read(osmium.io.File(str(path), suffix[1:]), highways, keys)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path.name}: it is damaged, cut off or not OSM data ({error}). Download it again."
        ) from error


def _read(file: osmium.io.File, highways: Collection[str], keys: Sequence[str]) -> OsmRoads:
    # Nodes get a pass of their own because Overpass may write them after the ways.
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    node_pass = osmium.FileProcessor(file, osmium.osm.NODE).with_filter(locations)
    barriers = {node.id: dict(node.tags) for node in node_pass.with_filter(KeyFilter("barrier"))}

    roads = TagFilter(*[("highway", kind) for kind in highways]).enable_for(osmium.osm.WAY)
    turns = TagFilter(("type", "restriction"), ("type", "restriction:motorcar"))
    way_pass = osmium.FileProcessor(file, osmium.osm.WAY | osmium.osm.RELATION)
    for step in (roads, turns.enable_for(osmium.osm.RELATION), locations):
        way_pass.with_filter(step)
    tags, counts, nodes, restrictions = {}, [], [], []
    for item in way_pass:
        if isinstance(item, osmium.osm.Relation):
            restrictions.append(_restriction(item))
        # Merged extracts repeat the ways along their border.
        elif isinstance(item, osmium.osm.Way) and item.id not in tags:
            tags[item.id] = dict(item.tags)
            own = [(node.ref, node.x, node.y) for node in item.nodes]
            counts.append(len(own))
            nodes += own
    table = np.array(nodes, np.int64).reshape(-1, 3)
    node_ids, lon_lat = table[:, 0], table[:, 1:] / _UNITS_PER_DEGREE
    lon_lat[np.abs(lon_lat[:, 1]) > 90] = np.nan
    if (drawn := node_ids < 0).any():
        lon_lat[drawn] = _drawn_locations(file, node_ids[drawn])
    frame = pd.DataFrame(list(tags.values()), index=list(tags), columns=list(keys))
    return OsmRoads(frame, np.array(counts, np.int64), node_ids, lon_lat, barriers, restrictions)


def _drawn_locations(file: osmium.io.File, node_ids: IntArray) -> FloatArray:
    """Editors give proposed roads negative ids, which osmium's index does not hold."""
    drawn = {
        node.id: (node.lon, node.lat)
        for node in osmium.FileProcessor(file, osmium.osm.NODE)
        if isinstance(node, osmium.osm.Node) and node.id < 0
    }
    return np.array([drawn.get(node, (np.nan, np.nan)) for node in node_ids.tolist()])


def _restriction(relation: osmium.osm.Relation) -> Restriction:
    members = [(member.role, member.type, member.ref) for member in relation.members]
    groups = [
        [ref for role, kind, ref in members if (role, kind) == wanted]
        for wanted in [("from", "w"), ("via", "n"), ("via", "w"), ("to", "w")]
    ]
    return Restriction(relation.id, dict(relation.tags), *groups)
