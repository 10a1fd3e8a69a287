"""Fitting homographies, with radial distortion, to many subsets of the control points at once.

A fit is ten parameters: eight of a homography between centred and scaled coordinates, and two
division terms. Leaving out each point in turn is then one batch and not a loop.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import cv2
import numpy as np
from scipy.special import fdtrc

from geobn.arrays import BoolArray, FloatArray, IntArray
from geobn.camera.lens import Lens

# What a careful click misses by, in the frame and on an aerial photograph. Their ratio sets the
# weights of near and far points; the size of the errors is estimated from the points.
CLICK_PX, MAP_M = 1.5, 0.1
SIGNIFICANCE = 0.01
#: The fewest points that may decide on a first and a second radial term.
POINTS_FOR_TERMS = (7, 10)
# A blunder adds at least this much misfit: five times a careful click's error.
BLUNDER_MISFIT = 25.0
STEPS = 25
# From a fisheye to a zoom's pincushion. Unbounded terms can "fit" a blunder by folding the frame.
LEAST_TERMS, MOST_TERMS = (-0.8, -0.3), (0.3, 0.3)


@dataclass(frozen=True)
class Fits:
    parameters: FloatArray
    #: The sum of squared errors, in units of a careful click.
    misfit: FloatArray
    terms: IntArray


@dataclass(frozen=True)
class Problem:
    pixels: FloatArray
    #: In metres.
    ground: FloatArray
    #: Gives the centre and unit of the radial terms.
    lens: Lens
    max_terms: int

    @cached_property
    def _pixel_frame(self) -> tuple[FloatArray, float]:
        return self.pixels.mean(axis=0), float(self.pixels.std(axis=0).max())

    @cached_property
    def _ground_frame(self) -> tuple[FloatArray, float]:
        return self.ground.mean(axis=0), float(self.ground.std(axis=0).max())

    def matrix(self, parameters: FloatArray) -> FloatArray:
        """One fit's homography, from ideal pixels to metres."""
        ((u, v), pixel_unit), ((x, y), ground_unit) = self._pixel_frame, self._ground_frame
        inward = np.array([[1, 0, -u], [0, 1, -v], [0, 0, pixel_unit]]) / pixel_unit
        outward = np.array([[ground_unit, 0, x], [0, ground_unit, y], [0, 0, 1]])
        return outward @ np.append(parameters[:8], 1).reshape(3, 3) @ inward

    def project(self, parameters: FloatArray, pixels: FloatArray) -> FloatArray:
        """Metres by each fit; ``pixels`` are ``[fit, point, 2]`` or the same for all fits."""
        x, y, w = self._homogeneous(parameters, pixels)
        origin, unit = self._ground_frame
        return np.stack([x / w, y / w], axis=-1) * unit + origin

    def _homogeneous(self, parameters: FloatArray, pixels: FloatArray) -> list[FloatArray]:
        a, b, c, d, e, f, g, h, first, second = parameters.T[:, :, None]
        offset = pixels - self.lens.centre
        square = ((offset / self.lens.unit) ** 2).sum(axis=-1)
        origin, unit = self._pixel_frame
        shrink = unit * (1 + square * (first + square * second))
        shift = (self.lens.centre - origin) / unit
        u, v = offset[..., 0] / shrink + shift[0], offset[..., 1] / shrink + shift[1]
        return [a * u + b * v + c, d * u + e * v + f, g * u + h * v + 1]

    def errors(self, parameters: FloatArray) -> FloatArray:
        """Sampson's errors, allowing for both clicks, as unitless ``[fit, point, 2]``."""
        x, y, w = self._homogeneous(parameters, self.pixels)
        a, b, _, d, e, _, g, h = parameters.T[:8, :, None]
        east, north = ((self.ground - self._ground_frame[0]) / self._ground_frame[1]).T
        click, survey = (CLICK_PX / self._pixel_frame[1]) ** 2, (MAP_M / self._ground_frame[1]) ** 2
        a, b, d, e = a - east * g, b - east * h, d - north * g, e - north * h
        xx = click * (a * a + b * b) + survey * w * w
        yy = click * (d * d + e * e) + survey * w * w
        xy = click * (a * d + b * e)
        miss_x, miss_y = x - east * w, y - north * w
        across = (miss_y - xy / xx * miss_x) / np.sqrt(yy - xy * xy / xx)
        return np.stack([miss_x / np.sqrt(xx), across], axis=-1)

    def linearised(
        self, parameters: FloatArray, used: BoolArray, terms: int
    ) -> tuple[FloatArray, FloatArray]:
        """The errors of the points in use, and their derivatives as ``[fit, parameter, error]``."""

        def flat(values: FloatArray) -> FloatArray:
            return (self.errors(values) * used[..., None]).reshape(len(used), -1)

        errors = flat(parameters)
        moved = [flat(parameters + step) for step in 1e-7 * np.eye(10)[: 8 + terms]]
        return errors, (np.stack(moved, axis=1) - errors[:, None]) / 1e-7

    def _direct(self, used: BoolArray) -> FloatArray:
        """The direct linear solution, to start from."""
        u, v = ((self.pixels - self._pixel_frame[0]) / self._pixel_frame[1]).T
        x, y = ((self.ground - self._ground_frame[0]) / self._ground_frame[1]).T
        source = np.column_stack([u, v, np.ones_like(u)])
        rows = np.stack(
            [
                np.hstack([source, 0 * source, -x[:, None] * source]),
                np.hstack([0 * source, source, -y[:, None] * source]),
            ]
        )
        normal = np.tensordot(used, np.einsum("kpi,kpj->pij", rows, rows), 1)
        smallest = np.linalg.eigh(normal)[1][:, :, 0]
        scale = np.where(np.abs(smallest[:, 8:]) > 1e-9, smallest[:, 8:], 1e-9)
        return np.pad(smallest[:, :8] / scale, ((0, 0), (0, 2)))

    def fit(self, used: BoolArray, terms: int) -> Fits:
        """Levenberg and Marquardt's method, for each row of ``used``."""
        parameters, damping = self._direct(used), np.full(len(used), 1e-6)
        with np.errstate(all="ignore"):
            for _ in range(STEPS):
                errors, slope = map(np.nan_to_num, self.linearised(parameters, used, terms))
                misfit, normal = (errors**2).sum(axis=1), slope @ slope.mT
                normal += (damping[:, None, None] * normal + 1e-9) * np.eye(8 + terms)
                step = np.linalg.solve(normal, slope @ errors[..., None])[..., 0]
                tried = parameters - np.pad(step, ((0, 0), (0, 2 - terms)))
                tried[:, 8:] = tried[:, 8:].clip(LEAST_TERMS, MOST_TERMS)
                after = ((self.errors(tried) ** 2).sum(axis=2) * used).sum(axis=1)
                better = after < misfit
                parameters = np.where(better[:, None], tried, parameters)
                damping *= np.where(better, 0.1, 30)
                if (np.abs(misfit - after) < 1e-6 * misfit + 1e-12).all():
                    break
        return Fits(parameters, np.fmin(misfit, after), np.full(len(used), terms))

    def best_fit(self, used: BoolArray) -> Fits:
        """Fit each subset with as many radial terms as that subset itself supports."""
        count, best = used.sum(axis=1), self.fit(used, 0)
        for terms, needed in enumerate(POINTS_FOR_TERMS[: self.max_terms], 1):
            # Below this the points are exact, and the rest is rounding.
            hopeful = (best.terms == terms - 1) & (count >= needed) & (best.misfit > 1e-3)
            if not hopeful.any():
                break
            richer = self.fit(used, terms)
            chance = _chance(best.misfit, richer.misfit, 1, 2 * count - 8 - terms)
            take = hopeful & (chance < SIGNIFICANCE)
            best = Fits(
                np.where(take[:, None], richer.parameters, best.parameters),
                np.where(take, richer.misfit, best.misfit),
                best.terms + take,
            )
        return best

    def blunders(self) -> BoolArray:
        """Points that disagree with the rest by more than chance and careful clicking allow."""
        used = np.ones(len(self.pixels), bool)
        while (count := int(used.sum())) >= 6:
            # The consensus finds blunders that hide each other, as two swapped points do.
            subsets = np.vstack([leaving_one_out(used), self._consensus(used)])
            kept = subsets.sum(axis=1)
            possible = (kept < count) & (kept >= max(5, 0.6 * len(used))) & ~self.in_line(subsets)
            subsets, kept = subsets[possible], kept[possible]
            # With a radial term, so that a bent corner of the frame is not taken for a blunder.
            terms = min(self.max_terms, int(count > POINTS_FOR_TERMS[0]))
            misfit = self.fit(np.vstack([used, subsets]), terms).misfit
            chance = _chance(misfit[0], misfit[1:], 2 * (count - kept), 2 * kept - 8 - terms)
            chance *= [float(comb(count, each)) for each in kept]
            chance[misfit[0] - misfit[1:] < BLUNDER_MISFIT * (count - kept)] = 1
            if not (chance < SIGNIFICANCE).any():
                break
            used = subsets[np.nanargmin(chance)]
        return ~used

    def _consensus(self, used: BoolArray) -> BoolArray:
        ground = self.ground[used] - self._ground_frame[0]
        _, agree = cv2.findHomography(ground, self.pixels[used], cv2.RANSAC, self.lens.unit[0] / 50)
        subset = used.copy()
        subset[used] = True if agree is None else agree.ravel() > 0
        return subset

    def in_line(self, used: BoolArray, slack: float = 1.0) -> BoolArray:
        """Subsets with all their points, or all but one, on a line: those fix no homography.

        ``slack`` is how far from the line they may be, as a share of a click's error.
        """
        along_px, across_px = _spreads(self.pixels, used)
        along_m, across_m = _spreads(self.ground, used)
        thin = across_px < slack * np.maximum(CLICK_PX, 0.004 * along_px)
        thin |= across_m <= slack * np.clip(MAP_M, 0.002 * along_m, 0.02 * along_m)
        return np.asarray((thin & used).any(axis=1))


def leaving_one_out(used: BoolArray) -> BoolArray:
    return used & ~np.eye(len(used), dtype=bool)[used]


def _spreads(points: FloatArray, used: BoolArray) -> tuple[FloatArray, FloatArray]:
    """The standard deviations along and across each subset, without each point in turn."""
    x, y = (points - points.mean(axis=0)).T
    count = (used.sum(axis=1, keepdims=True) - used).clip(1)
    x, y, xx, yy, xy = (
        ((used @ each)[:, None] - used * each) / count for each in (x, y, x * x, y * y, x * y)
    )
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    middle, half = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return np.sqrt((middle + half).clip(0)), np.sqrt((middle - half).clip(0))


def _chance(
    before: FloatArray, after: FloatArray, freed: IntArray | int, left: IntArray
) -> FloatArray:
    """The F test: how often freeing this many values would lower the misfit so much by luck."""
    return fdtrc(freed, left, (before - after).clip(0) / freed / (after.clip(1e-12) / left.clip(1)))
