"""Any line layer into segments."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import IntArray
from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.table import BLANKS, Column, Table
from geobn.network import tags
from geobn.network.draft import (
    TRAVEL,
    Draft,
    check_size,
    cut_into_segments,
    finish_segments,
    merge_twins,
)
from geobn.network.geometry import Ground, Lines
from geobn.network.noding import node_lines
from geobn.network.options import RoadOptions

_OTHER_NAMES = {
    "highway": "highway fclass road_class roadclass class",
    "name": "name road_name street_name street st_name fullname",
    "lanes": "lanes num_lanes lane_count n_lanes",
    "layer": "layer z_level",
    "maxspeed:backward": "maxspeed:backward back_speed_kmh",
}


def layer_columns(options: RoadOptions) -> list[Column]:
    """The columns that a line layer may have, each under the role of the OSM tag like it."""
    chosen = [
        Column(
            "id",
            "segment_id source_id link_id road_id edge_id id osm_id osmid objectid fid",
            "road_id_column",
            options.road_id_column,
        ),
        Column(
            "maxspeed",
            "maxspeed speed_limit speed_kmh speed_kph speed_mph speed_limit_kmh speed_limit_mph "
            "max_speed speed speed_mps spd_limit speedlim",
            "speed_column",
            options.speed_column,
        ),
        Column("width", "width width_m width_ft road_width", "width_column", options.width_column),
    ]
    if (options.oneway_column or "").lower() != "none":
        names = "oneway travel dir_travel traffic_direction travel_direction direction dir"
        chosen.append(Column("oneway", names, "oneway_column", options.oneway_column))
    rest = [key for key in tags.KEYS if key not in ("maxspeed", "width", "oneway", "area")]
    return chosen + [Column(key, _OTHER_NAMES.get(key, key)) for key in [*rest, "other_tags"]]


def describe_layer(table: Table, options: RoadOptions) -> pd.DataFrame:
    """Each row's attributes, with its id or else its row number as ``source_id``."""
    values = pd.DataFrame({role: table.text(role) for role in table.labels}, table.frame.index)
    if "other_tags" in table:
        # GDAL packs most OSM tags, one-way among them, into this one column.
        packed = [dict(re.findall(r'"([^"]+)"=>"([^"]*)"', each)) for each in values.other_tags]
        values = values.combine_first(pd.DataFrame(packed, values.index, list(tags.KEYS), "str"))
    if "oneway" in table:
        values["oneway"] = _travel(table, options.oneway_values)
    for role in ("bridge", "tunnel"):
        if role in table:
            values[role] = values[role].where(table.filled(role), "")
    roads = tags.describe_roads(
        values,
        unit=tags.speed_unit(table.labels.get("maxspeed", ""), options.speed_unit),
        width_in_feet=bool(re.search(r"(?i)(\b|_)(ft|feet)\b", table.labels.get("width", ""))),
    )
    return roads.assign(
        source_id=table.text("id") if "id" in table else table.rows.astype(str),
        width_surveyed=roads.width_m.notna() & (table.numbers("saved width_surveyed") != 0),
    )


def _travel(table: Table, own_codes: str | None) -> pd.Series:
    """The layer's one-way codes as words; blank where it does not say."""
    codes = table.words("oneway").str.replace(r"\s+", "", regex=True)
    codes = codes.str.removesuffix(".0")
    own = dict(
        each.partition("=")[::2] for each in re.findall(r"[^,;\s]+", (own_codes or "").lower())
    )
    if not set(own.values()) <= set(TRAVEL):
        raise InputError('--oneway-values: write it like "1=both,2=forward,3=backward,4=closed".')
    meanings = dict.fromkeys(BLANKS, "") | tags.TRAVEL_SPELLINGS
    used = set(codes)
    # Esri's N is "no travel" among FT and TF, but elsewhere it is "not one-way".
    if used & {"ft", "tf"}:
        meanings["n"] = "closed"
    if "+" in used:
        meanings["-"] = "backward"
    # F and T are "from" and "to" beside B, but alone they may be false and true.
    if used <= {"t", "f"}:
        del meanings["t"], meanings["f"]
    travel = codes.map(meanings | own)
    table.refuse(
        travel.isna().to_numpy(),
        "oneway",
        "is not a clear one-way code. Say what each code means with --oneway-values "
        '"A=both,B=forward,C=backward", or use --oneway-column none.',
    )
    return travel


def draft_from_layer(table: Table, options: RoadOptions) -> Draft:
    check_size(len(table), table.name)
    if table.geometry is None:
        raise InputError(f"{table.name}: it has no geometry. Roads must be a line layer or OSM.")
    geometry = table.geometry.to_numpy()
    parts, row = shapely.get_parts(geometry, return_index=True)
    is_line = (shapely.get_dimensions(parts) == 1) & (shapely.length(parts) > 0)
    table.reject(np.bincount(row[is_line], minlength=len(table)) == 0, "not a line")
    table.require_some("Roads must be a line layer.")
    roads = describe_layer(table, options)
    table.reject(roads.highway.isin(tags.NOT_FOR_CARS).to_numpy(), "not a road for cars")
    if not options.service_roads:
        table.reject((roads.highway == "service").to_numpy(), "a service road")
    table.require_some("Service roads are kept with --service-roads.")

    is_line &= table.kept[row]
    parts, row = parts[is_line], row[is_line]
    placed = with_crs(gpd.GeoSeries(parts, crs=table.geometry.crs), options.crs, table.name)
    lines = Lines.of(placed, Ground(placed, table.name), heights=bool(placed.has_z.any()))
    roads = roads.iloc[row].assign(row=row)
    noded = node_lines(
        lines, roads.z_level.to_numpy(), options.join_within_m, options.join_crossings
    )
    coordinates = np.nan_to_num(noded.coordinates)
    cut = cut_into_segments(
        roads, coordinates, noded.line_of, noded.node_of, noded.is_cut, placed.crs
    )
    table.reject(
        np.bincount(cut.row, minlength=len(table)) == 0, "too short to keep its ends apart"
    )
    cut, duplicates = merge_twins(cut)
    segments = finish_segments(cut, table.name, _segment_ids(cut.source_id, roads.source_id))
    return Draft(segments, problems=[*noded.problems, *duplicates], tables=[table])


def _segment_ids(source_ids: pd.Series, every_source_id: pd.Series) -> IntArray:
    """An uncut line keeps its whole-number id, so that the user's own tables still join to it."""
    pattern = r"0|[1-9]\d{0,14}"
    keeps = (source_ids.str.fullmatch(pattern) & ~source_ids.duplicated(keep=False)).to_numpy()
    taken = every_source_id[every_source_id.str.fullmatch(pattern)].astype("int64")
    ids = np.cumsum(~keeps) + (taken.max() if len(taken) else 0)
    ids[keeps] = source_ids[keeps].astype("int64")
    return ids
