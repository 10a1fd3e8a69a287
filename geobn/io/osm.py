"""Ways, barriers and turn restrictions from OSM files."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from osmium.filter import KeyFilter, TagFilter

from geobn.arrays import FloatArray, IntArray
from geobn.errors import InputError

SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2", ".o5m")
MAX_BYTES = 1 << 30
_ESCAPE = re.compile("%([0-9a-f]+)%")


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


@contextmanager
def _opened(path: Path) -> Iterator[osmium.io.File]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name}: it is over 1 GiB. Cut out the region that you study.")
    suffix = next(each for each in SUFFIXES if path.name.lower().endswith(each))
    try:
        yield osmium.io.File(str(path), suffix[1:])
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path.name}: it is damaged, cut off or not OSM data ({error}). Download it again."
        ) from error


def read_osm(path: Path, highways: Collection[str], keys: Sequence[str]) -> OsmRoads:
    """Read the ways of the given highway classes, with the given tags."""
    with _opened(path) as file:
        return _read(file, highways, keys)


def read_areas(path: Path, tag: tuple[str, str], keys: Sequence[str]) -> gpd.GeoDataFrame:
    """The closed ways and multipolygons with a tag. Their ``id`` is like "w12" or "r7"."""
    rows, shapes = [], []
    with _opened(path) as file:
        for area in (
            osmium.FileProcessor(file).with_areas(TagFilter(tag)).with_filter(TagFilter(tag))
        ):
            if isinstance(area, osmium.osm.Area) and area.num_rings()[0]:
                rows.append([f"{'rw'[area.from_way()]}{area.orig_id()}", *map(area.tags.get, keys)])
                shapes.append(osmium.geom.WKBFactory().create_multipolygon(area))
    table = pd.DataFrame(rows, columns=["id", *keys], dtype="str")
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries.from_wkb(shapes, crs=4326))


def _read(file: osmium.io.File, highways: Collection[str], keys: Sequence[str]) -> OsmRoads:
    # Nodes get a pass of their own because Overpass may write them after the ways.
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    node_pass = osmium.FileProcessor(file, osmium.osm.NODE).with_filter(locations)
    barriers = {node.id: dict(node.tags) for node in node_pass.with_filter(KeyFilter("barrier"))}

    # osmium lists the ways as text without a Python call for each node, ten times faster.
    roads = TagFilter(*[("highway", kind) for kind in highways])
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "ways.opl")
        layout = osmium.io.File(str(listing), "opl,add_metadata=false,locations_on_ways=true")
        with osmium.SimpleWriter(layout) as writer, osmium.io.Reader(file, osmium.osm.WAY) as ways:
            osmium.apply(ways, roads, locations, writer)
        lines = pa.array(listing.read_bytes().splitlines(), pa.large_string())
    tags, counts, node_ids, lon_lat = _parse_ways(lines, keys)
    if (drawn := node_ids < 0).any():
        lon_lat[drawn] = _drawn_locations(file, node_ids[drawn])

    turns = TagFilter(("type", "restriction"), ("type", "restriction:motorcar"))
    relations = osmium.FileProcessor(file, osmium.osm.RELATION).with_filter(turns)
    restrictions = [
        _restriction(each) for each in relations if isinstance(each, osmium.osm.Relation)
    ]
    return OsmRoads(tags, counts, node_ids, lon_lat, barriers, restrictions)


def _parse_ways(
    lines: pa.Array, keys: Sequence[str]
) -> tuple[pd.DataFrame, IntArray, IntArray, FloatArray]:
    """Parse OPL lines such as ``w7 Thighway=primary,name=A%20%1 Nn1x8.5y47.1,n2xy``."""
    fields = pc.split_pattern(lines, " ")
    ids, tags, nodes = (pc.utf8_slice_codeunits(pc.list_element(fields, i), 1) for i in range(3))
    ids = pc.cast(ids, pa.int64()).to_numpy()
    # Merged extracts repeat the ways along their border.
    wanted = ~pd.Index(ids).duplicated() & (pc.binary_length(nodes).to_numpy() > 0)
    tags, nodes = (pc.split_pattern(each.filter(wanted), ",") for each in (tags, nodes))

    pairs = pc.split_pattern(tags.flatten(), "=")
    key = pc.index_in(pc.list_element(pairs, 0), pa.array(keys)).fill_null(-1).to_numpy()
    way, values = pc.list_parent_indices(tags).to_numpy(), pc.list_element(pairs, 1)
    values = values.filter(key >= 0).dictionary_encode()
    spellings = [_ESCAPE.sub(_unescaped, each) for each in values.dictionary.to_pylist()]
    codes = np.zeros((len(keys), len(tags)), np.int32)
    codes[key[key >= 0], way[key >= 0]] = values.indices.to_numpy() + 1
    text = pd.array(["", *spellings], "str")
    columns = {name: text.take(row) for name, row in zip(keys, codes, strict=True) if row.any()}

    parts = pc.split_pattern(pc.replace_substring(nodes.flatten(), "y", "x"), "x")
    node_ids = pc.cast(pc.utf8_slice_codeunits(pc.list_element(parts, 0), 1), pa.int64())
    degrees = [pc.list_element(parts, i) for i in (1, 2)]
    lon_lat = [
        pc.cast(pc.if_else(pc.equal(each, ""), "nan", each), pa.float64()) for each in degrees
    ]
    counts = pc.list_value_length(nodes).to_numpy().astype(np.int64)
    return pd.DataFrame(columns, ids[wanted]), counts, node_ids.to_numpy(), np.column_stack(lon_lat)


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))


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
