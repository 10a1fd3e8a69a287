"""A calibration as layers, figures for the summary, and warnings."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geobn.camera.calibration import Calibration
from geobn.results.style import BLUE, GREEN, ORANGE, RED, Rule, Style

ALIASES = {
    "residual_m": "Error in the fit (m)",
    "leave_one_out_m": "Error when left out (m)",
    "leave_one_out_rms_m": "Leave-one-out error, RMS (m)",
    "m_per_px": "Metres per pixel",
    "max_m_per_px": "Coarsest pixel (m)",
    "area_m2": "Area (m²)",
    "tolerance_m": "Error under (m), with 95% confidence",
}
STYLES = {
    "footprint": Style(
        "Footprint",
        "quality",
        (
            Rule("Checked", BLUE, 0.6, "good"),
            Rule("Weak calibration", ORANGE, 0.6, "weak"),
            Rule("Cannot be checked", RED, 0.6, "unchecked"),
        ),
        polygons=True,
        hollow=True,
        tip=("camera_id", "quality", "leave_one_out_rms_m"),
    ),
    "trusted": Style(
        "Trusted area",
        "area_m2",
        (Rule("Error within the tolerance", GREEN, 0.6, between=(0, np.inf)),),
        polygons=True,
        hollow=True,
        tip=("camera_id", "tolerance_m"),
    ),
    "control_points": Style(
        "Control points",
        "status",
        (
            Rule("Confirmed by the others", GREEN, 2.6, "confirmed"),
            Rule("Not confirmed", ORANGE, 2.6, "unconfirmed"),
            Rule("Blunder, left out", RED, 3.2, "blunder"),
        ),
        points=True,
        label_field="point_id",
        tip=("point_id", "residual_m", "leave_one_out_m"),
    ),
}


def view_layers(view: Calibration) -> dict[str, gpd.GeoDataFrame]:
    points = view.points
    status = np.where(view.leave_one_out_m <= view.tolerance_m, "confirmed", "unconfirmed")
    control_points = {
        "camera_id": points.camera_id,
        "point_id": points.ids,
        "pixel_x": points.pixels[:, 0],
        "pixel_y": points.pixels[:, 1],
        "residual_m": view.residual_m.round(4),
        "leave_one_out_m": view.leave_one_out_m.round(4),
        "m_per_px": view.metres_per_pixel(points.pixels).round(4),
        "status": np.where(view.blunder, "blunder", status),
    }
    return {
        "footprint": _area(
            view,
            view.footprint,
            quality=view.quality,
            leave_one_out_rms_m=np.array([view.leave_one_out_rms_m], float).round(4),
            max_m_per_px=round(view.max_m_per_px, 4),
        ),
        "trusted": _area(view, view.trusted, tolerance_m=view.tolerance_m),
        "control_points": gpd.GeoDataFrame(control_points, geometry=points.places),
    }


def _area(view: Calibration, shape: shapely.Polygon, **columns: Any) -> gpd.GeoDataFrame:
    layer = gpd.GeoDataFrame(
        {"camera_id": view.points.camera_id, "area_m2": round(shape.area, 1), **columns},
        geometry=[shapely.transform(shape, view.coordinates)],
        crs=view.ground.user_crs,
        index=[0],
    )
    layer.attrs["geometry_type"] = "Polygon"
    return layer[~layer.is_empty]


def view_summary(view: Calibration) -> dict[str, Any]:
    used, rms = ~view.blunder, view.leave_one_out_rms_m
    lens = "given" if view.lens.opencv else "fitted" if view.lens.division else "none"
    return {
        "camera_id": view.points.camera_id,
        "frame_size": list(view.size),
        "points": int(used.sum()),
        "quality": view.quality,
        "residual_rms_m": round(float(np.sqrt(np.mean(view.residual_m[used] ** 2))), 4),
        "leave_one_out_rms_m": rms and round(rms, 4),
        "leave_one_out_max_m": rms and round(float(np.nanmax(view.leave_one_out_m[used])), 4),
        "blunders": np.array(view.points.ids)[view.blunder].tolist(),
        "lens": lens,
        "footprint_m2": round(view.footprint.area, 1),
        "trusted_m2": round(view.trusted.area, 1),
        "tolerance_m": view.tolerance_m,
        "max_m_per_px": round(view.max_m_per_px, 4),
    }


def view_notices(view: Calibration) -> list[str]:
    name, ids, missed_m = view.points.table.name, view.points.ids, view.leave_one_out_m
    notices = [
        f"{name}: point {ids[each]} is a blunder, {missed_m[each]:,.1f} m from where the others "
        "put it. It was left out of the fit. Pick it again."
        for each in np.flatnonzero(view.blunder)
    ]
    if view.quality == "unchecked":
        notices.append(
            f"{name}: four points always fit exactly, so this calibration cannot be checked. Add "
            "at least two more."
        )
    elif view.quality == "weak":
        worst = int(np.nanargmax(np.where(view.blunder, np.nan, missed_m)))
        cause = (
            f"left out, point {ids[worst]} is missed by {missed_m[worst]:,.1f} m"
            if missed_m[worst] > view.tolerance_m
            else "most points cannot be checked, since the others lie in a line"
        )
        notices.append(
            f"{name}: the calibration is weak: {cause}. Add points around the edges of the road "
            "that matters, near and far, before relying on positions or speeds."
        )
    if view.mirrored:
        notices.append(
            f"{name}: the points make the frame a mirror image of the map. Unless the camera flips "
            "its picture, x and y are swapped, or pixel rows were counted from the bottom."
        )
    if left_out := int((~view.points.table.kept).sum()):
        notices.append(f"{name}: rows left out: {left_out}. The rejected table says why.")
    return notices
