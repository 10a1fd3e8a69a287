"""From trajectories to attempts on pieces of road."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geobn.arrays import FloatArray
from geobn.errors import InputError
from geobn.io.layers import lacks_crs
from geobn.io.osm import is_osm
from geobn.io.reader import read_table
from geobn.io.sources import is_path, split_layer
from geobn.io.times import Clock
from geobn.jobs import Progress, portion
from geobn.lanes.conflicts import mark_conflicts
from geobn.lanes.formats import Samples
from geobn.lanes.manoeuvres import find_attempts
from geobn.lanes.options import LaneOptions
from geobn.lanes.pieces import Driving, locate
from geobn.lanes.placing import Traffic, place_tracks
from geobn.lanes.sites import Sites
from geobn.lanes.surroundings import Surroundings, start_variables
from geobn.lanes.survey import read_survey
from geobn.network.job import build_network
from geobn.network.result import Network


@dataclass(frozen=True)
class Extraction:
    traffic: Traffic
    sites: Sites
    clock: Clock
    #: In order of time, with their variables and conflicts.
    attempts: pd.DataFrame
    driving: Driving
    roads: Network | None
    summary: dict[str, object]


def extract(samples: Samples, options: LaneOptions, progress: Progress) -> Extraction:
    progress(0.0, "Smoothing the tracks")
    survey = read_survey(samples, options)
    roads = None
    if options.roads is not None:
        roads = _roads(options, survey.sites, samples.table.name, portion(progress, 0.3, 0.4))
    progress(0.4, "Finding the lanes")
    traffic, sites, clock = place_tracks(survey), survey.sites, survey.clock
    summary = {
        "format": survey.format,
        "samples": len(traffic.run),
        "tracks": len(survey.vehicles),
        "noise_m": round(survey.tracks.noise_m, 3),
        "smoothing_s": survey.tracks.smoothing_s,
        "lanes_from": "tracks" if survey.lane_id is None else "lane ids",
        "local_coordinates": sites.crs is None,
    }
    del survey  # Its samples are as large as the traffic's.

    progress(0.7, "Finding the attempts")
    attempts = find_attempts(traffic, options.trigger)
    summary["trigger"] = attempts.attrs.pop("trigger")
    attempts = attempts.sort_values("time_s", kind="stable", ignore_index=True)
    surroundings = Surroundings(traffic)
    attempts = attempts.join(
        [
            traffic.vehicles[["vehicle_id", "scene", "group"]]
            .iloc[attempts.run]
            .reset_index(drop=True),
            start_variables(surroundings, attempts),
            mark_conflicts(surroundings, attempts, options),
        ]
    )
    progress(0.9, "Measuring the distance driven")
    graph = roads.graph if roads else None
    driving = locate(traffic, attempts["sample"].to_numpy(), sites, graph, options.piece_m)
    return Extraction(traffic, sites, clock, attempts, driving, roads, summary)


def _roads(options: LaneOptions, sites: Sites, name: str, progress: Progress) -> Network:
    if sites.crs is not None:
        return build_network(options.roads, options, progress)
    source = options.roads
    if isinstance(source, pd.DataFrame) or (is_path(source) and not is_osm(split_layer(source)[0])):
        lines = read_table(source, "roads", [], encoding=options.encoding, shape="Line").geometry
        if lines is not None and lacks_crs(lines):
            # Any flat map will do for two layers in the same local metres.
            x, y = lines.total_bounds[:2].round()
            return build_network(
                source, replace(options, crs=f"+proj=tmerc +x_0={x} +y_0={y}"), progress
            )
    raise InputError(
        f"{name}: it has no CRS, so it cannot be laid on the roads. Name one with --crs, or leave "
        "out --roads."
    )


def attempt_layer(found: Extraction, attempts: pd.DataFrame) -> gpd.GeoDataFrame:
    sample, traffic = attempts["sample"].to_numpy(), found.traffic
    working = traffic.guides.point(traffic.s[sample], traffic.d[sample])
    piece = found.driving.attempt_piece
    first = pd.DataFrame(
        {
            "vehicle_id": attempts.vehicle_id.astype("str"),
            "scene": attempts.scene.astype("str"),
            "time": found.clock.restore(attempts.time_s.to_numpy()),
            "start_time": found.clock.restore(attempts.start_s.to_numpy()),
            "side": pd.array(np.where(attempts.left, "left", "right"), "str"),
            "piece_id": pd.Series(piece + 1, dtype="Int64").where(piece >= 0),
        }
    )
    inner = ["run", "sample", "start_s", "time_s", "origin", "target", "left", "group", *first]
    layer = gpd.GeoDataFrame(
        first.join(attempts.drop(columns=inner, errors="ignore")).astype({"outcome": "str"}),
        geometry=shapely.points(found.sites.restore(working)),
        crs=found.sites.crs,
    )
    layer.attrs["geometry_type"] = "Point"
    layer = with_sites(layer, found.sites, working)
    return layer if traffic.vehicles.scene.nunique() > 1 else layer.drop(columns="scene")


def with_sites(layer: gpd.GeoDataFrame, sites: Sites, xy: FloatArray) -> gpd.GeoDataFrame:
    """Number the sites, where there are several."""
    return layer.assign(site=sites.of(xy) + 1) if sites.several else layer


def lane_layer(found: Extraction) -> gpd.GeoDataFrame:
    """The centre of each lane, for checking against an aerial picture."""
    layout, order = found.traffic.layout, found.traffic.layout.by_lane
    xy = found.traffic.guides.beside(layout.station[order], layout.centre_m[order])
    lines = shapely.linestrings(found.sites.restore(xy), indices=layout.lane[order])
    columns = {"lane_id": np.arange(1, len(lines) + 1), "kind": "lane"}
    layer = gpd.GeoDataFrame(columns, geometry=lines, crs=found.sites.crs)
    return with_sites(layer, found.sites, xy[np.diff(layout.lane[order], prepend=-1) != 0])


def piece_layer(found: Extraction) -> gpd.GeoDataFrame:
    pieces = found.driving.pieces
    starts = np.repeat(pieces.lines.xy[np.repeat(pieces.lines.first, 2)], pieces.counts, axis=0)
    return pieces.layer() if found.roads else with_sites(pieces.layer(), found.sites, starts)
