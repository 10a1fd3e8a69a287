"""A camera's view of the ground, and how far it can be trusted."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike
from scipy.special import fdtri

from geobn.arrays import BoolArray, FloatArray
from geobn.camera.control_points import ControlPoints
from geobn.camera.fitting import Problem, leaving_one_out
from geobn.camera.lens import Lens, slopes
from geobn.camera.options import CameraOptions, lens_parameters
from geobn.errors import InputError
from geobn.network.geometry import Ground

USUAL_M_PER_PX = 1.0
CONFIDENCE = 0.95
RAYS_PER_SIDE = 40


def through(matrix: FloatArray, points: FloatArray) -> FloatArray:
    """Apply a homography; NaN beyond the horizon or behind the camera."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / np.where(moved[..., 2:] > 1e-9, moved[..., 2:], np.nan)


@dataclass(frozen=True)
class Calibration:
    """Pixels count from the frame's top left corner. Metres are those of ``ground``."""

    points: ControlPoints
    ground: Ground
    lens: Lens
    #: From ideal pixels to metres.
    matrix: FloatArray
    max_m_per_px: float
    tolerance_m: float
    blunder: BoolArray
    residual_m: FloatArray
    #: NaN for a point without which the others fix nothing.
    leave_one_out_m: FloatArray
    problem: Problem
    parameters: FloatArray

    @property
    def size(self) -> tuple[int, int]:
        return self.points.size

    @cached_property
    def inverse(self) -> FloatArray:
        return np.linalg.inv(self.matrix).astype(float)

    def to_metres(self, pixels: FloatArray) -> FloatArray:
        return through(self.matrix, self.lens.ideal(pixels))

    def from_metres(self, xy: FloatArray) -> FloatArray:
        return self.lens.actual(through(self.inverse, xy))

    @cached_property
    def _outward(self) -> pyproj.Transformer:
        return pyproj.Transformer.from_crs(self.ground.crs, self.ground.user_crs, always_xy=True)

    def coordinates(self, xy: FloatArray) -> FloatArray:
        """From metres to the control points' CRS."""
        moved = np.column_stack(self._outward.transform(xy[:, 0], xy[:, 1]))
        return np.where(np.isfinite(moved), moved, np.nan)

    def to_map(self, pixels: ArrayLike) -> FloatArray:
        """Rows of x and y in the control points' CRS; NaN for a pixel above the horizon."""
        return self.coordinates(self.to_metres(np.asarray(pixels, float).reshape(-1, 2)))

    def to_pixels(self, coordinates: ArrayLike) -> FloatArray:
        """The reverse of `to_map`; NaN for a place behind the camera."""
        return self.from_metres(self.ground.metres(np.asarray(coordinates, float).reshape(-1, 2)))

    def metres_per_pixel(self, pixels: FloatArray) -> FloatArray:
        """The most ground that one pixel's step covers there."""
        slope = slopes(self.to_metres, pixels)
        return np.sqrt(_largest_eigenvalue(slope @ slope.mT))

    @cached_property
    def _covariance(self) -> FloatArray:
        """Of the parameters, widened so that its ellipses hold the truth with `CONFIDENCE`."""
        terms = len(self.lens.division)
        errors, slope = self.problem.linearised(self.parameters[None], ~self.blunder[None], terms)
        spare = 2 * int((~self.blunder).sum()) - 8 - terms
        widening = 2 * fdtri(2, spare, CONFIDENCE) * (errors**2).sum() / spare if spare else np.nan
        return widening * np.linalg.pinv(slope[0] @ slope[0].T)

    def error_m(self, pixels: FloatArray) -> FloatArray:
        """What the calibration's error stays under, with 95% confidence; NaN with four points."""
        steps = np.vstack([np.zeros(10), 1e-7 * np.eye(10)[: len(self._covariance)]])
        fitted = self.lens.ideal(pixels) if self.lens.opencv else pixels
        moved = self.problem.project(self.parameters + steps, fitted)
        slope = np.moveaxis(moved[1:] - moved[0], 0, -1) / 1e-7
        return np.sqrt(_largest_eigenvalue(slope @ self._covariance @ slope.mT))

    def _in_view(self, pixels: FloatArray) -> BoolArray:
        return self.metres_per_pixel(pixels) <= self.max_m_per_px

    @cached_property
    def outline(self) -> FloatArray:
        """The pixels around the part of the frame that is ground, and sharp enough."""
        return self._region(self._in_view, self.metres_per_pixel)

    @cached_property
    def trusted_outline(self) -> FloatArray:
        """The same for the part whose error is within the tolerance. It may be empty."""
        return self._region(
            lambda pixels: self._in_view(pixels) & (self.error_m(pixels) <= self.tolerance_m),
            self.error_m,
        )

    def _region(
        self, inside: Callable[[FloatArray], BoolArray], loss: Callable[[FloatArray], FloatArray]
    ) -> FloatArray:
        """Follow rays from a place inside towards the frame's edge, for as long as they stay in."""
        known = self.points.pixels[~self.blunder].clip(0, self.size)
        seeds = np.vstack([known.mean(axis=0), (known + known.mean(axis=0)) / 2])
        if not (good := inside(seeds)).any():
            return np.empty((0, 2))
        start = seeds[0] if good[0] else seeds[good][loss(seeds[good]).argmin()]
        frame = shapely.segmentize(shapely.box(0, 0, *self.size), max(self.size) / RAYS_PER_SIDE)
        ray = shapely.get_coordinates(frame)[:-1] - start
        reach = inside(start + ray).astype(float)
        for step in 0.5 ** np.arange(1, 15):
            reach += step * ((reach < 1) & inside(start + (reach + step)[:, None] * ray))
        return start + reach[:, None] * ray

    @cached_property
    def footprint(self) -> shapely.Polygon:
        """`outline` on the ground, in metres."""
        return self._polygon(self.outline)

    @cached_property
    def trusted(self) -> shapely.Polygon:
        """`trusted_outline` on the ground, in metres."""
        return self._polygon(self.trusted_outline)

    def _polygon(self, outline: FloatArray) -> shapely.Polygon:
        shape = shapely.Polygon(self.to_metres(outline)).buffer(0)
        return max(shapely.get_parts(shape), key=shapely.area, default=shapely.Polygon())

    @property
    def leave_one_out_rms_m(self) -> float | None:
        checked = self.leave_one_out_m[~self.blunder & ~np.isnan(self.leave_one_out_m)]
        return float(np.sqrt(np.mean(checked**2))) if checked.size else None

    @property
    def quality(self) -> str:
        if (rms := self.leave_one_out_rms_m) is None:
            return "unchecked"
        mostly_checked = np.isnan(self.leave_one_out_m[~self.blunder]).mean() < 0.5
        return "good" if rms <= self.tolerance_m and mostly_checked else "weak"

    @property
    def mirrored(self) -> bool:
        """Rows count down and northings up, so a true view reverses the sense of rotation."""
        return bool(np.linalg.det(self.matrix) > 0)

    def record(self) -> dict[str, Any]:
        """What the GeoPackage keeps."""
        return {
            "camera_id": self.points.camera_id,
            "frame_size": self.size,
            "lens_option": self.points.lens,
            "keep_blunders": self.points.keep_blunders,
            "lens": asdict(self.lens),
            "ideal_pixels_to_metres": self.matrix.tolist(),
            "metres_crs": self.ground.crs.to_wkt(),
            "max_m_per_px": self.max_m_per_px,
        }


