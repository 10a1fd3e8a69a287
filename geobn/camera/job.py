"""Put a camera's view on the map."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from geobn.camera.calibration import Calibration, calibrate
from geobn.camera.control_points import read_control_points
from geobn.camera.layers import view_layers, view_notices, view_summary
from geobn.camera.options import CameraOptions
from geobn.camera.result import CameraView
from geobn.camera.video import first_frame
from geobn.io.sources import name_of, origin_of
from geobn.io.table import rejected_rows
from geobn.jobs import Progress, Source, no_progress

if TYPE_CHECKING:
    from geobn.network.result import Network


def project_camera(
    image: Source, points: Source, *, progress: Progress = no_progress, **options: Any
) -> CameraView:
    """Put a camera's view on the map from control points, and say where it can be trusted.

    Parameters
    ----------
    image
        An image, a video whose first frame is used, or an RGB array.
    points
        A path or (Geo)DataFrame with pixel_x, pixel_y and a position; a Georeferencer ``.points``
        file; or an earlier result, as it is or as its GeoPackage.
    progress
        Called with the fraction done and the current step.
    **options
        The options of ``geobn camera``, such as ``crs="EPSG:32632"`` or ``roads=network``.
    """
    settings = CameraOptions(**options)
    progress(0.0, "Fitting the view")
    frame = first_frame(image)
    size, name = (frame.shape[1], frame.shape[0]), Path(name_of(image, "camera")).stem
    view = calibrate(read_control_points(points, size, name, settings), settings)
    progress(0.5, "Drawing the footprint")
    inputs = {"image": origin_of(image, "image"), "points": origin_of(points, "points")}
    notices, roads = view_notices(view), None
    if network := load_roads(settings):
        inputs, roads = inputs | network.inputs, network.segments.geometry
        if not sees_roads(view, network):
            notices.append(f"{inputs['roads'].name}: no road is in view. Check the points' CRS.")
    rejected = rejected_rows([view.points.table])
    return CameraView(
        layers={**view_layers(view), "rejected": rejected},
        summary=view_summary(view) | {"rejected": len(rejected)},
        options=settings,
        inputs=inputs,
        model={"cameras": [view.record()]},
        notices=notices,
        calibration=view,
        frame=frame,
        roads=roads,
    )


def load_roads(options: CameraOptions) -> "Network | None":
    if options.roads is None:
        return None
    from geobn.network.job import load_network

    return load_network(options.roads, crs=options.crs, encoding=options.encoding)


def sees_roads(view: Calibration, network: "Network", within_m: float = 0) -> bool:
    roads = network.segments.geometry.to_crs(view.ground.crs)
    return bool(roads.dwithin(view.footprint, within_m).any())
