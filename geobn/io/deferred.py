"""A layer whose geometry is drawn only when it is needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geobn.arrays import IntArray

ROWS_AT_ONCE = 4_000


@dataclass(frozen=True)
class Deferred:
    """Routes between every pair of cameras hold gigabytes of vertices, so are written in parts."""

    table: pd.DataFrame
    #: From row positions to their linestrings.
    draw: Callable[[IntArray], Any]
    crs: Any

    def take(self, rows: IntArray) -> gpd.GeoDataFrame:
        layer = gpd.GeoDataFrame(self.table.iloc[rows], geometry=self.draw(rows), crs=self.crs)
        layer.attrs["geometry_type"] = "LineString"
        return layer

    def parts(self) -> Iterator[gpd.GeoDataFrame]:
        rows = np.arange(len(self.table))
        return map(self.take, np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE))
