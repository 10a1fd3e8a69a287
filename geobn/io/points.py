"""Positions from a layer's geometry or from a pair of columns."""

from typing import Any

import geopandas as gpd
import numpy as np

from geobn.arrays import FloatArray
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


def read_coordinates(table: Table, *, chosen: bool = False) -> tuple[FloatArray, Any]:
    """Each row's x and y, and the CRS that the table itself gives them, if any.

    Rows without a position are rejected. With ``chosen``, the user named the x and y columns, and
    they come first.
    """
    degrees = "lon" in table and "lat" in table
    if table.geometry is not None and not table.geometry.isna().all() and not chosen:
        xy, crs = table.geometry.representative_point().bounds.to_numpy()[:, :2], table.geometry.crs
    else:
        if "x" in table and "y" in table and (chosen or not degrees):
            roles = "x", "y"
            degrees = bool(
                LONGITUDE.find([table.labels["x"]]) and LATITUDE.find([table.labels["y"]])
            )
        elif degrees:
            roles = "lon", "lat"
        else:
            absent = LATITUDE if "lon" in table or "x" in table else LONGITUDE
            raise absent.missing(table.name, [])
        xy = np.column_stack([table.numbers(role, decimal=True) for role in roles])
        crs = 4326 if degrees else None
    table.reject(~np.isfinite(xy[:, 0] + xy[:, 1]), "no readable position", unreadable=True)
    table.require_some("Coordinates must be decimal numbers.")
    return xy, crs


def read_points(table: Table, crs: str | None, *, chosen: bool = False) -> gpd.GeoSeries:
    """As `read_coordinates`, as points in their own CRS or else the user's."""
    xy, own = read_coordinates(table, chosen=chosen)
    return with_crs(gpd.GeoSeries.from_xy(*xy.T, crs=own), crs, table.name)
