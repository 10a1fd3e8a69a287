"""Lots or hot spots, and the crashes that belong to each."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group
from geobn.errors import InputError
from geobn.io.layers import with_crs
from geobn.io.osm import is_osm, read_areas
from geobn.io.reader import read_table
from geobn.io.sources import existing_file, is_path, name_of, split_layer
from geobn.io.table import Column, Table
from geobn.network.geometry import Ground
from geobn.parking import catalogue
from geobn.parking.options import ParkingOptions
from geobn.parking.records import variable_columns

STACK = 5
# A default geocode holds at least this many crashes, and twice as many as any real place.
SUSPECT_STACK, MOST_SUSPECTS = 20, 3
# A second site this little further away could as well be the one.
AMBIGUOUS_M = 10.0
M2_PER_SPACE = 30.0


@dataclass(frozen=True)
class Sites:
    #: site_id, name, kind, spaces and geometry.
    layer: gpd.GeoDataFrame
    #: For each crash: its site or -1, its distance, how it was matched, and its stack's size.
    site: IntArray
    distance_m: FloatArray
    match: pd.Series
    stack: IntArray
    #: Of lots: the table that they came from, with only their rows kept.
    table: Table | None = None


def read_lots(options: ParkingOptions) -> tuple[gpd.GeoDataFrame, Table]:
    source, name = options.sites, name_of(options.sites, "sites")
    if is_path(source) and is_osm(split_layer(source)[0]):
        source = read_areas(
            existing_file(source)[0], ("amenity", "parking"), ["name", "capacity", "parking", "lit"]
        )
        if source.empty:
            raise InputError(f"{name}: it holds no parking areas.")
    columns = [
        Column("id", catalogue.SITE_IDS, "site_id_column", options.site_id_column),
        Column("name", "name site_name lot_name"),
        Column("spaces", catalogue.CAPACITIES, "capacity_column", options.capacity_column),
        *variable_columns(options),
    ]
    table = read_table(
        source,
        name if isinstance(source, pd.DataFrame) else "sites",
        columns,
        encoding=options.encoding,
        shape="Polygon",
    )
    if table.geometry is None:
        raise InputError(f"{name}: it has no geometry. Sites must be polygons.")
    table.geometry = table.geometry.force_2d().make_valid(method="structure", keep_collapsed=False)
    table.reject(~(shapely.area(table.geometry.to_numpy()) > 0), "not a polygon")
    table.require_some("Sites must be polygons.")
    kept = table.subset()
    assert kept.geometry is not None
    geometry = with_crs(kept.geometry, options.crs, name)
    ids = kept.text("id")
    if ids.duplicated().any() or (ids == "").any():
        if options.site_id_column:
            kept.refuse((ids.duplicated() | (ids == "")).to_numpy(), "id", "is blank or repeated.")
        ids = pd.Series(kept.rows, ids.index).astype("str")
    area = geometry.to_crs(Ground(geometry, name).crs).area.to_numpy()
    spaces = kept.numbers("spaces")
    lots = {
        "site_id": ids,
        "name": kept.text("name"),
        "kind": "lot",
        "spaces": np.where(spaces > 0, spaces, (area / M2_PER_SPACE).round().clip(1)),
        "spaces_from_area": ~(spaces > 0),
    }
    return gpd.GeoDataFrame(lots, geometry=geometry).reset_index(drop=True), table


def assign(points: gpd.GeoSeries, options: ParkingOptions) -> Sites:
    """Work on distinct positions, which are far fewer than crashes."""
    lots, table = (None, None) if options.sites is None else read_lots(options)
    placed = points.notna().to_numpy()
    raw, position, counts = _distinct(shapely.get_coordinates(points.to_numpy()))
    spots = gpd.GeoSeries.from_xy(*raw.T, crs=points.crs)
    if spots.empty:
        raise InputError(
            "No crash has a position. Name the columns with --x-column and --y-column."
        )
    middle = spots.iloc[[len(spots) // 2]] if lots is None else lots.geometry
    crs = Ground(middle, "sites").crs
    xy = shapely.get_coordinates(spots.to_crs(crs).to_numpy()).clip(-1e9, 1e9)
    suspect = _default_geocodes(counts)
    if lots is None:
        site, shapes = _hot_spots(xy, counts * ~suspect, options.match_m)
        distance, doubtful = np.zeros(len(xy)), np.zeros(len(xy), bool)
        columns = {
            "site_id": [f"H{i + 1}" for i in range(len(shapes))],
            "name": "",
            "kind": "hot spot",
        }
        lots = gpd.GeoDataFrame(
            pd.DataFrame(columns).astype("str"), geometry=shapes, crs=crs
        ).to_crs(points.crs)
    else:
        site, distance, doubtful = _nearest_lots(xy, lots.geometry.to_crs(crs), options.match_m)
        if (site < 0).all():
            raise InputError(
                f"No crash is within {options.match_m:g} m of a site. Check that both cover the "
                "same place, and that longitude and latitude are not swapped."
            )
        # Inside a lot, a tall stack is simply that lot's address point.
        suspect &= ~((site >= 0) & (distance == 0))
        site[suspect] = -1

    def spread(values: np.ndarray, blank: object) -> np.ndarray:
        out = np.full(len(points), blank, values.dtype)
        out[placed] = values[position]
        return out

    names = ["no_position", "to_check", "unmatched", "ambiguous", "matched"]
    match = spread(np.select([suspect, site < 0, doubtful], [1, 2, 3], 4), 0)
    return Sites(
        lots,
        spread(site, -1),
        spread(np.where(site < 0, np.nan, distance), np.nan),
        pd.Series(pd.Categorical.from_codes(match, names), points.index),
        spread(counts, 0),
        table,
    )


def _distinct(xy: FloatArray) -> tuple[FloatArray, IntArray, IntArray]:
    found, position, counts = np.unique(
        xy[:, 0] + 1j * xy[:, 1], return_inverse=True, return_counts=True
    )
    return np.column_stack([found.real, found.imag]), position, counts


def _default_geocodes(counts: IntArray) -> BoolArray:
    tallest = np.sort(counts)[::-1][: MOST_SUSPECTS + 1]
    apart = (tallest[:-1] >= 2 * tallest[1:]) & (tallest[:-1] >= SUSPECT_STACK)
    return counts >= tallest[:-1][apart].min() if apart.any() else counts < 0


def _nearest_lots(
    xy: FloatArray, lots: gpd.GeoSeries, within_m: float
) -> tuple[IntArray, FloatArray, BoolArray]:
    points = shapely.points(xy)
    spot, lot = lots.sindex.query(points, "dwithin", sort=True, distance=within_m)
    apart = shapely.distance(points[spot], lots.to_numpy()[lot])
    nearest = best_per_group(spot, apart)
    site, distance = np.full(len(xy), -1), np.zeros(len(xy))
    site[spot[nearest]], distance[spot[nearest]] = lot[nearest], apart[nearest]
    rivals = apart <= distance[spot] + AMBIGUOUS_M * (distance[spot] > 0)
    return site, distance, np.bincount(spot[rivals], minlength=len(xy)) > 1


def _hot_spots(xy: FloatArray, counts: IntArray, radius_m: float) -> tuple[IntArray, np.ndarray]:
    """Circles round the busiest positions first, each with two or more crashes of its own.

    Unlike chaining neighbours, this cannot swallow a whole shopping street.
    """
    tree, site, left = cKDTree(xy), np.full(len(xy), -1), counts.copy()
    centres: list[int] = []
    around = cKDTree(np.repeat(xy, counts, axis=0)).query_ball_point(
        xy, radius_m, return_length=True
    )
    for seed in np.lexsort((-counts, -around))[: int((around > 1).sum())].tolist():
        if left[seed]:
            near = np.array(tree.query_ball_point(xy[seed], radius_m))
            if left[near].sum() > 1:
                site[near[left[near] > 0]], left[near] = len(centres), 0
                centres.append(seed)
    circles = shapely.buffer(shapely.points(xy[centres]), radius_m * 1.005, quad_segs=8)
    shapes = circles.copy()
    for earlier, later in (
        cKDTree(xy[centres]).query_pairs(2 * radius_m, output_type="ndarray").tolist()
    ):
        shapes[later] = shapes[later].difference(circles[earlier])
    return site, shapes
