"""Positions in metres, and back in the user's coordinates."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj

from geobn.arrays import FloatArray, IntArray, members
from geobn.errors import InputError
from geobn.io.layers import lacks_crs, with_crs
from geobn.io.table import Table
from geobn.network.geometry import Ground

#: Sites are laid side by side this far apart, so that one search serves them all.
APART_M = 1e6
FOOT_M = 0.3048
# The state planes of NGSIM's sites, by the rough middle of their coordinates in feet.
_NGSIM_PLANES = {2227: (6.04e6, 2.13e6), 2229: (6.45e6, 1.87e6), 2240: (2.23e6, 1.376e6)}


@dataclass(frozen=True)
class Sites:
    """Places that are measured apart: scenes with their own origins, or NGSIM's cities."""

    #: That of the result. None for local coordinates.
    crs: pyproj.CRS | None
    grounds: list[Ground | None]
    origins: FloatArray
    several: bool

    def of(self, xy: FloatArray) -> IntArray:
        return np.rint(xy[:, 0] / APART_M).astype(np.int64)

    def restore(self, xy: FloatArray, crs: Any = None) -> FloatArray:
        """Working metres in the result's CRS, or in another."""
        site, out = self.of(xy), np.empty_like(xy)
        for own in members(site):
            number = site[own[0]]
            out[own] = xy[own] + self.origins[number] - [number * APART_M, 0]
            if ground := self.grounds[number]:
                out[own] = ground.to_crs(out[own], crs or self.crs)
        return out


def into_metres(
    table: Table, xy: FloatArray, own: Any, crs: str | None, scene: IntArray, unit_m: float
) -> Sites:
    """Change ``xy`` to working metres. Positions far from the rest are rejected."""
    kept = np.flatnonzero(table.kept)
    sample = gpd.GeoSeries.from_xy(*xy[kept[:: 1 + len(kept) // 1000]].T, crs=own)
    planes: list[Any]
    if not lacks_crs(sample) or crs:
        site, planes = np.zeros_like(scene), [with_crs(sample, crs, table.name).crs]
    elif "ngsim x" in table:
        site, planes = _ngsim_sites(xy)
    else:
        _refuse_degrees(table, sample)
        site, planes = scene, [None] * (scene.max() + 1)

    grounds: list[Ground | None] = [None] * len(planes)
    origins = np.zeros((len(planes), 2))
    for rows in (kept[each] for each in members(site[kept])):
        number, part = site[rows[0]], xy[rows]
        if planes[number] is None:
            part *= unit_m
        else:
            middle = gpd.GeoSeries.from_xy(*_middle(part)[:, None], crs=planes[number])
            grounds[number] = ground = Ground(middle, table.name)
            part = ground.metres(part)
        origins[number] = _middle(part).round(-2)
        xy[rows] = part - origins[number] + [number * APART_M, 0]
    reach_m = np.maximum(abs(xy[:, 0] - site * APART_M), abs(xy[:, 1]))
    table.reject(~(reach_m < 0.3 * APART_M), "a position over 300 km from the rest")
    used = [each for each in grounds if each]
    shared = pyproj.CRS(4326) if used else None
    several = np.ptp(site[kept]) > 0
    return Sites(used[0].user_crs if len(used) == 1 else shared, grounds, origins, bool(several))


def _middle(xy: FloatArray) -> FloatArray:
    return np.median(xy, axis=0)


def _ngsim_sites(xy: FloatArray) -> tuple[IntArray, list[int | None]]:
    site = np.full(len(xy), -1)
    for number, middle in enumerate(_NGSIM_PLANES.values()):
        site[(abs(xy - middle) < 30_000).all(axis=1)] = number
    # Other surveys borrow the layout for coordinates of their own.
    return (site.clip(0), [*_NGSIM_PLANES]) if (site >= 0).mean() > 0.5 else (site * 0, [None])


def _refuse_degrees(table: Table, sample: gpd.GeoSeries) -> None:
    low, high = np.quantile(sample.get_coordinates(), [0.02, 0.98], axis=0)
    if (abs(high) <= 180).all() and (high - low < 1).all():
        raise InputError(
            f"{table.name}: its x and y look like degrees. If they are longitude and latitude, "
            "add --crs EPSG:4326."
        )