def _largest_eigenvalue(symmetric: FloatArray) -> FloatArray:
    xx, xy, yy = symmetric[..., 0, 0], symmetric[..., 0, 1], symmetric[..., 1, 1]
    return (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)


def calibrate(points: ControlPoints, options: CameraOptions) -> Calibration:
    name, (width, height) = points.table.name, points.size
    ground = Ground(points.places, name)
    metres = ground.metres(shapely.get_coordinates(points.places.to_numpy()))
    half_diagonal = float(np.hypot(width, height)) / 2
    lens = Lens((width / 2, height / 2), (half_diagonal, half_diagonal))
    if given := lens_parameters(points.lens):
        lens = Lens((given[2], given[3]), (given[0], given[1]), opencv=tuple(given[4:]))
    ideal = lens.ideal(points.pixels)
    if np.isnan(ideal).any():
        raise InputError("--lens: these parameters do not reach every control point. Check them.")
    problem = Problem(ideal, metres, lens, 2 if points.lens == "auto" else 0)
    if problem.in_line(np.ones((1, len(ideal)), bool))[0]:
        raise InputError(
            f"{name}: the points are collinear: all of them, or all but one, lie on a line, which "
            "cannot fix a view. Add points on both sides of the road, near and far."
        )
    blunder = np.zeros(len(ideal), bool) if points.keep_blunders else problem.blunders()
    subsets = np.vstack([~blunder, leaving_one_out(~blunder)])
    fits = problem.best_fit(subsets)
    lens = replace(lens, division=tuple(fits.parameters[0, 8 : 8 + fits.terms[0]].tolist()))
    matrix = problem.matrix(fits.parameters[0])
    if np.isnan(through(matrix, lens.ideal(points.pixels[~blunder]))).any():
        raise InputError(
            f"{name}: no camera could see the points in this arrangement. Look for two whose "
            "pixels or map positions are swapped, or add points so that the wrong one can be named."
        )
    residual_m = np.hypot(*(problem.project(fits.parameters[:1], ideal)[0] - metres).T)
    with np.errstate(all="ignore"):
        unseen = problem.project(fits.parameters[1:], ideal[~blunder, None])[:, 0]
    missed_m = residual_m.copy()
    missed_m[~blunder] = np.where(
        problem.in_line(subsets[1:], 0.01), np.nan, np.hypot(*(unseen - metres[~blunder]).T)
    )
    view = Calibration(
        points=points,
        ground=ground,
        lens=lens,
        matrix=matrix,
        max_m_per_px=np.inf,
        tolerance_m=options.tolerance_m,
        blunder=blunder,
        residual_m=residual_m,
        leave_one_out_m=missed_m,
        problem=problem,
        parameters=fits.parameters[0],
    )
    coarsest = float(view.metres_per_pixel(points.pixels[~blunder]).max())
    view = replace(view, max_m_per_px=options.max_m_per_px or max(USUAL_M_PER_PX, 1.25 * coarsest))
    if not len(view.outline):
        raise InputError(
            f"--max-m-per-px: pixels among the control points cover up to {coarsest:.2g} m, so "
            "nothing of the view is left. Raise it."
        )
    return view
