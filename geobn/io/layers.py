"""GIS files through GDAL, and their coordinate systems."""

import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
from pyogrio.errors import DataLayerError, DataSourceError

from geobn.errors import InputError
from geobn.io.sources import zipped_names

MAX_FEATURES = 30_000_000


def _dataset(path: Path) -> str | Path:
    """GDAL looks only at the top of an archive, while people zip the folder that holds a map."""
    folders = sorted({str(n.parent) for n in zipped_names(path) if n.suffix.lower() == ".shp"})
    if len(folders) > 1:
        raise InputError(
            f"{path.name}: it has Shapefiles in several folders. Unpack it, and name one."
        )
    return (
        f"/vsizip/{path.resolve().as_posix()}/{folders[0]}" if folders not in ([], ["."]) else path
    )


def list_layers(path: Path) -> dict[str, str | None]:
    """Each layer's name and geometry type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return dict(pyogrio.list_layers(_dataset(path)).tolist())
    except (DataSourceError, DataLayerError) as error:
        raise _unreadable(path) from error


def field_names(path: Path, layer: str) -> list[str]:
    return list(pyogrio.read_info(_dataset(path), layer=layer)["fields"])


def read_layer(path: Path, layer: str, encoding: str | None = None) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore"):
            info = pyogrio.read_info(_dataset(path), layer=layer)
            if info["features"] > MAX_FEATURES:
                raise InputError(f"{path.name}: it has over {MAX_FEATURES:,} features. Clip it.")
            frame = pyogrio.read_dataframe(
                _dataset(path),
                layer=layer,
                # Other formats state their encoding.
                encoding=encoding if info["driver"] == "ESRI Shapefile" else None,
                fid_as_index=True,
                datetime_as_string=True,
                on_invalid="ignore",
            )
    except (DataSourceError, DataLayerError, UnicodeError) as error:
        raise _unreadable(path) from error
    if info["driver"] == "ESRI Shapefile" and _shapes_cut_off(path):
        raise _unreadable(path)
    # A GeoPackage's key is not among its fields, yet is often the id that its owner knows.
    if info["fid_column"] and info["fid_column"] not in frame:
        frame[info["fid_column"]] = frame.index
    return frame.reset_index(drop=True)


def _shapes_cut_off(path: Path) -> bool:
    """GDAL gives a cut-off .shp empty shapes without a word, so compare its stated length."""
    if path.suffix.lower() != ".shp":
        return False
    with path.open("rb") as file:
        return path.stat().st_size < 2 * int.from_bytes(file.read(28)[24:])


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path.name}: it is damaged, cut off, or not a table or map that can be read. "
        "Export it again as CSV, Excel, GeoPackage, GeoJSON or a Shapefile with all its parts."
    )


def parse_crs(crs: str) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f'--crs: "{crs}" is not a CRS. Give one such as EPSG:27700.') from error


def lacks_crs(geometry: gpd.GeoSeries) -> bool:
    own = geometry.crs
    # A GeoPackage without a CRS reads back with a placeholder.
    return own is None or own.geodetic_crs is None or own.name.lower().startswith("undefined")


def with_crs(geometry: gpd.GeoSeries, crs: str | None, name: str) -> gpd.GeoSeries:
    """Give geometry its own CRS or else the user's, checked against the coordinates."""
    if lacks_crs(geometry):
        if crs is None:
            raise InputError(f"{name}: it has no CRS. Name one with --crs, such as EPSG:27700.")
        geometry = geometry.set_crs(parse_crs(crs), allow_override=True)
    x, y = np.abs(geometry.bounds.to_numpy()[:, :2]).T
    if geometry.crs.is_geographic and ((x > 360) | (y > 90)).mean() > 0.5:
        if (x <= 90).mean() > 0.5 and (y <= 180).mean() > 0.5:
            raise InputError(f"{name}: latitudes are over 90. Are longitude and latitude swapped?")
        if crs is None or parse_crs(crs).is_geographic:
            raise InputError(f"{name}: its coordinates are not degrees. Name their CRS with --crs.")
        # GeoJSON claims to be in degrees whatever it holds.
        geometry = geometry.set_crs(parse_crs(crs), allow_override=True)
    return geometry
