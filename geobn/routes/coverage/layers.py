"""Coverage as the layers that a planner opens."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from geobn.arrays import BoolArray, FloatArray, IntArray, best_per_group, totals
from geobn.network.graph import HEADING_OVER_M, RoadGraph
from geobn.routes.cameras import COMPASS
from geobn.routes.coverage import zones
from geobn.routes.coverage.draws import Draws
from geobn.routes.coverage.zones import Pieces


def in_users_crs(graph: RoadGraph, shapes: Any) -> Any:
    return gpd.GeoSeries(shapes, crs=graph.ground.crs).to_crs(graph.segments.crs).to_numpy()


def zone_layers(
    graph: RoadGraph,
    pieces: Pieces,
    draws: Draws,
    plausible: BoolArray,
    footprints: Any,
    width_m: float,
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """The zones by rank, and their roads."""

    def on_pieces(of_link: FloatArray) -> FloatArray:
        return of_link.reshape(-1, 2).sum(axis=1)[pieces.segment]

    vehicles, wrong = (on_pieces(draws.vehicles @ each) for each in (draws.driven, draws.wrong))
    observed = (on_pieces(plausible.astype(float)) > 0) | (vehicles >= 0.5)
    length_m, names = pieces.length_m, graph.segments.name.array[pieces.segment]
    zone = zones.zones_of(pieces, wrong * length_m, width_m)
    count = zone.max(initial=-1) + 1
    places = np.append(2 * pieces.segment, 2 * pieces.segment + 1), np.tile(zone, 2)
    inside = sparse.csr_array((np.ones(len(places[0]), np.float32), places), (draws.links, count))
    crosses, strays = draws.driven @ inside > 0, draws.wrong @ inside > 0
    known = totals(zone, observed, count) > 0
    measures = {
        "uncertain_vehicles": draws.vehicles @ (crosses * strays),
        "vehicles": draws.vehicles @ crosses,
        "wrong_km": totals(zone, wrong * length_m, count) / 1000,
    }
    road_km = totals(zone, length_m, count) / 1000
    order = np.lexsort((-road_km, -measures["vehicles"], -measures["uncertain_vehicles"], ~known))
    weight = (wrong + 1e-6 * vehicles + 1e-12) * length_m * np.asarray(names != "")
    columns = {
        "rank": np.arange(1, count + 1),
        "main_road": names[best_per_group(zone, -weight)][order],
        "observed": known[order],
        **{name: np.where(known, each, np.nan)[order] for name, each in measures.items()},
        "road_km": road_km[order].round(3),
    }
    outlines = in_users_crs(graph, zones.outlines(pieces, zone, footprints)[order])
    roads = {
        "segment_id": graph.identify(2 * pieces.segment)["segment_id"],
        "name": names,
        "zone": np.argsort(order)[zone] + 1,
        "vehicles": np.where(observed, vehicles, np.nan),
        "wrong_vehicles": np.where(observed, wrong, np.nan),
        "length_m": length_m.round(2),
    }
    return (
        graph.layer(columns, outlines, "MultiPolygon"),
        graph.layer(roads, in_users_crs(graph, pieces.shapes), "LineString"),
    )


def proposal_layer(
    graph: RoadGraph,
    pieces: Pieces,
    draws: Draws,
    proposals: list[tuple[int, float]],
    wrong_km: float,
    taken_ids: pd.Index,
) -> gpd.GeoDataFrame:
    """Each stands in the middle of its road's longest unwatched stretch."""
    link: IntArray = np.array([each for each, _ in proposals], np.int64)
    gain_km = np.array([each for _, each in proposals]) / 1000
    longest = best_per_group(pieces.segment, -pieces.length_m)
    stretch = pieces.shapes[longest[np.searchsorted(pieces.segment[longest], link // 2)]]
    spots = shapely.line_interpolate_point(stretch, 0.5, normalized=True)
    along_m = shapely.line_locate_point(graph.lines.shapes[link // 2], spots)
    half_m = HEADING_OVER_M / 2
    heading = graph.lines.heading(link // 2, along_m - half_m, along_m + half_m)
    bearing = (np.degrees(heading) + 180 * (link % 2)).round(1) % 360
    lon, lat = graph.ground.to_crs(shapely.get_coordinates(spots), 4326).T
    ids = (f"new {number}" for number in range(1, len(link) + len(taken_ids) + 1))
    columns = {
        "rank": np.arange(1, len(link) + 1),
        "camera_id": pd.array([each for each in ids if each not in taken_ids][: len(link)], "str"),
        "gain": gain_km,
        "gain_share": gain_km / (wrong_km or np.nan),
        "total_share": gain_km.cumsum() / (wrong_km or np.nan),
        "bearing": bearing,
        "heading_to": pd.Index(COMPASS).str.upper()[(bearing / 22.5).round().astype(int) % 16],
        **graph.identify(link),
        "name": graph.segments.name.array[link // 2],
        "vehicles": (draws.vehicles @ draws.driven)[link],
        "lon": np.round(lon, 7),
        "lat": np.round(lat, 7),
    }
    return graph.layer(columns, in_users_crs(graph, spots), "Point")
