"""Places known both in the frame and on the map."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.camera.options import CameraOptions, lens_parameters
from geobn.errors import InputError
from geobn.io import layers
from geobn.io.points import position_columns, read_points
from geobn.io.reader import read_table
from geobn.io.sources import LAYER_MARK, existing_file, is_path
from geobn.io.table import Column, Table
from geobn.jobs import Source
from geobn.results.result import Result

MAX_POINTS = 500
_PIXEL = "pixel_{0} source_{0} {0}_px {0}_pixel p{0} image_{0} img_{0} {0}_image frame_{0} {1} {0}"
_MAP = "map_{0} world_{0} ground_{0} utm_{0} {0}_map {0}_utm {0}_m {1}"


@dataclass(frozen=True)
class ControlPoints:
    ids: list[str]
    pixels: FloatArray
    places: gpd.GeoSeries
    #: The frame's width and height.
    size: tuple[int, int]
    table: Table
    #: From the options, or else from the saved calibration.
    camera_id: str
    lens: str
    keep_blunders: bool


def read_control_points(
    source: Source, size: tuple[int, int], camera_id: str, options: CameraOptions
) -> ControlPoints:
    """``camera_id`` is used unless the options or a saved calibration give one."""
    table, crs, saved = _read(source, options)
    if len(table) > MAX_POINTS:
        raise InputError(f"{table.name}: it has over {MAX_POINTS} points. A few dozen are plenty.")
    off = table.words("enable").isin(["0", "false", "no"]).to_numpy()
    table.reject(off, "switched off")
    pixels = np.column_stack([table.numbers(f"pixel_{axis}", decimal=True) for axis in "xy"])
    table.reject(np.isnan(pixels.sum(axis=1)), "no readable pixel", unreadable=True)
    places = read_points(table, crs, chosen=bool(options.x_column or options.y_column))
    # A repeat would vouch for its twin when that is left out.
    both = pd.DataFrame(pixels).assign(place=places.to_wkb(), kept=table.kept)
    table.reject(both.duplicated().to_numpy(), "repeats an earlier row")
    if table.kept.sum() < 4:
        raise InputError(
            f"{table.name}: it has {table.kept.sum()} usable control points. A view needs at "
            "least four, and six or more to be checked."
        )
    # The Georeferencer counts rows upwards from the top edge.
    if np.median(pixels[table.kept, 1]) < 0:
        pixels[:, 1] *= -1
    scale = _scale(saved.get("frame_size", size), size, table.name)
    pixels *= scale
    for axis, role in enumerate(("pixel_x", "pixel_y")):
        table.refuse(
            np.abs(pixels[:, axis] / size[axis] - 0.5) > 0.51,
            role,
            f"is outside the frame of {size[0]} x {size[1]} pixels. Were the points picked on a "
            "frame of another size?",
        )
    lens = options.lens
    if lens == "auto" and saved:
        given = lens_parameters(lens := saved["lens_option"])
        lens = ",".join(map(str, [*(scale * each for each in given[:4]), *given[4:]])) or lens
    order = pd.Series(np.arange(1, len(table) + 1), table.frame.index).astype("str")
    ids = table.text("point_id").mask(lambda text: text == "", order)
    return ControlPoints(
        ids[table.kept].tolist(),
        pixels[table.kept],
        places[table.kept].reset_index(drop=True),
        size,
        table,
        str(options.camera_id or saved.get("camera_id", camera_id)),
        lens,
        options.keep_blunders or saved.get("keep_blunders", False),
    )


def _scale(saved: tuple[int, int], size: tuple[int, int], name: str) -> float:
    """A saved calibration also serves the same view at another resolution."""
    across, down = np.divide(size, saved)
    if abs(across / down - 1) > 0.005:
        raise InputError(
            f"{name}: it was made for a frame of {saved[0]} x {saved[1]} pixels, and this one is "
            f"{size[0]} x {size[1]}. Calibrate this view with geobn camera."
        )
    return float(across)


def _read(source: Source, options: CameraOptions) -> tuple[Table, str | None, dict[str, Any]]:
    """The table, the CRS of its coordinates, and what a saved calibration adds."""
    name, crs, saved, lines_above = "points", options.crs, {}, 0
    if isinstance(source, Result) and source.model and "control_points" in source.layers:
        source, saved = source.control_points, _only_camera(source.model, name)
    elif is_path(source):
        path, layer = existing_file(source)
        if path.suffix.lower() == ".points":
            source, stated, lines_above = _georeferencer(path)
            name, crs = path.name, stated or crs
        elif path.suffix.lower() == ".otrfpts":
            name, source = path.name, _opentrafficcam(path)
        elif layer in (None, "control_points") and (saved := _saved(path)):
            source = f"{path}{LAYER_MARK}control_points"
    lon, lat, x, y = position_columns(options.x_column, options.y_column)
    columns = [
        Column(
            "pixel_x",
            _PIXEL.format("x", "u col column"),
            "pixel_x_column",
            options.pixel_x_column,
            True,
        ),
        Column(
            "pixel_y",
            _PIXEL.format("y", "v row line"),
            "pixel_y_column",
            options.pixel_y_column,
            True,
        ),
        lon,
        lat,
        replace(x, names=_MAP.format("x", f"easting {x.names}")),
        replace(y, names=_MAP.format("y", f"northing {y.names}")),
        Column("point_id", "point_id id point name label gcp"),
        Column("enable", "enable enabled"),
    ]
    table = read_table(source, name, columns, encoding=options.encoding, shape="Point")
    table.frame.index += lines_above
    # Plain x and y are pixels only if something else gives the place.
    placed = "lon" in table or table.geometry is not None
    if table.labels["pixel_x"] == table.labels.get("x") and not placed:
        raise InputError(
            f"{table.name}: each point needs both its pixel and its place. Head the columns "
            '"pixel_x", "pixel_y", "x" and "y", or name them with --pixel-x-column and --x-column.'
        )
    return table, crs, saved


def _georeferencer(path: Path) -> tuple[pd.DataFrame, str | None, int]:
    """The rows, the CRS that newer files state, and the number of lines above the first row."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    header = next((n for n, line in enumerate(lines) if line.lower().startswith("mapx")), None)
    stated = [line[5:].strip() for line in lines[:header] if line.startswith("#CRS:")]
    try:
        if header is None:
            raise ValueError("no mapX column")
        body = io.StringIO("\n".join(lines[header:]).rstrip())
        rows = pd.read_csv(
            body, sep=None, engine="python", dtype=str, index_col=False, skip_blank_lines=False
        )
    except ValueError as error:
        raise InputError(
            f"{path.name}: it is not a Georeferencer file ({error}). Save the points again."
        ) from error
    return rows, stated[0] if stated else None, header + 1


