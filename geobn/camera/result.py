"""The result of ``geobn camera``."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import geopandas as gpd
from numpy.typing import ArrayLike

from geobn.arrays import FloatArray
from geobn.camera import layers
from geobn.camera.calibration import Calibration
from geobn.camera.drape import MAX_SIDE, Drape, drape
from geobn.camera.options import JOB
from geobn.camera.video import Image
from geobn.results.report import Section
from geobn.results.result import Result
from geobn.results.style import Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LENSES = {
    "given": "Lens distortion was removed with the parameters given.",
    "fitted": "The points show lens distortion, which was fitted and removed.",
    "none": "No lens distortion was removed.",
}


@dataclass(eq=False, repr=False, kw_only=True)
class CameraView(Result):
    """Layers ``footprint``, ``trusted``, ``control_points`` and ``rejected``."""

    job = JOB
    map_layers = ("footprint", "trusted", "control_points")
    aliases: ClassVar[dict[str, str]] = layers.ALIASES

    calibration: Calibration
    #: Blue, green and red, as OpenCV has them.
    frame: Image
    roads: gpd.GeoSeries | None = None

    def to_map(self, pixels: ArrayLike) -> FloatArray:
        """Rows of x and y in the control points' CRS; NaN for a pixel above the horizon."""
        return self.calibration.to_map(pixels)

    def to_pixels(self, coordinates: ArrayLike) -> FloatArray:
        """Pixels from the frame's top left corner; NaN for a place behind the camera."""
        return self.calibration.to_pixels(coordinates)

    def drape(self, max_side: int = MAX_SIDE) -> Drape:
        """The frame laid on the map, with ``rgba``, ``bounds``, ``crs`` and ``to_file``."""
        return drape(self.frame, self.calibration, max_side)

    def plot_frame(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the frame with the control points, the trusted area and any roads."""
        import matplotlib.pyplot as plt

        from geobn.camera.figures import draw_frame

        drawn = draw_frame(self.frame, self.calibration, self.roads, ax)
        if ax is None:
            plt.figure(drawn.figure)
        return drawn

    def beside(self) -> dict[str, Callable[[Path], None]]:
        return {".tif": lambda path: self.drape().to_file(path)}

    def styles(self) -> dict[str, Style]:
        return layers.STYLES

    def headline(self) -> list[str]:
        summary = self.summary
        return [
            accuracy_sentence(summary),
            f"The view covers {summary['footprint_m2']:,.0f} m², of which "
            f"{summary['trusted_m2']:,.0f} m² can be trusted to {summary['tolerance_m']:g} m. "
            + _LENSES[summary["lens"]],
        ]

    def sections(self) -> list[Section]:
        from geobn.camera.figures import draw_frame, lay_frame

        on_map = self.map_section(
            "The view on the map",
            "Only the road surface is in its true place: whatever stands on it is stretched away "
            "from the camera. The view ends where a pixel covers "
            f"{self.summary['max_m_per_px']:.2g} m.",
            self.styled(),
        )
        assert on_map.figure is not None
        lay_frame(on_map.figure.axes[0], self.frame, self.calibration, self.footprint)
        points = self.control_points[
            ["point_id", "status", "residual_m", "leave_one_out_m", "m_per_px"]
        ]
        labels = ["Point", "Status", "Error in the fit (m)", "Left out (m)", "Metres per pixel"]
        check = "" if self.roads is None else " Centre lines should run along the roads."
        return [
            Section(
                "The map on the frame",
                ["Each cross should lie in its circle." + check],
                figure=draw_frame(self.frame, self.calibration, self.roads).get_figure(root=True),
            ),
            on_map,
            Section(
                "Control points",
                [
                    "A fit bends towards its own points, so their errors in it flatter. The error "
                    "when a point is left out shows what to expect elsewhere. Both assume that "
                    "the road is flat."
                ],
                points.set_axis(labels, axis=1),
            ),
        ]


def accuracy_sentence(summary: dict[str, Any]) -> str:
    opening = f"Camera {summary['camera_id']}: {summary['points']} control points"
    if summary["quality"] == "unchecked":
        return f"{opening}, which cannot be checked."
    return (
        f"{opening}, with a leave-one-out error of {summary['leave_one_out_rms_m']:,.2f} m RMS "
        f"and {summary['leave_one_out_max_m']:,.2f} m at worst. The calibration is "
        f"{summary['quality']}."
    )
