"""Positions and velocities from noisy tracks."""

import numpy as np

from geobn.arrays import FloatArray, IntArray

_BLOCK = 1 << 15
# Enough to give a slope where the next sample lies outside the window, too little to blur it.
_NEIGHBOUR_WEIGHT = 1e-3


def smooth_tracks(
    track: IntArray, time_s: FloatArray, xy: FloatArray, half_window_s: float
) -> tuple[FloatArray, FloatArray]:
    """Each sample's position and velocity, from a weighted line through the samples around it.

    Rows are in order of track, then time, which need not be even. Summed steps would turn noise
    into speed. A track of one sample has a velocity of NaN.
    """
    position, velocity = np.empty_like(xy), np.empty_like(xy)
    reach = 1
    while (
        (track[reach + 1 :] == track[: -reach - 1])
        & (time_s[reach + 1 :] - time_s[: -reach - 1] < half_window_s)
    ).any():
        reach += 1
    # Blocks keep the sums in the processor's cache.
    for start in range(0, len(xy), _BLOCK):
        rows = slice(low := max(start - reach, 0), start + _BLOCK + reach)
        fitted = _fit(track[rows], time_s[rows], xy[rows].T.copy(), half_window_s, reach)
        for whole, part in zip((position, velocity), fitted, strict=True):
            whole[start : start + _BLOCK] = part.T[start - low :][:_BLOCK]
    return position, velocity


def _fit(
    track: IntArray, time_s: FloatArray, values: FloatArray, half_window_s: float, reach: int
) -> tuple[FloatArray, FloatArray]:
    """Sums are taken relative to each sample, so that large coordinates lose no digits."""
    weights, (lag, lag_squared) = np.ones(len(track)), np.zeros((2, len(track)))
    shift, lagged_shift = np.zeros((2, *values.shape))
    for k in range(1, reach + 1):
        dt, step = time_s[k:] - time_s[:-k], values[:, k:] - values[:, :-k]
        weight = np.maximum(1 - (dt / half_window_s) ** 2, _NEIGHBOUR_WEIGHT * (k == 1))
        weight *= track[k:] == track[:-k]
        lever = weight * dt
        for total, term, sign in (
            (weights, weight, np.add),
            (lag, lever, np.subtract),
            (lag_squared, lever * dt, np.add),
            (shift, weight * step, np.subtract),
            (lagged_shift, lever * step, np.add),
        ):
            total[..., :-k] += term
            sign(total[..., k:], term, out=total[..., k:])
    spread = weights * lag_squared - lag**2
    slope = (weights * lagged_shift - lag * shift) / np.where(spread > 0, spread, np.nan)
    return values + (shift - np.nan_to_num(slope) * lag) / weights, slope