def _opentrafficcam(path: Path) -> gpd.GeoDataFrame:
    try:
        rows = pd.DataFrame.from_dict(json.loads(path.read_bytes()), orient="index")
        ((zone, hemisphere),) = set(zip(rows.zone_utm, rows.hemisphere, strict=True))
        crs = layers.parse_crs(f"EPSG:{(32600 if hemisphere == 'N' else 32700) + int(zone)}")
        # Despite their names, these are the easting and northing.
        places = gpd.points_from_xy(rows.lon_utm, rows.lat_utm, crs=crs)
        return gpd.GeoDataFrame(rows[["x_px", "y_px"]].rename_axis("id"), geometry=places)
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name}: it does not hold OpenTrafficCam reference points in one UTM zone. "
            "Save them again, or give a table."
        ) from error


def _saved(path: Path) -> dict[str, Any]:
    """The calibration in a GeoPackage that geobn wrote for one camera."""
    if path.suffix.lower() != ".gpkg" or {"control_points", "model"} - set(
        layers.list_layers(path)
    ):
        return {}
    return _only_camera(json.loads(layers.read_layer(path, "model").json[0]), path.name)


def _only_camera(model: dict[str, Any], name: str) -> dict[str, Any]:
    if len(cameras := model["cameras"]) > 1:
        raise InputError(f"{name}: it holds {len(cameras)} cameras. Give one camera's points.")
    return cameras[0]
