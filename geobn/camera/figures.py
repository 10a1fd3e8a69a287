"""The frame with the map drawn on it, and the map with the frame laid on it."""

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from geobn.arrays import FloatArray
from geobn.camera.calibration import Calibration
from geobn.camera.video import Image
from geobn.results.style import BLUE, GREEN, RED

WIDTH_IN = 9.5
ROAD_COLOUR = "#f0e442"


def roads_in_frame(view: Calibration, roads: gpd.GeoSeries) -> list[FloatArray]:
    """The pixels of each stretch of road that the camera sees."""
    footprint = view.footprint
    seen = shapely.get_parts(roads.to_crs(view.ground.crs).clip(footprint, sort=True).to_numpy())
    # Short steps, since a lens bends straight roads.
    lines = shapely.segmentize(seen[shapely.length(seen) > 0], footprint.length / 400)
    return [view.from_metres(shapely.get_coordinates(line)) for line in lines]


def draw_frame(
    frame: Image, view: Calibration, roads: gpd.GeoSeries | None, ax: Axes | None = None
) -> Axes:
    width, height = view.size
    if ax is None:
        height_in = min(WIDTH_IN * height / width, 8)
        figure = Figure((WIDTH_IN, height_in + 0.5))
        ax = figure.add_axes((0, 0.5 / (height_in + 0.5), 1, height_in / (height_in + 0.5)))
    ax.imshow(frame[..., ::-1], extent=(0, width, height, 0))
    for outline, colour, label in (
        (view.outline, BLUE, "Footprint"),
        (view.trusted_outline, GREEN, f"Error under {view.tolerance_m:g} m"),
    ):
        if len(outline):
            ax.fill(*outline.T, fill=False, color=colour, lw=2, label=label)
    for number, line in enumerate([] if roads is None else roads_in_frame(view, roads)):
        ax.plot(*line.T, color=ROAD_COLOUR, lw=2, label=None if number else "Road centre line")
    picked = view.points.pixels
    ax.plot(*picked.T, "o", mfc="none", mec="white", mew=3, ms=9)
    ax.plot(*picked.T, "o", mfc="none", mec="black", ms=9, label="Point as picked")
    ax.plot(*view.from_metres(view.problem.ground).T, "+", color=RED, ms=8, label="From the map")
    for name, pixel in zip(view.points.ids, picked, strict=True):
        ax.annotate(
            name,
            pixel,
            (7, 5),
            textcoords="offset points",
            fontsize=9,
            parse_math=False,
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
        )
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6, frameon=False, fontsize=8)
    return ax


def lay_frame(ax: Axes, frame: Image, view: Calibration, focus: gpd.GeoDataFrame) -> None:
    """Put the frame under a map that `draw_map` drew around ``focus``."""
    from matplotlib.transforms import Affine2D

    from geobn.camera.drape import drape

    laid = drape(frame, view, 1024)
    west, south, east, north = laid.bounds
    corners = gpd.GeoSeries.from_xy([west, east, west], [south, south, north], crs=laid.crs)
    origin, right, up = shapely.get_coordinates(corners.to_crs(focus.estimate_utm_crs()).to_numpy())
    placing = Affine2D.from_values(*np.concatenate([right - origin, up - origin, origin]))
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    ax.imshow(laid.rgba, extent=(0, 1, 0, 1), transform=placing + ax.transData, zorder=0)
    ax.set(**limits)
