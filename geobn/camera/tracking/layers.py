"""The layers of ``geobn track``."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.camera.layers import view_layers
from geobn.camera.tracking.counting import count_traffic
from geobn.camera.tracking.passages import Passages
from geobn.camera.tracking.timeline import Timeline
from geobn.network.graph import HEADING_OVER_M, RoadGraph


def calibration_layers(timeline: Timeline) -> dict[str, gpd.GeoDataFrame]:
    """Every camera's, in the first one's CRS."""
    each = [view_layers(view) for view, _, _ in timeline.cameras()]
    return {
        name: pd.concat([layers[name].to_crs(first.crs) for layers in each], ignore_index=True)
        for name, first in each[0].items()
    }


def trajectory_layer(timeline: Timeline) -> gpd.GeoDataFrame:
    crs, parts = timeline.clips[0].view.ground.user_crs, []
    for view, rows, _ in timeline.cameras():
        xy = rows[["x", "y"]].to_numpy()
        columns = {
            "vehicle_id": rows["name"],
            "time": timeline.times(rows.clock).array,
            "speed": rows.speed.round(3),
            "class": rows["class"].astype("str"),
            "length_m": rows.length_m.round(1),
            "camera_id": pd.Series(view.points.camera_id, rows.index, "str"),
            "trusted": shapely.contains_xy(view.trusted, *xy.T),
        }
        points = shapely.points(view.coordinates(xy))
        layer = gpd.GeoDataFrame(columns, geometry=points, crs=view.ground.user_crs)
        parts.append(layer.to_crs(crs))
    layer = pd.concat(parts).sort_index()
    layer.attrs["geometry_type"] = "Point"
    return layer


def track_layer(timeline: Timeline, trajectories: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One line for each track; its position in the layer is its number in the timeline."""
    rows = timeline.rows
    by_track = rows.assign(trusted=trajectories.trusted).groupby("track")
    first, last = by_track.first(), by_track.last()
    videos = np.array([clip.video.name for clip in timeline.clips])
    metres = by_track.step_m.sum() * first.moving
    columns = {
        "track": first["name"],
        "camera_id": trajectories.camera_id.groupby(rows.track).first(),
        "video": pd.Series(videos[first["clip"]], first.index, "str"),
        "class": first["class"].astype("str"),
        "from_time": timeline.times(first.clock).array,
        "to_time": timeline.times(last.clock).array,
        "moving": first.moving,
        "distance_m": metres.round(1),
        "speed_kmh": (3.6 * metres / (last.clock - first.clock)).round(1),
        "length_m": first.length_m.round(1),
        "trusted_share": by_track.trusted.mean().round(2),
    }
    xy = shapely.get_coordinates(trajectories.geometry.to_numpy())
    lines = shapely.linestrings(xy, indices=rows.track) if len(rows) else []
    layer = gpd.GeoDataFrame(columns, geometry=lines, crs=trajectories.crs).reset_index(drop=True)
    layer.attrs["geometry_type"] = "LineString"
    return layer


def with_entries(
    tracks: gpd.GeoDataFrame, visits: pd.DataFrame, graph: RoadGraph
) -> gpd.GeoDataFrame:
    columns = {}
    for end, keep in (("entry", "first"), ("exit", "last")):
        visit = visits.drop_duplicates("track", keep=keep)
        for name, values in graph.identify(visit.link.to_numpy()).items():
            column = f"{end}_{name.removesuffix('_id')}"
            columns[column] = pd.Series(values, visit.track).convert_dtypes().reindex(tracks.index)
    return tracks.assign(**columns)


def place_ids(camera_id: pd.Series, links: pd.Series, graph: RoadGraph) -> pd.Series:
    """What ``geobn routes`` calls a camera is one direction of one road in a view."""
    named = graph.identify(links.to_numpy())
    endings = [f":{s}{'+' if d > 0 else '-'}" for s, d in zip(*named.values(), strict=True)]
    return camera_id.astype("str") + pd.Series(endings, camera_id.index, "str")


def camera_layer(passages: dict[str, Passages], graph: RoadGraph) -> gpd.GeoDataFrame:
    lines = pd.concat(
        {name: each.line_m for name, each in passages.items()}, names=["view", "link"]
    )
    lines = lines.rename("offset_m").reset_index().astype({"link": np.int64})
    link, offset_m = lines.link.to_numpy(), lines.offset_m.to_numpy()
    heading = graph.links.heading(
        link, offset_m - HEADING_OVER_M / 2, offset_m + HEADING_OVER_M / 2
    )
    columns = {
        "camera_id": place_ids(lines.view, lines.link, graph),
        "view": lines.view.astype("str"),
        **graph.identify(link),
        "bearing": np.degrees(heading).round() % 360,
    }
    points = graph.links.at(graph.links.station(link, offset_m), graph.links.coordinates)
    return graph.layer(columns, shapely.points(points), "Point")


def traffic_layer(
    timeline: Timeline, passages: dict[str, Passages], graph: RoadGraph, interval_s: float
) -> gpd.GeoDataFrame:
    parts = [
        count_traffic(passages[name], recorded, graph, interval_s).assign(camera_id=name)
        for view, _, recorded in timeline.cameras()
        for name in [view.points.camera_id]
    ]
    counts = pd.concat(parts, ignore_index=True)
    link = counts.pop("link").to_numpy()
    for column in ("time", "to_time"):
        counts[column] = timeline.times(counts[column])
    geometry = graph.segments.geometry.to_numpy()[link // 2]
    return graph.layer(graph.identify(link) | dict(counts), geometry, "LineString")


def sighting_table(
    timeline: Timeline,
    tracks: pd.DataFrame,
    visits: pd.DataFrame,
    vehicle_of: pd.Series,
    graph: RoadGraph,
) -> pd.DataFrame:
    named = visits[visits.track.isin(vehicle_of.index)].sort_values("clock", kind="stable")
    columns = {
        "vehicle_id": named.track.map(vehicle_of),
        "camera_id": place_ids(named.track.map(tracks.camera_id), named.link, graph),
        "time": timeline.times(named.clock).array,
        "track": named.track.map(tracks.track),
    }
    return pd.DataFrame(columns | graph.identify(named.link.to_numpy())).reset_index(drop=True)
