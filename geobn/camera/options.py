"""The definition of ``geobn camera``. ``geobn track`` inherits its options."""

import math
import re
from dataclasses import dataclass

from geobn.errors import InputError
from geobn.jobs import Job, Options, Parameter, Source, column_option, option

POINTS = Parameter(
    "table",
    "Control points",
    "Four or more places on the road surface, known in the frame and on the map: a table or point "
    "layer with pixel_x and pixel_y, a Georeferencer .points or OpenTrafficCam .otrfpts file, or "
    "a GeoPackage written by geobn camera.",
    name="points",
)


@dataclass(frozen=True, kw_only=True)
class CameraOptions(Options):
    roads: Source = option(
        "roads",
        None,
        "Roads",
        "Anything that geobn network takes, to draw on the frame as a check.",
    )
    camera_id: str | None = option(
        "text", None, "Camera id", "The camera's name in the results. By default, the file's."
    )
    lens: str = option(
        "text",
        "auto",
        "Lens distortion",
        "auto fits radial distortion where the points show it, and none never does. Or give "
        "OpenCV's parameters: fx,fy,cx,cy,k1,k2,p1,p2,k3.",
    )
    tolerance_m: float = option(
        "number",
        1.0,
        "Tolerated error (m)",
        "Positions are trusted where the calibration's error is under this, with 95% confidence.",
        limits=(0.001, 100_000),
        advanced=True,
    )
    max_m_per_px: float | None = option(
        "number",
        None,
        "Coarsest pixel (m)",
        "The view ends where one pixel covers this much ground. By default 1, or more if the "
        "control points reach further.",
        limits=(0.001, 100_000),
        advanced=True,
    )
    keep_blunders: bool = option(
        "flag",
        False,
        "Keep blunders",
        "Fit every control point, even one that disagrees with all the others.",
        advanced=True,
    )
    pixel_x_column: str | None = column_option(
        "Points: pixel x column", "pixels from the left", "points"
    )
    pixel_y_column: str | None = column_option(
        "Points: pixel y column", "pixels from the top", "points"
    )
    x_column: str | None = column_option(
        "Points: x column", "longitudes or eastings in POINTS", "points"
    )
    y_column: str | None = column_option(
        "Points: y column", "latitudes or northings in POINTS", "points"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        lens_parameters(self.lens)


def lens_parameters(lens: str) -> list[float]:
    """The numbers in ``--lens``; none for "auto" and "none"."""
    if lens in ("auto", "none"):
        return []
    try:
        numbers = [float(each) for each in re.findall(r"[^\s,;()\[\]]+", str(lens))]
    except ValueError:
        numbers = []
    if not (5 <= len(numbers) <= 12 and math.isfinite(sum(numbers)) and min(numbers[:2]) > 10):
        raise InputError(
            "--lens: write auto, none, or fx,fy,cx,cy in pixels and then 1 to 8 of OpenCV's "
            "distortion coefficients: 1000,1000,960,540,-0.2,0.05."
        )
    return numbers


JOB = Job(
    name="camera",
    function="project_camera",
    title="Camera view on the map",
    help="Put a camera's view on the map from control points, and say where it can be trusted.",
    inputs=(
        Parameter(
            "file",
            "Image or video",
            "A frame from the camera, or a video, whose first frame is used.",
            name="image",
        ),
        POINTS,
    ),
    options=CameraOptions,
    layers={
        "control_points": "Control points",
        "trusted": "Trusted area",
        "footprint": "Footprint",
    },
    example="Pick six or more marks on the road, such as the ends of lane lines, in a frame and "
    "on an aerial photograph. The result shows the frame on the map, and each point's error when "
    "it is left out. Give it to Vehicles from video as the control points.",
    rasters={".tif": "Camera view"},
)
