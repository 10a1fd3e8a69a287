"""What the cameras see."""

from typing import Any

import numpy as np
import shapely

from geobn.io.layers import list_layers, with_crs
from geobn.io.reader import read_table
from geobn.io.sources import LAYER_MARK, existing_file, is_path, split_layer
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.routes.coverage.options import CoverageOptions
from geobn.routes.options import CAMERA_NAMES
from geobn.routes.survey import Survey

# The layer that `geobn camera` and `geobn track` write.
OWN_LAYER = "footprint"


def read_footprints(survey: Survey, cameras: Source, options: CoverageOptions) -> Any:
    """Polygons in the graph's metres."""
    source = options.footprints
    if source is None and OWN_LAYER in _layers_of(cameras):
        source = f"{split_layer(cameras)[0]}{LAYER_MARK}{OWN_LAYER}"
    if source is None:
        return _polygons(survey.cameras.table, survey, options)
    columns = [Column("camera_id", CAMERA_NAMES)]
    table = read_table(source, OWN_LAYER, columns, encoding=options.encoding, shape="Polygon")
    table.reject(~_is_polygon(table), "not a polygon")
    table.require_some("Footprints must be a polygon layer.")
    shapes, near = _polygons(table, survey, options), np.zeros(len(table), bool)
    near[np.flatnonzero(table.kept)[survey.graph.lines.tree.query(shapes, "intersects")[0]]] = True
    shapes = shapes[near[table.kept]]
    table.reject(~near, "covers no road")
    if options.footprints is not None:
        table.require_some("Check that they cover the same place as the roads, and their CRS.")
    survey.tables.append(table)
    return shapes


def camera_source(cameras: Source) -> Source:
    """A calibration's only points are its control points, so its footprint stands for it."""
    layers = _layers_of(cameras)
    if {OWN_LAYER, "control_points"} <= layers and "cameras" not in layers:
        return f"{split_layer(cameras)[0]}{LAYER_MARK}{split_layer(cameras)[1] or OWN_LAYER}"
    return cameras


def _layers_of(source: Source) -> set[str]:
    if not is_path(source) or split_layer(source)[0].suffix.lower() != ".gpkg":
        return set()
    return set(list_layers(existing_file(source)[0]))


def _is_polygon(table: Table) -> Any:
    if table.geometry is None:
        return np.zeros(len(table), bool)
    shapes = table.geometry.to_numpy()
    return (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)


def _polygons(table: Table, survey: Survey, options: CoverageOptions) -> Any:
    if table.geometry is None or not (rows := _is_polygon(table) & table.kept).any():
        return np.empty(0, object)
    placed = with_crs(table.geometry[rows], options.crs, table.name).force_2d()
    shapes = placed.to_crs(survey.graph.ground.crs).to_numpy()
    shapes = shapely.transform(shapes, lambda xy: np.nan_to_num(xy).clip(-1e9, 1e9))
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)
