"""Lens distortion: between a frame's pixels and the ideal ones of a pinhole camera."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geobn.arrays import FloatArray

Mapping = Callable[[FloatArray], FloatArray]
NEWTON_STEPS = 12
CONVERGED_PX = 1e-4


@dataclass(frozen=True)
class Lens:
    """Fitted division terms, or OpenCV's coefficients, or with neither a perfect lens."""

    centre: tuple[float, float]
    #: The pixels that make one unit of radius, across and down.
    unit: tuple[float, float]
    division: tuple[float, ...] = ()
    opencv: tuple[float, ...] = ()

    def ideal(self, pixels: FloatArray) -> FloatArray:
        if self.opencv:
            return _inverse(self._opencv, pixels)
        return self._division(pixels) if self.division else pixels

    def actual(self, ideal: FloatArray) -> FloatArray:
        if self.division:
            return _inverse(self._division, ideal)
        if not self.opencv:
            return ideal
        # Far outside the frame the polynomial folds back into it.
        pixels = self._opencv(ideal)
        unfolded = np.abs(self.ideal(pixels) - ideal).max(axis=-1, keepdims=True) < 0.5
        return np.where(unfolded, pixels, np.nan)

    def _division(self, pixels: FloatArray) -> FloatArray:
        offset = (pixels - self.centre) / self.unit
        square = (offset**2).sum(axis=-1, keepdims=True)
        divisor = np.polyval([*self.division[::-1], 1], square)
        return offset / np.where(divisor > 0.05, divisor, np.nan) * self.unit + self.centre

    def _opencv(self, ideal: FloatArray) -> FloatArray:
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.opencv, *[0.0] * 8)[:8]
        x, y = np.moveaxis((ideal - self.centre) / self.unit, -1, 0)
        square = x * x + y * y
        radial = np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)
        across = x * radial + 2 * p1 * x * y + p2 * (square + 2 * x * x)
        down = y * radial + 2 * p2 * x * y + p1 * (square + 2 * y * y)
        return np.stack([across, down], axis=-1) * self.unit + self.centre


def slopes(mapping: Mapping, at: FloatArray, step: float = 1e-3) -> FloatArray:
    """The Jacobian of a mapping of the plane, as ``[..., output, input]``."""
    here = mapping(at)
    return np.stack([mapping(at + move) - here for move in step * np.eye(2)], axis=-1) / step


def _inverse(mapping: Mapping, target: FloatArray) -> FloatArray:
    """Newton's method; NaN where the lens sends nothing to the target."""
    guess = target
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            miss = mapping(guess) - target
            (a, b), (c, d) = np.moveaxis(slopes(mapping, guess), (-2, -1), (0, 1))
            x, y = np.moveaxis(miss, -1, 0)
            upright = np.where((a > 0) & (a * d > b * c), a * d - b * c, np.nan)
            guess = guess - np.stack([d * x - b * y, a * y - c * x], axis=-1) / upright[..., None]
            if not (np.abs(miss) > CONVERGED_PX).any():
                break
    return np.where(np.abs(miss).max(axis=-1, keepdims=True) <= CONVERGED_PX, guess, np.nan)
