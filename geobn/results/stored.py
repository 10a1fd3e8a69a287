"""A result that was written earlier, opened again to answer questions."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from geobn.errors import InputError
from geobn.io.geopackage import FORMAT_VERSION, RUN_TABLE
from geobn.io.layers import list_layers, read_layer
from geobn.io.sources import existing_file
from geobn.jobs import Source
from geobn.results.style import Style, qml_of


class Stored:
    """Layers are read once, when first wanted. The file is never held open."""

    def __init__(self, source: Source) -> None:
        self.path = existing_file(source)[0]
        self.names = list_layers(self.path)
        self._read: dict[str, pd.DataFrame] = {}
        if RUN_TABLE not in self.names:
            raise InputError(f"{self.path.name}: it is not a result of geobn.")
        run = self[RUN_TABLE].iloc[0]
        if run.format_version > FORMAT_VERSION:
            raise InputError(f"{self.path.name}: a later geobn wrote it. Upgrade geobn to read it.")
        self.job: str = run.job
        self.summary: dict[str, Any] = json.loads(run.summary)
        self.inputs: dict[str, Any] = json.loads(run.inputs)

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise InputError(f"{self.path.name}: it has no {name} layer. Run its job again.")
        if name not in self._read:
            self._read[name] = read_layer(self.path, name)
        return self._read[name]

    @cached_property
    def model(self) -> dict[str, Any]:
        return dict(json.loads(self["model"].json[0])) if "model" in self.names else {}

    def feature(self, name: str, fid: int) -> Any:
        found = self[name][self[name].fid == fid]
        if found.empty:
            raise InputError(f"{self.path.name}: that feature is not in the file. Save your edits.")
        return next(found.itertuples())

    def select(self, query: str, *values: Any) -> pd.DataFrame:
        """For tables too long to read whole."""
        with closing(sqlite3.connect(self.path)) as database:
            return pd.read_sql_query(query, database, params=values)


def as_drawing(
    layer: gpd.GeoDataFrame, style: Style, aliases: Mapping[str, str], *, shapes: bool = True
) -> dict[str, Any]:
    """A layer as JSON, for the plugin to show. Shapes that it already has can be left out."""
    table = pd.DataFrame(layer.drop(columns="geometry"))
    kinds = {"f": "double", "i": "integer"}
    return {
        "kind": "Point" if style.points else "MultiPolygon" if style.polygons else "LineString",
        "fields": {name: kinds.get(kind.kind, "string") for name, kind in table.dtypes.items()},
        "rows": table.astype(object).where(table.notna(), None).to_numpy().tolist(),
        "shapes": as_shapes(layer.geometry.to_numpy()) if shapes else None,
        "qml": qml_of(layer, style, aliases),
    }


def as_shapes(geometry: Any) -> list[str]:
    return [each.hex() if each else "" for each in shapely.to_wkb(geometry)]
