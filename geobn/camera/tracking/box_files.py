"""Reading boxes that another tool made."""

import bz2
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from geobn.arrays import FloatArray
from geobn.camera.tracking.boxes import from_centres, road_user
from geobn.errors import InputError
from geobn.io import cells
from geobn.io.reader import HEADER_SEARCH_ROWS, read_table
from geobn.io.sources import existing_file, is_path
from geobn.io.table import Column, Table
from geobn.jobs import Source

COLUMNS = [
    Column("frame", "frame frame_id frame_number frame_no frame_index frame_idx"),
    Column("seconds", "seconds time_s time timestamp t"),
    Column("track", "track track_id tracker_id vehicle_id object_id id"),
    Column("left", "left bb_left x1 x_min xtl bbox_left bbox_x x"),
    Column("top", "top bb_top y1 y_min ytl bbox_top bbox_y y"),
    Column("right", "right x2 x_max xbr"),
    Column("bottom", "bottom y2 y_max ybr"),
    Column("centre_x", "centre_x center_x x_centre x_center cx xc"),
    Column("centre_y", "centre_y center_y y_centre y_center cy yc"),
    Column("width", "width w bb_width bbox_width bbox_w"),
    Column("height", "height h bb_height bbox_height bbox_h"),
    Column("class", "class_name class label type category"),
]
_MOT = dict(enumerate(["frame", "track", "left", "top", "width", "height"]))
# Its seventh to tenth columns are the box once stabilised, and its classes are numbered.
_GEOTRAX = {0: "frame", 1: "track"} | dict(enumerate(["cx", "cy", "w", "h", "class"], 6))
_GEOTRAX_CLASSES = {"0": "car", "1": "bus", "2": "truck", "3": "motorcycle"}


@dataclass(frozen=True)
class BoxFile:
    table: Table
    #: Left, top, right and bottom for every row of the table.
    edges: FloatArray
    #: The frame rate that the file states.
    fps: float | None = None
    stabilised: bool = False


def read_boxes(source: Source, size: tuple[int, int], encoding: str | None) -> BoxFile:
    name, fps, stabilised = "tracks", None, False
    if is_path(source):
        path = existing_file(source)[0]
        if path.suffix.lower() == ".ottrk":
            name, (source, fps) = path.name, _opentrafficcam(path)
        elif cells.is_text(path) and (bare := _without_header(path, encoding)) is not None:
            name, source, stabilised = path.name, bare, "cx" in bare
    table = read_table(source, name, COLUMNS, encoding=encoding)
    if name != "tracks":
        table.frame.index = source.index
    if fps:
        table.reject(table.text("class").map(road_user).isna().to_numpy(), "not a road user")
    if "frame" not in table and "seconds" not in table:
        raise COLUMNS[0].missing(table.name, [])
    edges = _edges(table)
    sides = edges[:, 2:] - edges[:, :2]
    table.reject(~(sides.min(axis=1) > 0), "no readable box", unreadable=True)
    table.require_some("Boxes are numbers of pixels from the frame's top left corner.")
    if edges[table.kept].max() <= 1.5:
        edges *= size * 2
    outside = np.hstack([edges[:, :2] - size, -edges[:, 2:]]).max(axis=1) > 0
    if outside[table.kept].mean() > 0.1:
        raise InputError(
            f"{table.name}: many boxes lie outside the frame of {size[0]} x {size[1]} pixels. Were "
            "they found in a video of another size?"
        )
    return BoxFile(table, edges, fps, stabilised)


def _edges(table: Table) -> FloatArray:
    def columns(roles: str) -> FloatArray | None:
        if not all(role in table for role in roles.split()):
            return None
        return np.column_stack([table.numbers(role, decimal=True) for role in roles.split()])

    if (found := columns("left top right bottom")) is not None:
        return found
    if (found := columns("centre_x centre_y width height")) is not None:
        return from_centres(found)
    if (found := columns("left top width height")) is not None:
        return np.hstack([found[:, :2], found[:, :2] + found[:, 2:]])
    raise InputError(
        f"{table.name}: it has no boxes. Head four columns left, top, width and height; or left, "
        "top, right and bottom; or centre_x, centre_y, width and height."
    )


def _without_header(path: Path, encoding: str | None) -> pd.DataFrame | None:
    """MOT or Geo-trax text under headings, or None if the file has a header."""
    grid = cells.read_text(path, encoding)
    rows = grid.cells[grid.cells.ne("").any(axis=1)]
    if rows[1].eq("").all():
        rows = rows[0].str.split(expand=True).fillna("")
    top = rows.head(HEADER_SEARCH_ROWS)
    numbers = top.apply(lambda column: column.str.fullmatch(r"[-+]?\d[\d.,e+-]*")).sum(axis=1)
    headed = any(column.find(row) for row in top.to_numpy().tolist() for column in COLUMNS[:2])
    if headed or numbers.max() < 4:
        return None
    rows = rows.loc[(numbers >= 4).idxmax() :]
    width = int(top.loc[numbers.idxmax()].ne("").sum())
    if grid.unterminated and rows.iloc[-1, width - 1] == "":
        raise InputError(
            f"{path.name}: it ends in the middle of row {rows.index[-1]}, so it seems cut off."
        )
    if width in (12, 14):
        named = rows[list(_GEOTRAX)].rename(columns=_GEOTRAX)
        return named.assign(**{"class": named["class"].replace(_GEOTRAX_CLASSES)})
    if 6 <= width <= 10:
        return rows[list(_MOT)].rename(columns=_MOT)
    raise InputError(
        f"{path.name}: it has {width} columns and no header, so is not MOT text. Head them "
        "frame, track, left, top, width and height."
    )


def _opentrafficcam(path: Path) -> tuple[pd.DataFrame, float]:
    try:
        with (bz2.open if path.read_bytes()[:3] == b"BZh" else open)(path, "rb") as file:
            content = json.loads(file.read(cells.MAX_TEXT_BYTES))
        rows = pd.DataFrame(content["data"]["detections"])
        rows = rows[["frame", "track-id", "x", "y", "w", "h", "class"]]
        video = content["metadata"]["video"]
        # The first version of the format gave centres, and later ones the top left corner.
        if content["metadata"]["otdet_version"] == "1.0":
            rows = rows.rename(columns={"x": "cx", "y": "cy"})
        return rows.set_axis(rows.index + 1), float(
            video.get("actual_fps") or video["recorded_fps"]
        )
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path.name}: it is damaged, cut off, or holds no OpenTrafficCam tracks."
        ) from error
