"""Speed, density and congestion, by Eqs. 2, 3 and 5 of the route paper."""

import numpy as np

from geobn.arrays import FloatArray, IntArray

# Table 1: by speed limit, the km/h at which congestion becomes moderate, slight, and none.
_LIMITS_KMH = np.array([40, 50, 60, 70, 80])
_BANDS_KMH = np.array(
    [[10, 20, 25], [15, 20, 25], [15, 25, 30], [20, 30, 35], [20, 30, 40], [20, 30, 45]], float
)


def mean_speed_kmh(
    group: IntArray, speed_kmh: FloatArray, vehicles: FloatArray, groups: int
) -> FloatArray:
    """Distance over time for each group of observations (Eq. 2); NaN for a group with none."""
    known = speed_kmh > 0
    distance = np.bincount(group[known], vehicles[known], groups)
    time = np.bincount(group[known], vehicles[known] / speed_kmh[known], groups)
    return np.divide(distance, time, out=np.full(groups, np.nan), where=time > 0)


def density_per_km(flow_per_hour: FloatArray, speed_kmh: FloatArray) -> FloatArray:
    """Vehicles per kilometre (Eq. 5)."""
    return flow_per_hour / speed_kmh


def smoothness(speed_kmh: FloatArray, limit_kmh: FloatArray) -> FloatArray:
    """Eq. 3: from 0 at a standstill to 1 at the limit, a quarter for each band of Table 1.

    The paper's congestion index, from 0 to 10, is ``10 * (1 - smoothness)``.
    """
    inner = _BANDS_KMH[np.searchsorted(_LIMITS_KMH, limit_kmh, side="right")]
    # Table 1 leaves no smooth band under a limit of 25 km/h, so scale its row for 30.
    inner = inner * np.where(limit_kmh > 25, 1, limit_kmh / 30)[:, None]
    edges = np.column_stack([np.zeros_like(limit_kmh), inner, limit_kmh])
    return ((speed_kmh[:, None] - edges[:, :-1]) / np.diff(edges)).clip(0, 1).mean(axis=1)
