"""Expected conflicting attempts for each 1,000 vehicle-km."""

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from geobn.arrays import FloatArray, IntArray, totals
from geobn.errors import InputError
from geobn.io.times import Clock
from geobn.lanes.pieces import Driving
from geobn.stats import shrunk_means, shrunk_rates

#: The same in every run, so that maps can be compared.
CLASSES = {"very_low": 0, "low": 10, "moderate": 30, "high": 100, "very_high": 300, "extreme": 1000}
NOT_OBSERVED = "not_observed"
#: A piece counts as observed once this many vehicles' worth of distance is driven on it.
LEAST_PASSES = 2.5
_FAILURE_WEIGHT = 3.0
MAX_WINDOW_ROWS = 2_000_000


def rated(units: gpd.GeoDataFrame, unit: IntArray, attempts: pd.DataFrame) -> gpd.GeoDataFrame:
    """Add the risk to units, which are pieces or pieces in time windows, with their vehicle-km.

    ``unit`` is the position of each attempt's, or -1.
    """
    vehicle_km, size = units.vehicle_km.to_numpy(), len(units)
    observed = vehicle_km * 1000 >= LEAST_PASSES * (units.to_m - units.from_m).to_numpy().clip(1)
    conflicts = int(attempts.conflict.sum())
    attempts, unit = attempts[unit >= 0], unit[unit >= 0]
    chance, count = attempts.p_conflict.to_numpy(float), np.bincount(unit, minlength=size)
    expected = totals(unit, chance, size)
    dispersion = (chance @ chance / chance.sum()) if chance.any() else 1.0
    rate, shape = np.full((2, size), np.nan)
    # A ramp of one lane must not be drawn towards the road that has several.
    for single in (False, True):
        if (alike := observed & (units.single_lane.to_numpy(bool) == single)).any():
            rate[alike], shape[alike] = shrunk_rates(expected[alike], vehicle_km[alike], dispersion)
    # The network's own level rests on the conflicts that were seen.
    rows = with_interval(1000 * rate, 1 / (1 / shape + 1 / (conflicts + 0.5)))
    if not chance.any():
        rows[["risk", "risk_low"]] *= 0
    fails = attempts.p_fail.to_numpy(float)
    usual = float(fails.mean()) if len(fails) else np.nan
    p_fail = shrunk_means(fails, unit, size, usual, _FAILURE_WEIGHT)[0]
    return units.assign(
        **classified(rows),
        p_fail=np.where(observed & (count > 0), p_fail, np.nan).round(4),
        attempts=count,
        failures=np.bincount(unit[attempts.outcome == "aborted"], minlength=size),
        conflicts=np.bincount(unit[attempts.conflict.to_numpy(bool)], minlength=size),
        expected_conflicts=expected.round(3),
    )


def by_piece(
    pieces: gpd.GeoDataFrame, driving: Driving, attempts: pd.DataFrame
) -> gpd.GeoDataFrame:
    on = driving.piece >= 0
    vehicle_km = _vehicle_km(driving.piece[on], driving.distance_m[on], len(pieces))
    return rated(pieces.assign(vehicle_km=vehicle_km), driving.attempt_piece, attempts)


def _vehicle_km(unit: IntArray, distance_m: FloatArray, units: int) -> FloatArray:
    return (totals(unit, distance_m, units).clip(0) / 1000).round(4)


def by_time(
    pieces: gpd.GeoDataFrame, driving: Driving, attempts: pd.DataFrame, clock: Clock, minutes: float
) -> gpd.GeoDataFrame:
    """The same for each piece in each window in which it had traffic."""
    window_s, on = 60 * minutes, driving.piece >= 0
    # Windows begin on the local clock's round hours.
    shift_s = float((clock.local(driving.time_s[:1]) - driving.time_s[:1])[0])

    def keys(piece: IntArray, time_s: FloatArray) -> IntArray:
        return ((time_s + shift_s) // window_s).astype(np.int64) * len(pieces) + piece

    unit, found = pd.factorize(keys(driving.piece[on], driving.time_s[on]), sort=True)
    if len(found) > MAX_WINDOW_ROWS:
        raise InputError(
            f"--window-min: it makes over {MAX_WINDOW_ROWS:,} pieces. Use longer ones."
        )
    window, piece = np.divmod(found, len(pieces))
    layer = pieces.iloc[piece].reset_index(drop=True)
    for number, name in enumerate(("from_time", "to_time")):
        layer[name] = clock.restore((window + number) * window_s - shift_s)
    own = pd.Index(found).get_indexer(keys(driving.attempt_piece, attempts.time_s.to_numpy()))
    layer["vehicle_km"] = _vehicle_km(unit, driving.distance_m[on], len(found))
    return rated(layer, np.where(driving.attempt_piece >= 0, own, -1), attempts)


def with_interval(risk: FloatArray, shape: FloatArray | float) -> pd.DataFrame:
    """The central 90% of a gamma distribution around each risk."""
    low, high = (risk * gammaincinv(shape, q) / shape for q in (0.05, 0.95))
    return pd.DataFrame({"risk": risk, "risk_low": low, "risk_high": np.maximum(high, risk)}).round(
        3
    )


def classified(rows: pd.DataFrame) -> pd.DataFrame:
    classes = pd.cut(rows.risk, [*CLASSES.values(), np.inf], right=False, labels=list(CLASSES))
    # Nothing ranks where nothing is expected.
    rank = rows.risk.where(rows.risk > 0).rank(ascending=False, method="first").astype("Int64")
    return rows.assign(risk_class=classes.astype("str").fillna(NOT_OBSERVED), rank=rank)
