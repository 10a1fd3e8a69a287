"""Positions from a layer's geometry or from a pair of columns."""

import geopandas as gpd
import numpy as np

from geobn.io.layers import with_crs
from geobn.io.table import Column, Table

LONGITUDE = Column("lon", "lon longitude long lng 经度", "x_column")
LATITUDE = Column("lat", "lat latitude 纬度", "y_column")


def position_columns(x: str | None, y: str | None) -> list[Column]:
    """The columns that `read_points` needs, given the names that the user chose."""
    return [
        LONGITUDE,
        LATITUDE,
        Column("x", "x easting east x_coord xcoord point_x", "x_column", x),
        Column("y", "y northing north y_coord ycoord point_y", "y_column", y),
    ]


def read_points(table: Table, crs: str | None, *, chosen: bool = False) -> gpd.GeoSeries:
    """Each row's position. Rows without one are rejected.

    With ``chosen``, the user named the x and y columns, and they come first.
    """
    degrees = "lon" in table and "lat" in table
    if table.geometry is not None and not table.geometry.isna().all() and not chosen:
        points = table.geometry.representative_point()
    elif "x" in table and "y" in table and (chosen or not degrees):
        x, y = table.numbers("x", decimal=True), table.numbers("y", decimal=True)
        named_degrees = LONGITUDE.find([table.labels["x"]]) and LATITUDE.find([table.labels["y"]])
        points = gpd.GeoSeries.from_xy(x, y, crs=4326 if named_degrees else None)
    elif degrees:
        x, y = table.numbers("lon", decimal=True), table.numbers("lat", decimal=True)
        points = gpd.GeoSeries.from_xy(x, y, crs=4326)
    else:
        absent = LATITUDE if "lon" in table or "x" in table else LONGITUDE
        raise absent.missing(table.name, [])
    x, y = points.bounds.to_numpy()[:, :2].T
    table.reject(~np.isfinite(x + y), "no readable position", unreadable=True)
    table.require_some("Coordinates must be decimal numbers.")
    return with_crs(points, crs, table.name).reset_index(drop=True)
