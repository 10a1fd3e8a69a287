"""What every source of roads is turned into: segments, banned turns and a list of repairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import BoolArray, FloatArray, IntArray, owners, ranges
from geobn.errors import InputError
from geobn.io.table import Table

MAX_SEGMENTS = 5_000_000
#: Indexed by forward + 2 * backward.
TRAVEL = np.array(["closed", "forward", "backward", "both"])
SEGMENT_TYPES = {
    "segment_id": "int64",
    "source_id": "str",
    "from_node": "int64",
    "to_node": "int64",
    "name": "str",
    "highway": "str",
    "travel": "str",
    "speed_kmh": "float64",
    "back_speed_kmh": "float64",
    "speed_assumed": "bool",
    "lanes": "float64",
    "width_m": "float64",
    "width_surveyed": "bool",
    "z_level": "float64",
}


@dataclass(frozen=True)
class Ban:
    """Segments, each as its id and a direction, that may not be driven one after the other."""

    steps: tuple[tuple[int, int], ...]
    source: str


@dataclass(frozen=True)
class Problem:
    kind: str
    detail: str
    x: float
    y: float


@dataclass
class Draft:
    segments: gpd.GeoDataFrame
    bans: list[Ban] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def travel_of(forward: Any, backward: Any) -> Any:
    return TRAVEL[np.asarray(forward, int) + 2 * np.asarray(backward, int)]


def permitted(segments: pd.DataFrame) -> BoolArray:
    """For each segment, whether it may be driven along, and against, its geometry."""
    return np.column_stack([segments.travel.isin([way, "both"]) for way in ("forward", "backward")])


def cut_into_segments(
    roads: pd.DataFrame,
    coordinates: FloatArray,
    road_of: IntArray,
    node_of: IntArray,
    is_cut: BoolArray,
    crs: Any,
) -> gpd.GeoDataFrame:
    """Cut roads at the marked vertices, which include their ends.

    The index of the result is the position in ``roads`` that each segment came from.
    """
    cuts = np.flatnonzero(is_cut)
    within = road_of[cuts[:-1]] == road_of[cuts[1:]]
    start, end = cuts[:-1][within], cuts[1:][within]
    counts = end - start + 1
    geometry = shapely.linestrings(coordinates[ranges(start, counts)], indices=owners(counts))
    segments = roads.iloc[road_of[start]].set_axis(road_of[start])
    segments = segments.assign(from_node=node_of[start], to_node=node_of[end])
    return gpd.GeoDataFrame(segments, geometry=geometry if len(start) else [], crs=crs)


def check_size(segments: int, name: str) -> None:
    if segments > MAX_SEGMENTS:
        raise InputError(f"{name}: it has over {MAX_SEGMENTS:,} segments. Clip it to your region.")


def finish_segments(
    segments: gpd.GeoDataFrame, name: str, ids: IntArray | None = None
) -> gpd.GeoDataFrame:
    """Give segments their ids and the columns of the ``segments`` layer."""
    if segments.empty:
        raise InputError(f"{name}: it holds no roads that cars may use. Check the file and area.")
    check_size(len(segments), name)
    segments = segments.assign(segment_id=np.arange(len(segments)) if ids is None else ids)
    if "forward" in segments:
        segments["travel"] = travel_of(segments.forward, segments.backward)
    table = segments[list(SEGMENT_TYPES)].astype(SEGMENT_TYPES).reset_index(drop=True)
    return gpd.GeoDataFrame(table, geometry=segments.geometry.to_numpy(), crs=segments.crs)


def merge_twins(segments: gpd.GeoDataFrame) -> tuple[gpd.GeoDataFrame, Sequence[Problem]]:
    """Make one segment of lines that are drawn twice, as a road often is for its two directions.

    Left apart, each twin would count as another route and halve the probabilities.
    """
    flat = shapely.force_2d(segments.geometry.to_numpy())
    nodes = np.sort(segments[["from_node", "to_node"]].to_numpy(), axis=1)
    shape = pd.Series(shapely.to_wkb(shapely.normalize(flat)))
    group = shape.groupby([nodes[:, 0], nodes[:, 1], shape], sort=False).ngroup().to_numpy()
    kept = np.unique(group, return_index=True)[1]
    if len(kept) == len(segments):
        return segments, []
    same_way = shapely.equals_exact(flat, flat[kept[group]])[:, None]
    allowed = segments[["forward", "backward"]].to_numpy()
    speeds = np.where(allowed, segments[["speed_kmh", "back_speed_kmh"]].to_numpy(), np.nan)
    speeds = pd.DataFrame(np.where(same_way, speeds, speeds[:, ::-1])).groupby(group).first()
    merged = segments.iloc[kept].copy()
    merged[["forward", "backward"]] = speeds.notna().to_numpy()
    for side, column in enumerate(["speed_kmh", "back_speed_kmh"]):
        merged[column] = np.where(speeds[side].isna(), merged[column], speeds[side])
    repeated = same_way[:, 0] & (kept[group] != np.arange(len(group)))
    middles = shapely.line_interpolate_point(flat[repeated], 0.5, normalized=True)
    return merged, [
        Problem("duplicate_line", f"Line {source} repeats another, and was merged with it.", x, y)
        for source, (x, y) in zip(
            segments.source_id[repeated], shapely.get_coordinates(middles), strict=True
        )
    ]
