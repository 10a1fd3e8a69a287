"""Calibrating a camera point by point, without writing a result."""

import base64
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import pandas as pd
import shapely

from geobn.camera.control_points import read_control_points
from geobn.camera.job import project_camera
from geobn.camera.options import CameraOptions
from geobn.camera.video import Image, first_frame
from geobn.io.sources import existing_file

DRAPE_SIDE = 900


def _frame(image: str) -> Image:
    return _read(image, existing_file(image)[0].stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _read(image: str, version: int) -> Image:
    return first_frame(image)


def frame(image: str) -> str:
    """The frame as the toolkit sees it, turned upright, as a PNG in base 64."""
    return base64.b64encode(cv2.imencode(".png", _frame(image))[1].tobytes()).decode()


def read_points(image: str, source: str, crs: str | None) -> dict[str, Any]:
    height, width = _frame(image).shape[:2]
    points = read_control_points(source, (width, height), Path(image).stem, CameraOptions(crs=crs))
    places = shapely.get_coordinates(points.places.to_numpy())
    return {
        "points": [
            {"id": name, "pixel_x": u, "pixel_y": v, "x": x, "y": y}
            for name, (u, v), (x, y) in zip(points.ids, points.pixels, places, strict=True)
        ],
        "options": {
            "crs": points.places.crs.to_wkt(),
            "lens": points.lens,
            "camera_id": points.camera_id,
            "keep_blunders": points.keep_blunders,
        },
    }


def calibrate(
    image: str, points: list[dict[str, Any]], options: dict[str, Any], drape: str
) -> dict[str, Any]:
    """Each point's errors by its id. The draped frame is written to ``drape``."""
    view = project_camera(_frame(image)[..., ::-1], pd.DataFrame(points), **options)
    view.drape(DRAPE_SIDE).to_file(Path(drape))
    table = view.control_points.set_index("point_id")[["residual_m", "leave_one_out_m", "status"]]
    return {
        "errors": table.astype(object).where(table.notna(), None).to_dict("index"),
        "text": " ".join([view.headline()[0], *view.notices]),
        "trusted": view.calibration.trusted_outline.tolist(),
    }
